// How a conversation's latest turn went: why it stayed or moved, what was checked, and each hop.

import { at } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { decision } from "./decision.js";
import { verdict } from "./row-detail.js";
import { badge, card, muted, stateBadge, toneOf } from "./widgets.js";

export function turnCards(task) {
  if (!task?.hops.length) return null;
  const hops = task.hops.filter((hop) => hop.skill);
  const verdicts = task.hops.flatMap((hop) => hop.guardrails ?? []);
  const notable = verdicts.filter(({ outcome }) => outcome !== "passed");
  return [
    card(
      "Routing decision",
      decision(hops[0] ?? task.hops[0]),
      task.answered && h("p.muted", "Your last message stayed with this task, which was waiting."),
    ),
    notable.length > 0 && card("Guardrails", h("div.row", notable.map(verdict))),
    card(
      ["Hops", stateBadge(task.state)],
      h("ol.hops", hops.map(hopLine)),
      h("a", { href: at`#/tasks/${task.id}` }, "Open the trace"),
    ),
  ];
}

function hopLine(hop) {
  return h(
    "li",
    { class: toneOf(hop.state), style: { "--depth": hop.depth } },
    h(
      "div.row.spread",
      h("code.name", hop.skill),
      hop.stage === "handoff"
        ? badge("handoff", "busy")
        : hop.state === "COMPLETED" && hop.depth > 0 && muted(duration(hop.seconds)),
    ),
    h("small", hop.allowedBy ? `allowed by ${hop.allowedBy}` : "not allowed"),
  );
}
