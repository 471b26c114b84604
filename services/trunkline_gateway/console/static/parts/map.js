// The fleet as a picture: a box for each agent, and a line for each kind of call that was made.

import { at } from "../lib/api.js";
import { h, svg } from "../lib/dom.js";
import { count, plural } from "../lib/format.js";
import { layOut } from "../lib/layers.js";
import { labelOf, toneOf } from "./widgets.js";

const [WIDTH, HEIGHT, BETWEEN, MARGIN] = [148, 54, 84, 10];
const MOST_IDLE = 8;
const NAME = "Who calls whom";

export function fleetMap(agents, calls) {
  const active = new Set(["", ...calls.flatMap((call) => [call.from, call.to])]);
  const idle = agents.map((agent) => agent.name).filter((name) => !active.has(name));
  const names = [...active, ...idle.slice(0, MOST_IDLE)];
  const { nodes, lines, columns, reach } = layOut(
    names,
    calls.filter((call) => call.from !== call.to),
    HEIGHT,
  );
  const width = columns * (WIDTH + BETWEEN) - BETWEEN + 2 * MARGIN;
  const viewBox = [-MARGIN, -reach - MARGIN, width, 2 * (reach + MARGIN)].join(" ");
  const most = Math.max(...calls.map((call) => call.count));
  const picture = svg(
    "svg.map",
    { viewBox, role: "group", "aria-label": NAME, style: { "--width": `${width}px` } },
    lines.map((each) => line(each, lines, most)),
    nodes.map((node) =>
      box(
        node,
        agents.find((agent) => agent.name === node.name),
      ),
    ),
  );
  return [
    h("div.scrolls.dotted-ground", picture),
    lines.length > 0 && h("ul.entries.map-in-words", { "aria-label": NAME }, lines.map(entry)),
    !calls.length &&
      h(
        "p.muted",
        "No calls yet. Send one from the ",
        h("a", { href: "#/playground" }, "playground"),
        ".",
      ),
    idle.length > MOST_IDLE &&
      h("p.muted.not-drawn", `Not drawn: ${plural(idle.length - MOST_IDLE, "idle agent")}.`),
  ];
}

const ends = ({ from, to }) => `${from || "People"} to ${to}`;
const traffic = (call) =>
  plural(call.count, call.handoff ? "handoff" : "call") +
  (call.failed ? `, ${count(call.failed)} failed` : "");

/** A phone has no room for the picture, and shows these instead. */
function entry({ call }) {
  return h("li", h("strong", ends(call)), h(call.failed ? "small.bad" : "small", traffic(call)));
}

const leftOf = (slot) => slot.column * (WIDTH + BETWEEN);

function box(node, agent) {
  const [kind, queue] = node.name.split(":");
  const title = queue ?? (kind || "People");
  const detail = agent
    ? [labelOf(agent.health), agent.version && `v${agent.version}`].filter(Boolean).join(" · ")
    : queue
      ? "a queue for people"
      : kind
        ? "agent"
        : "any client";
  const clipped = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
  const x = agent ? 30 : 16;
  return svg(
    agent ? "a" : "g",
    { href: agent && at`#/fleet/${agent.name}`, class: agent ? toneOf(agent.health) : "outside" },
    svg("title", `${title}: ${detail}`),
    svg(
      "g",
      { transform: `translate(${leftOf(node)} ${node.y - HEIGHT / 2})` },
      svg("rect", { width: WIDTH, height: HEIGHT, rx: 10 }),
      agent && svg("circle", { cx: 17, cy: 19, r: 4 }),
      svg("text.name", { x, y: 23.5 }, clipped(title, 14)),
      svg("text", { x, y: 40.5 }, clipped(detail, 19)),
    ),
  );
}

/** Lines that share a box meet it at different heights, in the order that they fan out. */
function heightAt(line, lines, end, neighbour) {
  const sharing = lines.filter((each) => each[end] === line[end]);
  sharing.sort((a, b) => a.stops.at(neighbour).y - b.stops.at(neighbour).y);
  const step = Math.min(12, (HEIGHT - 16) / sharing.length);
  return line[end].y + (sharing.indexOf(line) - (sharing.length - 1) / 2) * step;
}

function line(drawn, lines, most) {
  const { call, stops, backwards } = drawn;
  const ys = stops
    .map((stop) => stop.y)
    .with(0, heightAt(drawn, lines, "left", 1))
    .with(-1, heightAt(drawn, lines, "right", -2));
  const [start, end] = [leftOf(stops[0]) + WIDTH, leftOf(stops.at(-1))];
  const curves = stops.slice(1).map((stop, i) => {
    const [x, bend] = [leftOf(stop), leftOf(stop) - BETWEEN / 2];
    return `H${x - BETWEEN + 6}C${bend} ${ys[i]} ${bend} ${ys[i + 1]} ${x - 6} ${ys[i + 1]}`;
  });
  const head = backwards ? `M${start} ${ys[0]}l7 -4v8z` : `M${end} ${ys.at(-1)}l-7 -4v8z`;
  const [x, y] =
    stops.length > 2
      ? [leftOf(stops[1]) + WIDTH / 2, ys[1]]
      : [start + BETWEEN / 2, (ys[0] + ys[1]) / 2];
  return svg(
    "g.line",
    { class: `${call.handoff ? "handoff" : ""} ${call.failed ? "failing" : ""}` },
    svg("title", `${ends(call)}: ${traffic(call)}`),
    svg("path", {
      d: `M${start} ${ys[0]}${curves.join("")}`,
      "stroke-width": 1.2 + (1.6 * call.count) / most,
    }),
    svg("path.head", { d: head }),
    svg("text", { x, y: y + 4 }, count(call.count)),
  );
}
