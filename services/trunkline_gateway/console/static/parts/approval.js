// An approval: exactly what is asked, how it stands, and buttons for whoever may decide it.

import { api, at } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { terms } from "./terms.js";
import { badge, button, dialog, muted, time, toast } from "./widgets.js";

const CLOSED = {
  approved: ["good", "This was approved."],
  denied: ["bad", "This was denied."],
  expired: ["neutral", "This has expired, and can no longer be decided."],
  withdrawn: ["neutral", "This was withdrawn, and can no longer be decided."],
};

/** `refresh` is called after a decision. `links` go in its footer. */
export function approvalCard(request, refresh, ...links) {
  const { id, action, requester, summary, state, expires, decidable, underway } = request;
  const { label, tone, news } = standing(request);
  const canExpire = state === "pending" || (state === "approved" && underway);

  const decide = (decision, verb, look, outcome) => async () => {
    const question = `${verb} ${action} for ${requester}?`;
    const why = h("textarea", { rows: 2, maxlength: 1000 });
    const asked = [terms(request), h("label.stack.tight", `Reason (optional), for ${requester}`, why)];
    if (!(await dialog(question, asked, { label: verb, tone: look }))) return;
    const reason = why.value.trim() || undefined;
    await api.post(at`api/approvals/${id}`, { decision, reason }).finally(refresh);
    toast(outcome);
  };

  return h(
    "article.card",
    { "aria-label": `Approval for ${requester}` },
    h(
      "h2.title",
      `${requester} ${state === "pending" ? "asks" : "asked"} for ${action}`,
      badge(label, tone),
    ),
    news && h("p.notice", { class: tone, role: "status" }, news),
    h("p.text", summary),
    terms(request),
    h(
      "footer.actions",
      h("span.row.first", canExpire && muted("Expires ", time(Date.parse(expires) / 1000)), links),
      decidable && [
        button("Deny", decide("deny", "Deny", "danger", "Denied"), { "data-key": `deny ${id}` }),
        button("Approve", decide("approve", "Approve", "primary", "Approved"), {
          class: "primary",
          "data-key": `approve ${id}`,
        }),
      ],
    ),
  );
}

const oneWith = (role) => `${/^[aeio]/i.test(role) ? "an" : "a"} ${role}`;

/** Whoever is to decide next, in words. */
export function awaited({ approver, approvers }) {
  if (approver === "owner") return "its owner";
  if (!approvers) return oneWith(approver);
  const { users, role, count } = approvers;
  const anyone = role ? [count === 1 ? oneWith(role) : `those with the role ${role}`] : [];
  const list = new Intl.ListFormat("en-GB", { type: count === 1 ? "disjunction" : "conjunction" });
  const some = count > 1 && (role || count < users.length);
  return (some ? `${count} of ` : "") + list.format([...users, ...anyone]);
}

function standing(request) {
  const { action, approver, state, reason, decidable, underway, agreed } = request;
  if (underway) {
    const news = `This was approved, and is waiting for ${action.split(".")[0]} to carry it out.`;
    return { label: "not finished", tone: "busy", news };
  }
  if (state === "pending") {
    const who = awaited(request);
    const news = [
      !decidable && `Waiting for ${who} to decide.`,
      agreed && `${agreed} approved so far.`,
      reason,
    ];
    const yours = approver === "owner" ? "yours to confirm" : `needs ${who}`;
    return {
      label: decidable ? yours : "waiting",
      tone: "warn",
      news: news.filter(Boolean).join(" "),
    };
  }
  const label = state === "committed" ? "approved" : state;
  const [tone, news] = CLOSED[label];
  return { label, tone, news: reason || news };
}
