// An approval: exactly what is asked, how it stands, and buttons for whoever may decide it.

import { api, at } from "../lib/api.js";
import { deliberate } from "../lib/deliberate.js";
import { h } from "../lib/dom.js";
import { pause } from "../lib/live.js";
import { awaited, news, outcomeBadge, outcomeTone } from "./outcome.js";
import { terms } from "./terms.js";
import { badge, button, dialog, muted, time, toast } from "./widgets.js";

const LOOKS = 20;

/** `refresh` is called when a decision has changed it. `links` go in its footer. */
export function approvalCard(request, refresh, ...links) {
  const { id, action, requester, approver, summary, state, expires, decidable, underway } = request;
  const isPending = request.outcome === "pending";
  const canExpire = isPending || (state === "approved" && underway);
  const needs = approver === "owner" ? "yours to confirm" : `needs ${awaited(request)}`;
  const offer = (verb, tone, look) =>
    deliberate(
      button(verb, () => decide(request, verb, tone, refresh), {
        class: look,
        "data-key": `${verb} ${id}`,
      }),
    );

  return h(
    "article.card",
    { "aria-label": `Approval for ${requester}` },
    h(
      "h2.title",
      `${requester} ${isPending ? "asks" : "asked"} for ${action}`,
      decidable ? badge(needs, "warn") : outcomeBadge(request),
    ),
    news(request) && h("p.notice", { class: outcomeTone(request), role: "status" }, news(request)),
    h("p.text", summary),
    terms(request),
    h(
      "footer.actions",
      h("span.row.first", canExpire && muted("Expires ", time(Date.parse(expires) / 1000)), links),
      decidable && [offer("Deny", "danger"), offer("Approve", "primary", "primary")],
    ),
  );
}

async function decide(request, verb, tone, refresh) {
  const { id, action, requester } = request;
  const why = h("textarea", { rows: 2, maxlength: 1000 });
  const label = `Reason (optional), for ${requester}`;
  const asked = [terms(request), h("label.stack.tight", label, why)];
  if (!(await dialog(`${verb} ${action} for ${requester}?`, asked, { label: verb, tone }))) return;
  const verdict = { decision: verb.toLowerCase(), reason: why.value.trim() || undefined };
  let decided = await api.post(at`api/approvals/${id}`, verdict).finally(refresh);
  if (document.activeElement === document.body) document.querySelector("main").focus();

  // Its agent may yet turn it down, as it does a second request for the same refund.
  for (let looks = 0; decided.outcome === "underway" && looks < LOOKS; looks++) {
    await pause(0.25);
    decided = await api.get(at`api/approvals/${id}`).catch(() => decided);
  }
  toast(...whatCameOf(decided));
  await refresh();
}

function whatCameOf({ outcome, failure, reason }) {
  if (outcome === "not_completed") return [`It did not go through: ${failure}`, "bad"];
  if (outcome === "refused") return [`It did not go through: ${reason}`, "bad"];
  if (outcome === "completed") return ["Approved, and completed"];
  if (["denied", "withdrawn", "expired"].includes(outcome)) return [outcome, "neutral"];
  return ["Your yes is recorded. The request has not finished yet", "neutral"];
}
