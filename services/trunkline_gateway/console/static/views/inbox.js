// What waits for this person: approvals, and conversations in their queues. Then what they decided.

import { api, at } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { approvalCard } from "../parts/approval.js";
import { handoverCard, replyBox } from "../parts/handover.js";
import { news, outcomeBadge } from "../parts/outcome.js";
import { paged } from "../parts/paged.js";
import { card, empty, muted, time, view } from "../parts/widgets.js";

export async function waitingWork() {
  const [approvals, conversations] = await Promise.all([
    api.all("api/approvals", { detail: true }),
    api.all("api/queues"),
  ]);
  const detail = approvals.length + conversations.filter(({ turn }) => turn === "staff").length;
  dispatchEvent(new CustomEvent("inbox-counted", { detail }));
  return { approvals, conversations };
}

export function inbox({ me, signal }) {
  const boxes = new Map();
  const refresh = () => Promise.all([list.refresh(), past.refresh()]);
  const traceLink = (task) =>
    me.has("operator", "auditor") && h("a", { href: at`#/tasks/${task}` }, "Trace");
  const approval = (request) => approvalCard(request, refresh, traceLink(request.task));

  function conversation(queued) {
    const { task } = queued;
    if (!boxes.has(task)) boxes.set(task, replyBox(queued));
    return handoverCard(queued, boxes.get(task), list.refresh, traceLink(task));
  }

  async function load() {
    const [waiting, underway] = await Promise.all([
      waitingWork(),
      api.all("api/approvals", { underway: true }),
    ]);
    return { ...waiting, underway };
  }

  function draw({ approvals, conversations, underway }) {
    const whoseTurnIs = (who) => conversations.filter(({ turn }) => turn === who);
    return [
      !(approvals.length || conversations.length || underway.length) &&
        empty(
          "done",
          "Nothing is waiting for you",
          "Approvals and handed-over conversations arrive here.",
        ),
      approvals.map(approval),
      [...whoseTurnIs("staff"), ...whoseTurnIs("user")].map(conversation),
      underway.length > 0 && h("h2", "Approved, and not finished yet"),
      underway.map(approval),
    ];
  }

  const list = live({ load, draw, seconds: 3, signal });
  const past = paged({
    name: "decisions",
    load: (before) => api.page("api/decisions", { before, limit: 10 }),
    draw: ({ items }) =>
      items.length > 0 && card("Your past decisions", h("ol.entries", items.map(decided))),
    seconds: 10,
    signal,
  });
  return h(
    "div.narrow",
    view(
      { title: "Inbox", about: "Approvals to decide, and conversations handed to a person." },
      list,
      past,
    ),
  );
}

function decided({ decision, at: seconds, approval }) {
  const { id, action, requester, outcome, summary } = approval;
  const did = decision === "approve" ? "approved" : "denied";
  return h(
    "li",
    h(
      "div.row.spread",
      h("a", { href: at`#/approvals/${id}` }, `You ${did} ${action} for ${requester}`),
      h("span.row", outcomeBadge(approval), muted(time(seconds))),
    ),
    h("small.clipped", summary),
    outcome !== "underway" && h("small", news(approval)),
  );
}
