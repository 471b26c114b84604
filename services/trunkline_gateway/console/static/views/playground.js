// A conversation with the fleet. Beside it are how it was routed, and the person's other ones.

import { api, apiAs } from "../lib/api.js";
import { Conversation } from "../lib/conversation.js";
import { fill, h } from "../lib/dom.js";
import { drafts } from "../lib/drafts.js";
import { live } from "../lib/live.js";
import { nextMoves } from "../parts/moves.js";
import { addressOf, ownConversations } from "../parts/own-conversations.js";
import { Transcript } from "../parts/transcript.js";
import { turnCards } from "../parts/turn.js";
import { button, card, empty, field, form, muted, view } from "../parts/widgets.js";

let talk = null;

const demoUser = (me) =>
  me.demo && (drafts.get("demo user") ?? { subject: "alice", roles: [me.demo.role] });

/** A new conversation, or one that the gateway has kept. */
function begin(me, contextId) {
  const user = demoUser(me);
  const client = user ? apiAs(user.subject, user.roles) : api;
  talk?.close();
  talk = new Conversation(client, new Transcript(), contextId);
  if (contextId) talk.restore();
  drafts.set("conversation", contextId ?? null);
}

export function playground({ me, query, signal }) {
  let skill = query.get("skill");
  const wanted = query.get("conversation") || drafts.get("conversation") || undefined;
  if (skill) begin(me);
  else if (!talk || (wanted && wanted !== talk.contextId)) begin(me, wanted);

  const [scroller, replies] = [h("div.scroller"), h("div.replies")];
  const [turn, others] = [h("div.stack"), h("div", { tabindex: -1 })];
  const input = h(
    "textarea",
    { rows: 1, "aria-label": "Message", autofocus: true, onkeydown },
    query.get("say"),
  );
  const earlier = button("Show earlier messages", showEarlier, { class: "plain earlier" });
  let [drawn, returned, listed, leaving] = ["", "", null, null];

  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (!event.repeat) input.form.requestSubmit();
  }

  function say(text) {
    if (talk.busy || !text.trim()) return;
    drafts.set("conversation", talk.contextId);
    showAddress();
    talk.say(text, skill);
    input.focus();
  }

  function submit() {
    if (talk.busy) return;
    const text = input.value;
    input.value = "";
    say(text);
  }

  async function showEarlier() {
    const fromTheEnd = scroller.scrollHeight - scroller.scrollTop;
    await talk.showEarlier();
    if (!talk.earlier) earlier.remove();
    scroller.scrollTop = scroller.scrollHeight - fromTheEnd;
  }

  function showAddress() {
    const kept = drafts.get("conversation");
    history.replaceState(null, "", kept ? addressOf(kept) : "#/playground");
  }

  function draw() {
    const { task, transcript, unsent } = talk;
    if (task) skill = null;
    if (transcript.element.hasChildNodes() && !transcript.element.isConnected)
      fill(scroller, transcript.element);
    if (talk.earlier && !earlier.isConnected) scroller.prepend(earlier);
    if (unsent !== returned && input.value === returned) input.value = unsent;
    returned = unsent;
    input.placeholder = talk.open ? "Your answer" : `Ask ${skill ?? "the fleet"}`;
    fill(turn, turnCards(task));

    // A button that is drawn again must be waited for again, so that is done only for a change.
    const asked = [task, ...talk.setAside.values()].map((each) => [each?.id, each?.status]);
    const now = JSON.stringify([talk.trouble, talk.busy, task?.queue, asked]);
    const isAtTheEnd = scroller.scrollHeight - scroller.scrollTop < 2 * scroller.clientHeight;
    if (now !== drawn) fill(replies, nextMoves(talk, say, { inboxLink: me.demo }));
    if (now !== drawn && !talk.busy) listed.refresh();
    if (now !== drawn || isAtTheEnd) scroller.scrollTop = scroller.scrollHeight;
    drawn = now;
  }

  function attach() {
    const { element } = talk.transcript;
    leaving?.abort();
    leaving = new AbortController();
    fill(scroller, element.hasChildNodes() ? element : suggestions(say, skill));
    fill(others, (listed = ownConversations(talk, AbortSignal.any([signal, leaving.signal]))));
    talk.onchange = () => signal.aborted || draw();
    showAddress();
    queueMicrotask(draw);
  }

  function restart() {
    begin(me);
    attach();
  }

  attach();
  const composer = form("form.composer", submit, input, h("button.button.primary", "Send"));
  return view(
    {
      title: "Playground",
      about: me.demo
        ? "Talk to the fleet as a demo user. What they change is really changed."
        : `Talk to the fleet as ${me.subject}. What you change is really changed.`,
      tools: [
        me.demo && userPicker(demoUser(me), restart),
        button("New conversation", restart),
        button("Earlier ones", () => others.focus(), { class: "when-stacked" }),
      ],
    },
    h(
      "div.split",
      h("section.card.chat", scroller, replies, composer),
      h("aside.stack", turn, card("Your conversations", others)),
    ),
  );
}

function userPicker(user, restart) {
  function onchange() {
    if (!(subject.reportValidity() && subject.value.trim())) return;
    const listed = roles.value.split(/[\s,]+/).filter(Boolean);
    drafts.set("demo user", { subject: subject.value.trim(), roles: listed });
    restart();
  }
  const subject = field("Demo user", { value: user.subject, required: true, onchange });
  const roles = field("Roles", { value: user.roles.join(", "), onchange });
  return h("div.row.speaker", muted("As"), subject, muted("with role"), roles);
}

function suggestions(say, named) {
  const { client } = talk;
  return live({
    load: () => client.get("api/skills"),
    draw(skills) {
      if (!skills.length)
        return empty("lock", "This user may use no skill", "Policy allows these roles nothing.");
      const examples = named
        ? (skills.find((each) => each.name === named)?.examples ?? [])
        : skills.flatMap((each) => each.examples.slice(0, 1));
      const offered = examples
        .slice(0, 6)
        .map((text) => button(text, () => say(text), { class: "chip" }));
      return empty(
        "playground",
        "Ask in plain words",
        "The gateway chooses the agent, and shows you why.",
        h("div.row.centred", offered),
      );
    },
  });
}
