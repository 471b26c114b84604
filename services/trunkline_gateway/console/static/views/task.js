// One request: every hop and step, what it used of its budget, and who approved what.

import { isOpen } from "../lib/a2a.js";
import { api, at, unlessHidden } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { clock, cost, count, sentence, whyRouted } from "../lib/format.js";
import { live } from "../lib/live.js";
import { rowsOf } from "../lib/timeline.js";
import { approvalLine } from "../parts/outcome.js";
import { refusal, refusalsIn, troubles } from "../parts/refusal.js";
import { hopDetail, stepDetail } from "../parts/row-detail.js";
import { guardrailVerdicts, modelCalls, toolCalls } from "../parts/task-calls.js";
import { Transcript } from "../parts/transcript.js";
import { waterfall } from "../parts/waterfall.js";
import { button, card, meter, muted, stateBadge, tile } from "../parts/widgets.js";

export function task({ me, id, signal }) {
  const detail = h("aside.stack.sticks", { tabindex: -1 });
  let loaded = null;
  let contents = null; // each reading of these is audited, so they are fetched only when asked for
  let chosenKey = null;

  async function load() {
    if (loaded && !isOpen(loaded.trace.hops.at(-1).state)) return { ...loaded, contents };
    const [trace, steps] = await Promise.all([
      api.get(at`api/tasks/${id}/trace`, { words: "none" }),
      api.get(at`api/tasks/${id}/steps`),
    ]);
    const mine = trace.principal === `user:${me.subject}`;
    const conversation = mine && (await api.get(at`tasks/${trace.task}`).catch(unlessHidden));
    const isKnown = loaded && troubles(loaded.trace) === troubles(trace);
    const refusals = isKnown ? loaded.refusals : await refusalsIn(trace, me);
    loaded = { trace, steps, conversation, refusals };
    return { ...loaded, contents };
  }

  async function inspect() {
    contents = await api.get(at`api/tasks/${id}/steps`, { content: true });
    await page.refresh();
  }

  function choose({ key, hop, step }) {
    chosenKey = key;
    const shown = hop ? hopDetail(hop) : stepDetail(step);
    if (detail.firstChild?.textContent !== shown.textContent) fill(detail, shown);
  }

  function draw({ trace, steps, conversation, refusals, contents }) {
    const read = (step) => contents?.find((each) => isSame(each, step)) ?? step;
    // A delegation has a hop of its own, so its step adds only its content.
    const shown = steps.map(read).filter((step) => step.kind !== "agent" || "content" in step);
    const rows = rowsOf(trace, shown);
    const chosen =
      rows.find((row) => row.key === chosenKey) ??
      rows.find((row) => row.hop?.id === id) ??
      rows[0];
    choose(chosen);
    const inspectable = me.has("inspector") && steps.some((step) => read(step) === step);
    const inspecting =
      inspectable &&
      button("Show prompts and tool calls", inspect, {
        title: "This is recorded in the audit log",
      });
    const tree = h("div", waterfall(rows, chosen, choose));
    function open(row) {
      choose(row);
      fill(tree, waterfall(rows, row, choose));
      detail.focus();
    }
    return [
      summary(trace),
      refusals.hops.map(refusal),
      budget(trace, rows),
      h(
        "div.split",
        h(
          "div.stack",
          card(["Call tree", inspecting], tree),
          modelCalls(trace, rows, open, refusals.calls),
          toolCalls(rows, open),
          guardrailVerdicts(rows, refusals.hops),
          trace.approvals.length > 0 && card("Approvals", trace.approvals.map(approvalLine)),
          plans(shown.filter((step) => step.kind === "plan")),
          conversation?.history && card("Conversation", transcriptOf(conversation)),
        ),
        detail,
      ),
    ];
  }

  const page = live({ load, draw, seconds: 3, signal });
  return h("div.view", h("a.above", { href: "#/tasks" }, "Tasks"), page);
}

/** A step that was waiting is reported again when it ends, and what was read of it is then stale. */
function isSame(one, other) {
  return ["task", "id", "ended_ns"].every((key) => one[key] === other[key]);
}

function summary({ hops, principal, started }) {
  const owners = hops.length > 1 && ` · owned by ${hops.map((hop) => hop.owner).join(", then ")}`;
  return h(
    "header",
    h("div.row", h("h1", hops[0].skill ?? "Not routed"), stateBadge(hops.at(-1).state)),
    h("p.muted", `For ${principal.replace(/^user:/, "")} · ${clock(started)}`, owners),
    hops[0].why && h("p.muted", sentence(whyRouted(hops[0]))),
  );
}

function budget(trace, rows) {
  const { budget } = trace;
  const depth = Math.max(...rows.map((row) => row.hop?.depth ?? 0));
  const used = (label, amount, most, shown = count) =>
    tile(
      label,
      [shown(amount), muted(` of ${shown(most)}`)],
      meter(amount / most, amount / most >= 0.9 ? "bad" : "accent"),
    );
  return h(
    "div.tiles",
    { role: "group", "aria-label": "Budget" },
    used("Delegations", trace.delegations - (trace.toolCalls ?? 0), budget.max_delegations),
    trace.toolCalls > 0 && used("Tool calls", trace.toolCalls, budget.max_tool_calls),
    used("Depth", depth, budget.max_depth),
    used("Handoffs", trace.handoffs, budget.max_handoffs),
    used("Tokens", trace.tokens, budget.max_tokens),
    used("Cost", trace.cost, budget.max_cost, cost),
  );
}

function plans(revisions) {
  if (!revisions.length) return null;
  const words = (item) => (typeof item === "string" ? item : JSON.stringify(item));
  const items = (spec, list) => Array.isArray(list) && list.map((item) => h(spec, words(item)));
  const revision = ({ name, agent, content }) => {
    const { reason, done, todo } = content?.output ?? {};
    return h(
      "div.revision",
      h("div.row", h("strong", name), muted(`by ${agent}`)),
      reason && h("p", words(reason)),
      h("ol", items("li.done", done), items("li", todo)),
    );
  };
  return card("Plan revisions", revisions.map(revision));
}

function transcriptOf(conversation) {
  const transcript = new Transcript();
  transcript.task(conversation);
  return transcript.element;
}
