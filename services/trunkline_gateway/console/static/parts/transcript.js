// A conversation's messages and artifacts, each shown once however often A2A repeats it.

import { dataOf, isOpen, stateOf, textOf } from "../lib/a2a.js";
import { fill, h } from "../lib/dom.js";
import { terms } from "./terms.js";
import { button, code, folded, stateBadge } from "./widgets.js";

export function bubble(who, ...content) {
  return h("div.bubble", { class: who }, content);
}

export class Transcript {
  element = h("div.transcript", { role: "log", "aria-label": "Conversation" });
  #bubbles = new Map();
  #artifacts = new Map();

  task({ id, history = [], artifacts = [], status }) {
    for (const message of history) this.message(message);
    for (const artifact of artifacts) this.artifact(id, artifact);
    this.status(id, status);
  }

  status(taskId, status) {
    const state = stateOf(status);
    if (state === "WORKING") return;
    const { message } = status;
    if (isOpen(state) || state === "COMPLETED") return message && this.message(message);
    this.#show(`end ${taskId}`, "agent", stateBadge(state), words(message));
  }

  message(message) {
    if (this.#bubbles.has(message.messageId)) return;
    const { approval, choices, queue } = dataOf(message) ?? {};
    const who = message.role === "ROLE_USER" ? "user" : "agent";
    if (approval?.id && who === "agent") return this.#approval(message, approval);
    const plumbing = choices || queue || (who === "user" && typeof approval === "string");
    this.#show(message.messageId, who, words(message), !plumbing && attachments(message));
  }

  /** So that it is shown in full again, at the end. */
  forget(message) {
    this.#bubbles.delete(message?.messageId);
    this.#bubbles.delete(`approval ${dataOf(message)?.approval?.id}`);
  }

  artifact(taskId, artifact, append) {
    const key = `${taskId} ${artifact.artifactId}`;
    const whole = {
      parts: [...((append && this.#artifacts.get(key)?.parts) || []), ...(artifact.parts ?? [])],
    };
    this.#artifacts.set(key, whole);
    const name = artifact.name !== "result" && artifact.name;
    this.#show(key, "agent", name && h("h3.label", name), words(whole, joint(whole)), attachments(whole));
  }

  /** The gateway lists the effects in words as well. Here the table takes the place of that list. */
  #approval(message, approval) {
    const key = `approval ${approval.id}`;
    const lines = textOf(message).split("\n");
    const next = lines.pop();
    const listed = approval.effects?.length ? lines.lastIndexOf("This allows only:") : -1;
    const summary = (listed < 0 ? lines : lines.slice(0, listed)).join("\n");
    const first = !this.#bubbles.has(key);
    this.#show(
      message.messageId,
      "agent",
      first && [h("p.text", summary), terms(approval)],
      h("p.text", next),
    );
    this.#bubbles.set(key, null);
  }

  #show(key, who, ...content) {
    if (!this.#bubbles.has(key)) this.#bubbles.set(key, this.element.appendChild(bubble(who)));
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
