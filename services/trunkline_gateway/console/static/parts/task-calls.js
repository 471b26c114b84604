// A task's calls to models and to tools, and its guardrails' verdicts, each in one list.

import { h } from "../lib/dom.js";
import { cost, count, duration, plural } from "../lib/format.js";
import { verdictBadge } from "./row-detail.js";
import { badge, button, card, muted, stateBadge, table } from "./widgets.js";

const MOST = 200;
const BASES = {
  provider: "Metered",
  estimate: "Metered, by estimate",
  reservation: "All that it reserved",
  unbilled: "Not billed",
};
const REFUSALS = [
  [/^period_budgets\./, "A daily or monthly budget had too little left."],
  [/^budget\./, "This task's budget had too little left."],
  [/^guardrail\..*\.failed$/, "A guardrail gave no verdict."],
  [/^guardrail\./, "A guardrail blocked the text."],
  [/^/, "The gateway did not allow that."],
];
const VERDICTS = {
  passed: "It changed nothing.",
  masked: "It replaced part of the text.",
  blocked: "It stopped the text.",
  failed: "It gave no verdict, so the text was refused.",
  skipped: "It gave no verdict, and the text was let through.",
};

/** `rows` are the waterfall's, which `open` shows in full. `explained` calls may have reasons. */
export function modelCalls(trace, rows, open, explained) {
  const metered = new Map(
    hopsIn(rows).flatMap((hop) => hop.modelCalls.map((call) => [call.id, call])),
  );
  const made = rows.filter(({ step }) => step?.kind === "model");
  const refused = trace.refusedModelCalls ?? [];
  if (!made.length && !refused.length && !trace.tokens) return null;

  function counted({ step }) {
    if (!step.metered) return step.scripted ? "Reported, of a script" : "Reported by its agent";
    return BASES[metered.get(step.id)?.basis] ?? "Metered";
  }
  const figures = {
    "Tokens in": ({ step }) => count(step.input_tokens ?? 0),
    "Tokens out": ({ step }) => count(step.output_tokens ?? 0),
    Cost: ({ step }) => cost(step.cost),
  };
  const columns = {
    Model: (row) => [
      opener(row, row.step.metered ? row.step.name : (row.step.model ?? row.step.name), open),
      by(row.step.agent),
    ],
    Result: (row) => [statusBadge(row.step), h("small", counted(row))],
    ...figures,
  };
  const total = (label, amount) =>
    `${label}: ${plural(amount.tokens, "token")}, cost ${cost(amount.cost)}.`;
  return card(
    "Model calls",
    firstOf(made, columns, Object.keys(figures)),
    refused.slice(0, MOST).map((calls) => refusedCalls(calls, explained)),
    h("small", `${total("Metered", trace.metered)} ${total("Reported", trace.reported)}`),
  );
}

function refusedCalls(calls, explained) {
  const { agent, model, rule, count: times } = calls;
  const isSame = (other) => ["task", "agent", "model", "rule"].every((k) => other[k] === calls[k]);
  const reason = explained.find(isSame)?.reason;
  const [, why] = REFUSALS.find(([pattern]) => pattern.test(rule));
  const what = `Refused: ${plural(times, "call")} by ${agent} to ${model}.`;
  return [
    h("p.notice.bad", `${what} ${why} Rule: `, h("code", rule)),
    reason && h("div.excerpt", { tabindex: 0 }, reason),
  ];
}

/** An agent's own tools are steps, and a tool server's are hops. */
export function toolCalls(rows, open) {
  const made = rows.filter(({ hop, step }) => hop?.toolServer || step?.kind === "tool");
  const columns = {
    Tool: (row) => [
      opener(row, row.hop?.skill ?? row.step.name, open),
      by(row.hop?.caller ?? row.step.agent),
    ],
    Where: ({ hop }) => (hop ? "A tool server" : "The agent's own"),
    Result: ({ hop, step }) => (hop ? stateBadge(hop.state) : statusBadge(step)),
    Time: ({ start, end }) => duration(end - start),
  };
  return made.length > 0 && card("Tool calls", firstOf(made, columns, ["Time"]));
}

/** `refusals` have the reasons that this person may read. The text that was checked is in neither. */
export function guardrailVerdicts(rows, refusals) {
  const verdicts = hopsIn(rows).flatMap((hop) => hop.guardrails.map((each) => ({ ...each, hop })));
  function meaning({ guardrail, inputType, outcome, hop }) {
    const { reason = "" } = refusals.find((each) => each.hop.id === hop.id)?.hop ?? {};
    const isItsOwn = reason.startsWith(`The guardrail ${guardrail} blocked the ${inputType}`);
    return outcome === "blocked" && isItsOwn ? reason : VERDICTS[outcome];
  }
  const columns = {
    Guardrail: ({ guardrail, inputType, hop }) => [
      h("strong", guardrail),
      h("small", `on a ${inputType}`, hop.skill && ` of ${hop.skill}`),
    ],
    Verdict: ({ outcome }) => verdictBadge(outcome, outcome),
    "What happened": meaning,
  };
  return verdicts.length > 0 && card("Guardrails", firstOf(verdicts, columns));
}

const hopsIn = (rows) => rows.flatMap(({ hop }) => hop ?? []);
const by = (caller) => h("small", `by ${caller.replace(/^(user|agent):/, "")}`);
const statusBadge = ({ status }) => badge(status, { ok: "good", waiting: "warn" }[status] ?? "bad");

function opener(row, name, open) {
  return button(h("code", name), () => open(row), {
    class: "linked",
    "data-key": `open ${row.key}`,
  });
}

function firstOf(rows, columns, numbers) {
  return [
    rows.length > 0 && table(rows.slice(0, MOST), columns, numbers),
    rows.length > MOST &&
      muted(`The first ${MOST} of ${count(rows.length)}. The call tree has them all.`),
  ];
}
