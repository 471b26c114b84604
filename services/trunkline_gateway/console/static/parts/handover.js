// A conversation that was handed to staff: what was said, whose turn it is, and a reply.

import { newId } from "../lib/a2a.js";
import { api, at } from "../lib/api.js";
import { deliberate } from "../lib/deliberate.js";
import { h } from "../lib/dom.js";
import { drafts } from "../lib/drafts.js";
import { fields } from "./terms.js";
import { bubble } from "./transcript.js";
import { badge, button, facts, muted, time, toast } from "./widgets.js";

/** `box` is its `replyBox`, which is kept between drawings so that the caret stays where it is. */
export function handoverCard(conversation, box, refresh, ...links) {
  const { task, queue, user, from, packet, messages, turn } = conversation;

  async function send(close) {
    if (!box.reportValidity()) return;
    const draft = drafts.get(`reply ${task}`);
    await api.post(at`api/queues/${task}`, { ...draft, close }).finally(refresh);
    toast(close ? "Closed" : "Sent");
    if (box.value !== draft.text) return; // they have gone on typing
    drafts.set(`reply ${task}`, null);
    box.value = "";
  }

  const offer = (label, close, look) =>
    deliberate(button(label, () => send(close), { class: look, "data-key": `${label} ${task}` }));

  return h(
    "article.card",
    { "aria-label": `Conversation with ${user}` },
    h(
      "h2.title",
      turn === "staff" ? `${user} is waiting for a person` : `Waiting for ${user} to answer`,
      h(
        "span.row",
        turn === "staff" ? badge("your turn", "warn") : badge("their turn"),
        badge(queue, "busy"),
      ),
    ),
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
      messages.map((said) => message(said, conversation)),
    ),
    box,
    h(
      "footer.actions",
      h("span.row.first", muted(`Handed over by ${from}`), links),
      offer("Reply and close", true),
      offer("Reply", false, "primary"),
    ),
  );
}

/** Each draft has an id, so that sending it again after a lost answer posts it once. */
export function replyBox({ task, user }) {
  const name = `reply ${task}`;
  const oninput = ({ target: { value: text } }) =>
    drafts.set(name, text ? { text, id: newId() } : null);
  const label = `Reply to ${user}`;
  const box = h("textarea", {
    rows: 2,
    required: true,
    "aria-label": label,
    placeholder: label,
    "data-key": task,
    oninput,
  });
  box.value = drafts.get(name)?.text ?? "";
  return box;
}

function message({ role, text, at: seconds, staff, author }, { user, from }) {
  const isStaff = author?.startsWith("queue:");
  const name = role === "user" ? user : (staff ?? author ?? from);
  const kind = role !== "user" && (isStaff ? badge("staff", "busy") : badge("bot"));
  const byline = h("div.row.byline", h("strong", name), kind, time(seconds));
  return bubble(isStaff ? "agent staff" : role, byline, h("p.text", text));
}
