// What waits for this person: approvals, and conversations in their queues.

import { api, at } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { approvalCard } from "../parts/approval.js";
import { fields } from "../parts/terms.js";
import { bubble } from "../parts/transcript.js";
import { badge, button, empty, facts, muted, toast, view } from "../parts/widgets.js";

export async function waitingWork() {
  const [approvals, conversations] = await Promise.all([
    api.get("api/approvals", { detail: true }),
    api.get("api/queues"),
  ]);
  const detail = approvals.length + conversations.length;
  dispatchEvent(new CustomEvent("inbox-counted", { detail }));
  return { approvals, conversations };
}

export function inbox({ me, signal }) {
  const drafts = new Map();
  const traceLink = (task) =>
    me.has("operator", "auditor") && h("a", { href: at`#/tasks/${task}` }, "Trace");
  const approval = (request) => approvalCard(request, list.refresh, traceLink(request.task));

  function conversation({ task, queue, user, from, packet, messages }) {
    if (!drafts.has(task))
      drafts.set(
        task,
        h("textarea", {
          rows: 2,
          required: true,
          "aria-label": `Reply to ${user}`,
          placeholder: `Reply to ${user}`,
          "data-key": task,
        }),
      );
    const draft = drafts.get(task);
    const reply = (close, outcome) => async () => {
      if (!draft.reportValidity()) return;
      await api.post(at`api/queues/${task}`, { text: draft.value, close }).finally(list.refresh);
      toast(outcome);
      draft.value = "";
    };
    return h(
      "article.card",
      { "aria-label": `Conversation with ${user}` },
      h("h2.title", `${user} is waiting for a person`, badge(queue, "busy")),
      h(
        "div.call",
        facts([
          ["Goal", packet.goal],
          ["Confirmed", Object.keys(packet.facts).length > 0 && fields(packet.facts)],
          ["Done", packet.actions.join("\n")],
          ["Open", packet.questions.join("\n")],
          ["Asked of you", packet.ask],
        ]),
      ),
      h(
        "div.transcript.theirs",
        messages.map(({ role, text, author = role === "user" ? user : from }) =>
          bubble(role, muted(author), h("p.text", text)),
        ),
      ),
      draft,
      h(
        "footer.actions",
        h("span.row.first", muted(`Handed over by ${from}`), traceLink(task)),
        button("Reply and close", reply(true, "Closed"), { "data-key": `close ${task}` }),
        button("Reply", reply(false, "Sent"), { class: "primary", "data-key": `reply ${task}` }),
      ),
    );
  }

  async function load() {
    const [waiting, underway] = await Promise.all([
      waitingWork(),
      api.get("api/approvals", { underway: true }),
    ]);
    return { ...waiting, underway };
  }

  function draw({ approvals, conversations, underway }) {
    return [
      !(approvals.length || conversations.length || underway.length) &&
        empty(
          "done",
          "Nothing is waiting for you",
          "Approvals and handed-over conversations arrive here.",
        ),
      approvals.map(approval),
      conversations.map(conversation),
      underway.length > 0 && h("h2", "Approved, and not finished yet"),
      underway.map(approval),
    ];
  }

  const list = live({ load, draw, seconds: 3, signal });
  return h(
    "div.narrow",
    view(
      { title: "Inbox", about: "Approvals to decide, and conversations handed to a person." },
      list,
    ),
  );
}
