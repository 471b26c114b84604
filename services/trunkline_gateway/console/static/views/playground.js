// A conversation with the fleet, and beside it how each request was routed.

import { api, apiAs, at } from "../lib/api.js";
import { Conversation } from "../lib/conversation.js";
import { fill, h } from "../lib/dom.js";
import { duration, sentence } from "../lib/format.js";
import { live } from "../lib/live.js";
import { awaited } from "../parts/approval.js";
import { decision } from "../parts/decision.js";
import { Transcript } from "../parts/transcript.js";
import {
  badge,
  button,
  card,
  empty,
  field,
  form,
  muted,
  stateBadge,
  toneOf,
  view,
} from "../parts/widgets.js";

let user = null;
let talk = null;

function begin(me) {
  user ??= me.demo && { subject: "alice", roles: [me.demo.role] };
  talk?.close();
  talk = new Conversation(user ? apiAs(user.subject, user.roles) : api, new Transcript());
}

export function playground({ me, query, signal }) {
  if (!talk || query.has("skill")) begin(me);
  let skill = query.get("skill");
  history.replaceState(null, "", "#/playground");

  const [scroller, replies, side] = [h("div.scroller"), h("div.replies"), h("aside.stack")];
  const input = h(
    "textarea",
    { rows: 1, "aria-label": "Message", autofocus: true, onkeydown },
    query.get("say"),
  );

  function onkeydown(event) {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    input.form.requestSubmit();
  }

  function say(text) {
    if (talk.busy || !text.trim()) return;
    const named = skill;
    skill = null;
    talk.say(text, named);
    input.focus();
  }

  function submit() {
    if (talk.busy) return;
    say(input.value);
    input.value = "";
  }

  function draw() {
    const { element } = talk.transcript;
    if (element.hasChildNodes() && !element.isConnected) fill(scroller, element);
    fill(replies, nextMoves(say));
    fill(side, routing(talk.task));
    input.placeholder = talk.open ? "Your answer" : `Ask ${skill ?? "the fleet"}`;
    scroller.scrollTop = scroller.scrollHeight;
  }

  function attach() {
    const { element } = talk.transcript;
    fill(scroller, element.hasChildNodes() ? element : suggestions(say, skill));
    talk.onchange = () => signal.aborted || draw();
    talk.onunsent = (text) => (input.value ||= text);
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
      tools: [me.demo && userPicker(restart), button("New conversation", restart)],
    },
    h("div.split", h("section.card.chat", scroller, replies, composer), side),
  );
}

function userPicker(restart) {
  function onchange() {
    if (!(subject.reportValidity() && subject.value.trim())) return;
    user = { subject: subject.value.trim(), roles: roles.value.split(/[\s,]+/).filter(Boolean) };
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

function nextMoves(say) {
  const { choices, approval, queue, elicitation } = talk.question;
  // Only the id is taken, since an agent may have chosen the rest.
  const toSignIn = /#\/connections\/\w+$/.exec(elicitation?.url)?.[0];
  // By a double click's second half, the next question's button may be in the same place.
  const answer = (label, text, look) =>
    button(label, ({ detail: clicks }) => clicks > 1 || say(text), { class: look });
  const other = approval ? approval.approver !== "owner" && awaited(approval) : queue;
  return [
    talk.trouble && h("p.notice.bad", { role: "alert" }, sentence(talk.trouble)),
    talk.busy && h("span.working", { role: "status" }, talk.progress || "Working"),
    Array.isArray(choices) &&
      choices.map(({ value, label }) => answer(String(label || value), String(value), "chip")),
    approval?.approver === "owner" && [
      answer("Yes, go ahead", "yes", "primary"),
      answer("No", "no"),
    ],
    toSignIn && h("a.button.primary", { href: toSignIn, target: "_blank" }, "Sign in"),
    other &&
      h(
        "span.working",
        { role: "status" },
        h(
          "span",
          `Waiting in the `,
          h("a", { href: "#/inbox" }, "inbox"),
          ` for ${other}`,
        ),
      ),
    talk.open &&
      button("Cancel the task", () => talk.cancel(), { class: "plain last", "data-key": "cancel" }),
  ];
}

function routing(task) {
  if (!task?.hops.length)
    return card(
      "Routing decision",
      h("p.muted", "Send a message to see where it goes, and who decided."),
    );
  const hops = task.hops.filter((hop) => hop.skill);
  return [
    card("Routing decision", decision(hops[0] ?? task.hops[0])),
    card(
      ["Hops", stateBadge(task.state)],
      h("ol.hops", hops.map(hopLine)),
      h("a", { href: at`#/tasks/${task.id}` }, "Open the trace"),
    ),
  ];
}

function hopLine(hop) {
  return h(
    "li",
    { class: toneOf(hop.state), style: { "--depth": hop.depth } },
    h(
      "div.row.spread",
      h("code.name", hop.skill),
      hop.stage === "handoff"
        ? badge("handoff", "busy")
        : hop.state === "COMPLETED" && hop.depth > 0 && muted(duration(hop.seconds)),
    ),
    h("small", hop.allowedBy ? `allowed by ${hop.allowedBy}` : "not allowed"),
  );
}
