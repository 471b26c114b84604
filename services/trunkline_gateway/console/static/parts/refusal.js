// Why a task, or a call beneath it, was refused or failed.

import { api, at } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { card, facts, muted, stateBadge } from "./widgets.js";

const MOST = 5;
// Other refusals about a task, such as of a stranger who asked to see it, did not end it.
const ENDING = ["call", "handoff", "result", "answer", "approve", "cancel", "spend"];

const flat = (hops) => hops.flatMap((hop) => [hop, ...flat(hop.children)]);
export const troubled = (trace) => flat(trace.hops).filter((hop) => hop.error);

/** The first few such hops, with what this person may know. An inspector's reading is audited. */
export async function refusalsIn(trace, me) {
  if (!troubled(trace).length) return [];
  const inFull = await api.get(at`api/tasks/${trace.task}/trace`, { words: "all" });
  async function explained(hop) {
    const query = { task: hop.id, allowed: "false" };
    const audited = me.has("operator", "auditor") ? await api.get("api/audit", query) : [];
    const ending = audited.findLast(
      ({ action, for_whom, rule }) =>
        ENDING.includes(action) && for_whom === trace.principal && rule !== "ownership",
    );
    return { hop, rule: ending?.rule, isAgents: me.has("operator", "auditor") && !ending };
  }
  return Promise.all(troubled(inFull).slice(0, MOST).map(explained));
}

export function refusal({ hop, rule, isAgents }) {
  const byItself = isAgents && hop.state === "REJECTED" && hop.allowedBy;
  const title = hop.parent ? `Its call to ${hop.skill ?? "the fleet"}` : "What went wrong";
  return card(
    [title, stateBadge(hop.state)],
    facts([
      ["Error", h("code", hop.error)],
      ["Rule", rule ? h("code", rule) : byItself && `None of the gateway's: ${hop.owner} refused`],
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
