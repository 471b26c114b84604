// All that is known of one row of a waterfall.

import { h } from "../lib/dom.js";
import { cost, count, duration } from "../lib/format.js";
import { decider, decision } from "./decision.js";
import { badge, card, code, copyButton, facts, muted, stateBadge } from "./widgets.js";

export function hopDetail(hop) {
  return card(
    ["Hop", stateBadge(hop.state)],
    decision(hop),
    h("hr"),
    facts([
      ["Called by", hop.caller],
      ["Owner", hop.owner ?? "the gateway"],
      ["Version", hop.version],
      ["Allowed by", hop.allowedBy ? h("code", hop.allowedBy) : hop.skill && muted("No rule")],
      ["Error", hop.error && badge(hop.error, "bad")],
      [
        "Withheld",
        hop.withheld.length
          ? h(
              "span.row",
              hop.withheld.map((key) => badge(key, "warn")),
            )
          : muted("No context keys"),
      ],
      ["Guardrails", hop.guardrails.length > 0 && h("span.row", hop.guardrails.map(verdict))],
      ["Tools", hop.tools.length > 0 && h("code", hop.tools.join("\n"))],
      ["Time", `${duration(hop.seconds)}, from +${duration(hop.startSeconds)}`],
      ["Spent", `${count(hop.tokens)} tokens, cost ${cost(hop.cost)}`],
      ["Trace id", identifier(hop.traceId, "Copy the trace id")],
      ["Task id", identifier(hop.id, "Copy the task id")],
    ]),
  );
}

export function verdict({ guardrail, inputType, outcome }) {
  return verdictBadge(`${guardrail}: ${inputType} ${outcome}`, outcome);
}

export function verdictBadge(text, outcome) {
  const tone = { passed: "good", masked: "warn", skipped: "warn" }[outcome] ?? "bad";
  return badge(text, tone);
}

export function stepDetail(step) {
  const modelled = step.kind === "model" && step.model;
  return card(
    ["Step", badge(step.status, { ok: "good", waiting: "warn" }[step.status] ?? "bad")],
    h("div.row.spread", h("strong", step.name), decider(step.decider)),
    facts([
      ["Kind", step.kind],
      ["Agent", step.agent],
      ["Time", duration((step.ended_ns - step.started_ns) / 1e9)],
      modelled && [
        "Model",
        h("span.row", step.model, step.scripted && badge("a script, not a model", "warn")),
      ],
      modelled && [
        "Tokens",
        `${count(step.input_tokens ?? 0)} in, ${count(step.output_tokens ?? 0)} out`,
      ],
      modelled && ["Cost", cost(step.cost)],
    ]),
    "content" in step
      ? content(step.content)
      : h("p.muted", "What went in and came out is shown only to an inspector who asks."),
  );
}

function content(given) {
  const labelled = (label, value) => value != null && h("div", h("h3.label", label), code(value));
  if (given?.constructor !== Object) return labelled("Content", given);
  const { instructions, messages } = given.input ?? {};
  if (!Array.isArray(messages))
    return [labelled("Input", given.input), labelled("Output", given.output)];
  if ("model" in given.input) {
    // The gateway's own record, which is in its provider's format.
    const { messages: _, ...rest } = given.input;
    const isPlain = (each) => typeof each?.content === "string" && Object.keys(each).length === 2;
    return [
      labelled("Settings and tools", rest),
      messages.map((each) => labelled(String(each?.role), isPlain(each) ? each.content : each)),
      labelled("Reply", given.output),
    ];
  }
  return [
    labelled("Instructions", instructions || null),
    messages.map((message) =>
      labelled(String(message?.role), message?.calls?.length ? message : message?.text),
    ),
    labelled(
      "Reply",
      given.output?.calls?.length ? given.output : (given.output?.text ?? given.output),
    ),
  ];
}

function identifier(id, label) {
  return h(
    "span.row.unbroken",
    h("code", { title: id }, "…", id.slice(-12)),
    copyButton(id, label),
  );
}
