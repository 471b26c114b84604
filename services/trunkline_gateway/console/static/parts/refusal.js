// Why a task, or a call beneath it, was refused or failed.

import { api, at } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { approvalLine } from "./outcome.js";
import { card, facts, muted, stateBadge } from "./widgets.js";

const MOST = 5;
// Other refusals about a task, such as of a stranger who asked to see it, did not end it.
const ENDING = ["call", "handoff", "result", "answer", "approve", "cancel", "spend", "model"];

const flat = (hops) => hops.flatMap((hop) => [hop, ...flat(hop.children)]);
const troubled = (trace) => flat(trace.hops).filter((hop) => hop.error);

/** How many hops, and kinds of call to a model, have a reason to be asked for. */
export const troubles = (trace) => troubled(trace).length + (trace.refusedModelCalls?.length ?? 0);

/**
 * The first few such `hops`, and the refused `calls` to models, with what this person may know.
 * An inspector's reading is audited.
 */
export async function refusalsIn(trace, me) {
  if (!troubles(trace)) return { hops: [], calls: [] };
  const inFull = await api.get(at`api/tasks/${trace.task}/trace`, { words: "all" });
  const readsTheLog = me.has("operator", "auditor");
  async function explained(hop) {
    const query = { task: hop.id, allowed: "false" };
    const audited = readsTheLog ? await api.get("api/audit", query) : [];
    const ending = audited.findLast(
      ({ action, for_whom, rule }) =>
        ENDING.includes(action) && for_whom === trace.principal && rule !== "ownership",
    );
    const wasAllowed = readsTheLog && hop.allowedBy && hop.state === "REJECTED";
    // The log has a person's no under their role, which is no rule that someone could look up.
    const last = inFull.approvals.findLast((each) => each.hop === hop.id);
    if (["denied", "withdrawn"].includes(last?.outcome)) return { hop, approval: last };
    return { hop, rule: ending?.rule, wasAllowed };
  }
  const hops = await Promise.all(troubled(inFull).slice(0, MOST).map(explained));
  return { hops, calls: inFull.refusedModelCalls ?? [] };
}

export function refusal({ hop, rule, wasAllowed, approval }) {
  const noRule = wasAllowed && `None of the gateway's, which let it through to ${hop.owner}.`;
  const title = hop.parent ? `Its call to ${hop.skill ?? "the fleet"}` : "Why it did not complete";
  return card(
    [title, stateBadge(hop.state)],
    facts([
      ["Error", h("code", hop.error)],
      ["Rule", rule ? h("code", rule) : noRule],
      ["Approval", approval && approvalLine(approval)],
      ["Request", hop.request && h("div.excerpt", { tabindex: 0 }, hop.request)],
      [
        "Reason",
        hop.reason
          ? h("div.excerpt", { tabindex: 0 }, hop.reason)
          : muted("Only an inspector, and whoever was told it, can read this."),
      ],
    ]),
  );
}
