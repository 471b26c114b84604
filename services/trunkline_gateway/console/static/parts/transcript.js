// A conversation's messages and artifacts, each shown once however often A2A repeats it.

import { dataOf, isOpen, queueOf, stateOf, textOf } from "../lib/a2a.js";
import { fill, h } from "../lib/dom.js";
import { terms } from "./terms.js";
import { badge, button, code, folded, stateBadge } from "./widgets.js";

export function bubble(who, ...content) {
  return h("div.bubble", { class: who }, content);
}

const CLOSED = "Staff have closed this conversation. A new message goes to the bot.";
const EFFECTS = "This allows only:";
const PROMPT = /^Answer (yes|"yes \w+") or no\. ?/;

export class Transcript {
  element = h("div.transcript", { role: "log", "aria-label": "Conversation" });
  #bubbles = new Map();
  #artifacts = new Map();
  /** By approval, the lines that have been shown of it. */
  #approvals = new Map();
  /** The tasks that the gateway says are in a queue. In no other can a message be from staff. */
  #queued = new Set();
  /** When each bubble that was read back from the gateway was said. */
  #times = new WeakMap();

  /** With `times`, by message, each goes among those said around then, and not at the end. */
  task({ id, history = [], artifacts = [], status, metadata }, times) {
    if (queueOf({ metadata })) this.#queued.add(id);
    const last = times && Math.max(Date.parse(status.timestamp) / 1000, ...Object.values(times));
    for (const message of history) this.message(message, times?.[message.messageId]);
    for (const artifact of artifacts) this.artifact(id, artifact, false, last);
    this.status(id, status, last);
  }

  status(taskId, status, at) {
    const state = stateOf(status);
    if (state === "WORKING") return;
    const { message } = status;
    const why = textOf(message) !== "cancelled" && words(message); // as its badge says
    if (!isOpen(state) && state !== "COMPLETED")
      return this.#show(`end ${taskId}`, at, "agent", stateBadge(state), why);
    if (message) this.message(message, at);
    if (state === "COMPLETED" && this.#queued.has(taskId))
      this.#show(`end ${taskId}`, at, "note", CLOSED);
  }

  message(message, at) {
    const { messageId, taskId, role, metadata } = message;
    const { approval, choices, queue } = dataOf(message) ?? {};
    const isUsers = role === "ROLE_USER";
    const changed = isUsers && metadata?.masked && h("small", "A guardrail changed this.");
    if (this.#bubbles.has(messageId) && !changed) return;
    const plumbing = isUsers ? typeof approval === "string" : choices || queue;
    const content = [words(message), !plumbing && attachments(message)];
    if (isUsers) this.#show(messageId, at, "user", content, changed);
    else if (approval?.id) this.#approval(message, approval, at);
    // A queue says again after each message that a person will answer. Once is enough.
    else this.#from(taskId, message, queue ? `queue ${taskId}` : messageId, at, content);
  }

  /** The person's own message, which the gateway has not yet been heard to take. */
  sending(message) {
    this.message(message);
    const shown = this.#bubbles.get(message.messageId);
    shown.ariaBusy = true;
    return {
      taken: () => (shown.ariaBusy = null),
      failed: () => this.#bubbles.delete(message.messageId) && shown.remove(),
    };
  }

  /** So that it is shown in full again, at the end. */
  forget(message) {
    this.#bubbles.delete(message?.messageId);
    this.#approvals.delete(dataOf(message)?.approval?.id);
  }

  artifact(taskId, artifact, append, at) {
    const key = `${taskId} ${artifact.artifactId}`;
    const whole = {
      parts: [...((append && this.#artifacts.get(key)?.parts) || []), ...(artifact.parts ?? [])],
    };
    this.#artifacts.set(key, whole);
    const name = artifact.name !== "result" && artifact.name;
    const content = [name && h("h3.label", name), words(whole, joint(whole)), attachments(whole)];
    this.#from(taskId, artifact, key, at, content);
  }

  /**
   * The gateway says all of an approval again at each step, so only what is new is shown. A table
   * takes the place of its list of effects, and buttons that of its request for a yes or no.
   */
  #approval(message, approval, at) {
    const lines = textOf(message).split("\n");
    const next = lines.pop().replace(PROMPT, "");
    const listed = approval.effects?.length ? lines.lastIndexOf(EFFECTS) : -1;
    const summary = listed < 0 ? lines : lines.slice(0, listed);
    const after = listed < 0 ? [] : lines.slice(listed + 1 + approval.effects.length);
    const known = this.#approvals.get(approval.id);
    const text = (some) => {
      const fresh = some.filter((line) => !known?.has(line)).join("\n");
      return fresh.trim() && h("p.text", fresh);
    };
    const content = [text(summary), !known && terms(approval), text([...after, next])];
    this.#approvals.set(approval.id, new Set([...(known ?? summary), ...after, next]));
    if (content.some(Boolean)) this.#show(message.messageId, at, "agent", content);
  }

  #from(taskId, { metadata }, key, at, ...content) {
    const queue = this.#queued.has(taskId) && metadata?.staff;
    const byline = queue && h("div.row.byline", badge("staff", "busy"), `A person in ${queue}`);
    this.#show(key, at, queue ? "agent staff" : "agent", byline, content);
  }

  #show(key, at, who, ...content) {
    if (!this.#bubbles.has(key)) {
      const isLater = (each) => (this.#times.get(each) ?? Infinity) > at;
      const later = at ? [...this.element.children].find(isLater) : null;
      this.#bubbles.set(key, this.element.insertBefore(bubble(who), later ?? null));
      this.#times.set(this.#bubbles.get(key), at);
    }
    fill(this.#bubbles.get(key), content);
  }
}

function words({ parts = [] } = {}, between = "\n") {
  const text = parts.flatMap((part) => part.text ?? []).join(between);
  return text && h("p.text", text);
}

/** An artifact's parts are the tokens of one text, unless each is a sentence. */
function joint({ parts }) {
  const texts = parts.flatMap((part) => part.text ?? []);
  return texts.every((text) => /^\p{Lu}.*[.!?:]$/su.test(text)) ? "\n" : "";
}

function attachments({ parts = [] }) {
  return parts.map((part) => {
    if ("data" in part) return folded("Data", code(part.data));
    if (part.url) return h("p", part.filename, " ", h("code", part.url)); // not a link: an agent chose it
    return part.raw && button(`Download ${part.filename ?? "the file"}`, () => download(part));
  });
}

/** As bytes of no type, so that a browser never opens it as a page of ours. */
function download({ raw, filename }) {
  const bytes = Uint8Array.from(atob(raw), (character) => character.charCodeAt(0));
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  h("a", { href, download: filename ?? "file" }).click();
  URL.revokeObjectURL(href);
}
