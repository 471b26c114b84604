// Where a request was sent, and why.

import { h } from "../lib/dom.js";
import { percent, whyRouted } from "../lib/format.js";
import { badge, meter, muted } from "./widgets.js";

const STOPPED = ["blocked", "failed"];

export function decider(who) {
  return who && h("span.badge", { class: `by-${who}`, title: `Decided by ${who}` }, who);
}

export function decision(route) {
  if (!route.skill && route.guardrails?.some(({ outcome }) => STOPPED.includes(outcome)))
    return h("p.muted", "A guardrail stopped it before it was routed.");
  return h(
    "div.stack.tight",
    h(
      "div.row.spread",
      h("code.name", route.skill ?? "Not routed"),
      route.skill || route.stage === "small_talk" ? decider(route.decider) : badge("unsure", "warn"),
    ),
    h("p.muted", whyRouted(route), !route.skill && route.why && `. ${route.why}`),
    scores(route),
  );
}

function scores({ skill, confidence, runnersUp }) {
  const all = Object.entries({ ...(confidence && { [skill]: confidence }), ...runnersUp });
  const row = ([name, score]) => [
    h("code", name),
    meter(score, name === skill ? "accent" : "neutral"),
    muted(percent(score)),
  ];
  return all.length > 0 && h("div.scores", all.sort((a, b) => b[1] - a[1]).map(row));
}
