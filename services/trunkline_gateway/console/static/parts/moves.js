// What a person can do next in a conversation: answer, wait, withdraw, or return to a task.

import { dataOf, queueOf } from "../lib/a2a.js";
import { deliberate } from "../lib/deliberate.js";
import { h } from "../lib/dom.js";
import { sentence } from "../lib/format.js";
import { awaited } from "./outcome.js";
import { button, muted } from "./widgets.js";

const isWithOthers = (approval) => Boolean(approval) && approval.approver !== "owner";
const working = (...content) => h("span.working", { role: "status" }, h("span", content));

/** `say` sends a message. With `inboxLink`, the person is also one who can answer it there. */
export function nextMoves(talk, say, { inboxLink }) {
  const { choices, approval, elicitation } = talk.question;
  // Only the id is taken, since an agent may have chosen the rest.
  const toSignIn = /#\/connections\/\w+$/.exec(elicitation?.url)?.[0];
  const answer = (label, text, look) => deliberate(button(label, () => say(text), { class: look }));
  const other = whoElse(talk);
  return [
    talk.trouble && h("p.notice.bad", { role: "alert" }, sentence(talk.trouble)),
    talk.busy && working(talk.progress || "Working"),
    Array.isArray(choices) &&
      choices.map(({ value, label }) => answer(String(label || value), String(value), "chip")),
    approval?.approver === "owner" && [
      answer("Yes, go ahead", "yes", "primary"),
      answer("No", "no"),
    ],
    toSignIn && h("a.button.primary", { href: toSignIn, target: "_blank" }, "Sign in"),
    other && working(other, inboxLink && [", in the ", h("a", { href: "#/inbox" }, "inbox")]),
    talk.open && cancelling(talk, talk.task.id, approval, "last"),
    [...talk.setAside.values()].map((task) => setAside(talk, task)),
  ];
}

function whoElse({ question: { approval, queue }, open, busy, task }) {
  if (isWithOthers(approval)) return `Awaiting approval by ${awaited(approval)}`;
  if (queue) return `Awaiting a person in ${queue}`;
  return open && !busy && task.queue && `You are talking to a person in ${task.queue}`;
}

function cancelling(talk, id, approval, look = "") {
  const label = isWithOthers(approval) ? "Withdraw the request" : "Cancel the task";
  const attributes = { class: `plain ${look}`, "data-key": `${label} ${id}` };
  return deliberate(button(label, () => talk.cancel(id), attributes));
}

function setAside(talk, task) {
  const queue = task.queue ?? queueOf(task);
  const skill = (task.metadata?.hop ?? task.hops?.[0])?.skill;
  const name = queue ? `your conversation with ${queue}` : (skill ?? "an earlier request");
  const resume = () => void (talk.busy || talk.returnTo(task.id));
  return h(
    "div.row.set-aside",
    { role: "group", "aria-label": `Still open: ${name}` },
    muted(`Still open: ${name}`),
    button("Return to it", resume, { class: "plain last", "data-key": `return ${task.id}` }),
    cancelling(talk, task.id, dataOf(task.status.message)?.approval),
  );
}
