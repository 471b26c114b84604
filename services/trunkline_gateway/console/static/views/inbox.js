// What waits for this person: approvals, and conversations that agents have handed over.

import { api, at } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { fields, terms } from "../parts/terms.js";
import { bubble } from "../parts/transcript.js";
import { badge, button, dialog, empty, facts, muted, time, toast, view } from "../parts/widgets.js";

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

  async function act(path, body, outcome) {
    try {
      await api.post(path, body);
      toast(outcome);
    } finally {
      list.refresh();
    }
  }

  function approval(request) {
    const { id, action, requester, approver, summary, expires, task } = request;
    const decide = (decision, verb, tone, outcome) => async () => {
      const question = `${verb} ${action} for ${requester}?`;
      if (await dialog(question, terms(request), { label: verb, tone }))
        await act(at`api/approvals/${id}`, { decision }, outcome);
    };
    return h(
      "article.card",
      { "aria-label": `Approval for ${requester}` },
      h(
        "h2.title",
        `${requester} asks for ${action}`,
        badge(approver === "owner" ? "yours to confirm" : `needs a ${approver}`, "warn"),
      ),
      h("p.text", summary),
      terms(request),
      h(
        "footer.actions",
        h("span.row.first", muted("Expires ", time(Date.parse(expires) / 1000)), traceLink(task)),
        button("Deny", decide("deny", "Deny", "danger", "Denied"), { "data-key": `deny ${id}` }),
        button("Approve", decide("approve", "Approve", "primary", "Approved"), {
          class: "primary",
          "data-key": `approve ${id}`,
        }),
      ),
    );
  }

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
      await act(at`api/queues/${task}`, { text: draft.value, close }, outcome);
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
        messages.map(({ role, text }) => bubble(role, h("p.text", text))),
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

  function draw({ approvals, conversations }) {
    if (!approvals.length && !conversations.length)
      return empty(
        "done",
        "Nothing is waiting for you",
        "Approvals and handed-over conversations arrive here.",
      );
    return [approvals.map(approval), conversations.map(conversation)];
  }

  const list = live({ load: waitingWork, draw, seconds: 3, signal });
  return h(
    "div.narrow",
    view(
      { title: "Inbox", about: "Approvals to decide, and conversations handed to a person." },
      list,
    ),
  );
}
