// Laying a call graph out in columns, so that calls run left to right and no line crosses a box.

const GAP = 18;
const LANE = 12;

/**
 * Gives each name a `column` and the `y` of its middle, and each call its `stops`, left to right.
 * A call that closes a cycle is marked `backwards`. A line that passes a column gets a lane there.
 */
export function layOut(names, calls, boxHeight) {
  const rank = topologicalRanks(names, calls);
  const nodes = new Map(
    names.map((name) => [name, { name, column: name ? 1 : 0, height: boxHeight, before: [] }]),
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
      const lane = { column, height: LANE, before: [line.stops.at(-1)] };
      place(lane);
      line.stops.push(lane);
    }
    line.right.before.push(line.stops.at(-1));
    line.stops.push(line.right);
  }
  columns.forEach(stack);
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

/** Around y = 0, each as near as it can be to whatever leads to it. */
function stack(column) {
  const pull = ({ before }) =>
    before.reduce((total, each) => total + each.y, 0) / (before.length || 1);
  let top = -column.reduce((total, slot) => total + slot.height + GAP, -GAP) / 2;
  for (const slot of column.sort((a, b) => pull(a) - pull(b))) {
    slot.y = top + slot.height / 2;
    top += slot.height + GAP;
  }
}
