// The call tree against time. One row is chosen, by a click or by the arrow keys.

import { h } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { scaleOf } from "../lib/timeline.js";
import { decider } from "./decision.js";
import { badge, labelOf, muted, toneOf } from "./widgets.js";

export function waterfall(rows, chosen, choose) {
  const { at, folds } = scaleOf(rows);
  const span = ({ start, end }) => ({ "--from": at(start), "--to": at(end) });

  function select(index) {
    if (!rows[index]) return;
    lines.forEach((each, i) =>
      Object.assign(each, { ariaSelected: i === index, tabIndex: i === index ? 0 : -1 }),
    );
    lines[index].focus();
    choose(rows[index]);
  }

  const lines = rows.map((row, index) => {
    function onkeydown(event) {
      const to = { ArrowUp: index - 1, ArrowDown: index + 1, Home: 0, End: rows.length - 1 }[
        event.key
      ];
      if (to === undefined) return;
      event.preventDefault();
      select(to);
    }
    const { name, marks, tone, state } = row.hop ? ofHop(row.hop) : ofStep(row.step);
    return h(
      "div.lane",
      {
        role: "treeitem",
        "aria-level": row.depth + 1,
        "aria-selected": String(row === chosen),
        "data-key": row.key,
        tabindex: row === chosen ? 0 : -1,
        onclick: () => select(index),
        onkeydown,
      },
      h("div.what", { style: { "--depth": row.depth } }, name, marks),
      h(
        "div.track",
        folds.map((fold) => h("span.fold", { style: span(fold) })),
        h("span.bar", {
          class: tone,
          style: span(row),
          role: "img",
          "aria-label": state,
          title: state,
        }),
      ),
      muted(duration(row.end - row.start)),
    );
  });

  const labels = folds.map((fold) =>
    h(
      "span.folded",
      { style: span(fold), title: "A wait, drawn short" },
      `${duration(fold.seconds)} wait`,
    ),
  );
  return h(
    "div",
    h(
      "div.lane.axis",
      h("span", "Skill, and who chose it"),
      h("div.track", labels),
      h("span", "Took"),
    ),
    h("div", { role: "tree", "aria-label": "Call tree" }, lines),
  );
}

function ofHop(hop) {
  const state = labelOf(hop.state);
  return {
    name: h("code.name", hop.skill ?? "not routed"),
    marks: [
      hop.stage === "handoff" ? badge("new owner", "busy") : decider(hop.decider),
      hop.error && badge(hop.error, "bad"),
    ],
    tone: toneOf(hop.state),
    state,
  };
}

function ofStep(step) {
  const tone = { ok: `step by-${step.decider}`, waiting: "warn" }[step.status] ?? "bad";
  return {
    name: h("span", muted(`${step.kind} `), step.name.replace(`${step.kind} `, "")),
    marks: [
      step.kind !== "model" && decider(step.decider),
      tone === "bad" && badge(step.status, "bad"),
    ],
    tone,
    state: step.status,
  };
}
