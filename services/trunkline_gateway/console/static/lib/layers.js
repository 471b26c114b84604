// Laying a call graph out in columns, so that calls run left to right and no line crosses a box.

import { sum } from "./format.js";

const GAP = 18;
const LANE = 12;

/**
 * Gives each name a `column` and the `y` of its middle, and each call its `stops`, left to right.
 * A call that closes a cycle is marked `backwards`. A line that passes a column gets a lane there.
 */
export function layOut(names, calls, boxHeight) {
  const rank = topologicalRanks(names, calls);
  const nodes = new Map(
    names.map((name) => [name, { name, column: name ? 1 : 0, height: boxHeight }]),
  );
  const lines = calls.map((call) => {
    const backwards = rank.get(call.from) > rank.get(call.to);
    const [left, right] = backwards ? [call.to, call.from] : [call.from, call.to];
    return { call, backwards, left: nodes.get(left), right: nodes.get(right) };
  });
  lines.sort((a, b) => rank.get(a.left.name) - rank.get(b.left.name));
  for (const { left, right } of lines) right.column = Math.max(right.column, left.column + 1);

  const columns = [];
  const place = (slot) => (columns[slot.column] ??= []).push(slot);
  nodes.forEach(place);
  for (const line of lines) {
    line.stops = [line.left];
    for (let column = line.left.column + 1; column < line.right.column; column++) {
      const lane = { column, height: LANE };
      place(lane);
      line.stops.push(lane);
    }
    line.stops.push(line.right);
  }
  untangle(columns, lines);
  const reach = Math.max(...columns.flat().map((slot) => Math.abs(slot.y) + slot.height / 2));
  return { nodes: [...nodes.values()], lines, columns: columns.length, reach };
}

function topologicalRanks(names, calls) {
  const [seen, finished] = [new Set(), []];
  function visit(name) {
    if (seen.has(name)) return;
    seen.add(name);
    for (const call of calls) if (call.from === name) visit(call.to);
    finished.unshift(name);
  }
  names.forEach(visit);
  return new Map(finished.map((name, rank) => [name, rank]));
}

/** Sweeps right, left and right again, putting each slot near those that it is joined to. */
function untangle(columns, lines) {
  for (const side of [-1, 1, -1]) {
    const joined = (slot) =>
      lines.flatMap(
        ({ stops }) => (stops.includes(slot) && stops[stops.indexOf(slot) + side]) || [],
      );
    for (const column of side < 0 ? columns : columns.toReversed()) {
      for (const slot of column) slot.y = mean(joined(slot).map((each) => each.y)) ?? slot.y ?? 0;
      stack(column.sort((a, b) => a.y - b.y));
    }
  }
}

function mean(numbers) {
  return numbers.length ? sum(numbers, Number) / numbers.length : undefined;
}

/** One beneath another, around y = 0. */
function stack(column) {
  let top = (GAP - sum(column, (slot) => slot.height + GAP)) / 2;
  for (const slot of column) {
    slot.y = top + slot.height / 2;
    top += slot.height + GAP;
  }
}
