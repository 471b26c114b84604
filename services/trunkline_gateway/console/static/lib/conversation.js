// One conversation with the fleet, as one person. It goes on while other views are shown.

import { dataOf, isOpen, isWaiting, newId, send, stateOf, subscribe, textOf } from "./a2a.js";
import { api, at, Refusal } from "./api.js";
import { pause } from "./live.js";

export class Conversation {
  /** The latest task: its `id`, `state` and `status`, and its `hops` in order. */
  task = null;
  sending = false;
  trouble = "";
  onchange = () => {};
  /** Given back what the gateway did not take, so that it need not be typed again. */
  onunsent = () => {};
  #contextId = newId();
  #listening = new AbortController();
  /** By id, a way to stop watching each open task that the person has left for another. */
  #setAside = new Map();

  constructor(client, transcript) {
    this.client = client;
    this.transcript = transcript;
  }

  get open() {
    return Boolean(this.task && isOpen(this.task.state));
  }

  get busy() {
    return this.sending || (this.open && !isWaiting(this.task.state));
  }

  /** What the task waits for, if it does: `choices`, an `approval` or a `queue`. */
  get question() {
    return (this.open && !this.busy && dataOf(this.task.status.message)) || {};
  }

  get progress() {
    return this.task?.state === "WORKING" ? textOf(this.task.status.message) : "";
  }

  /**
   * The gateway tells an answer from a new request. The message names the approval or the question
   * that is shown, so that it can count for no other.
   */
  async say(text, skillId) {
    const approval = this.question.approval?.id;
    const message = {
      messageId: newId(),
      role: "ROLE_USER",
      contextId: this.#contextId,
      parts: approval ? [{ text }, { data: { approval } }] : [{ text }],
    };
    if (skillId && !this.open) message.metadata = { skillId };
    const inReplyTo = this.open && !approval && this.task.status.message?.messageId;
    if (inReplyTo) message.metadata = { inReplyTo };
    this.#listening.abort();
    const { signal } = (this.#listening = new AbortController());
    const before = this.task;
    this.transcript.message(message);
    this.#change({ sending: true, trouble: "" });
    await this.#attempt(() => this.#hear(send(this.client, message, signal)));
    if (signal.aborted) return;
    if (this.task === before) this.onunsent(text);
    this.#change({ sending: false });
    await this.#follow(signal);
  }

  async cancel() {
    this.#take({ task: await this.client.post(at`tasks/${this.task.id}:cancel`) });
  }

  close() {
    this.#listening.abort();
    for (const watching of this.#setAside.values()) watching.abort();
  }

  /** What becomes of the task that is left still appears. One that is returned to asks again. */
  #turnTo(id, status) {
    if (this.open) this.#watchAside(this.task.id);
    this.#setAside.get(id)?.abort();
    if (this.#setAside.delete(id)) this.transcript.forget(status.message);
  }

  async #watchAside(id) {
    const watching = new AbortController();
    this.#setAside.set(id, watching);
    while (!watching.signal.aborted) {
      await pause(2);
      const task = await this.client.get(at`tasks/${id}`).catch(() => null);
      if (!task || watching.signal.aborted) continue;
      this.transcript.task(task);
      this.onchange();
      if (!isOpen(stateOf(task.status))) return this.#setAside.delete(id);
    }
  }

  /** Someone else may move the task, such as a manager, and a stream may break. */
  async #follow(signal) {
    while (this.open && !signal.aborted) {
      await this.#attempt(async () => {
        // A task that has just ended refuses a subscriber, so it is the reading that counts.
        await this.#hear(subscribe(this.client, this.task.id, signal)).catch(() => {});
        if (signal.aborted) return;
        this.#take({ task: await this.client.get(at`tasks/${this.task.id}`) });
      });
      if (this.open) await pause(2);
    }
  }

  async #attempt(work) {
    try {
      await work();
    } catch (error) {
      if (error instanceof Refusal) this.#change({ trouble: error.message });
      else if (error.name !== "AbortError") throw error;
    }
  }

  async #hear(events) {
    for await (const event of events) this.#take(event);
  }

  #take({ task, statusUpdate, artifactUpdate }) {
    if (artifactUpdate) {
      this.transcript.artifact(
        artifactUpdate.taskId,
        artifactUpdate.artifact,
        artifactUpdate.append,
      );
      return this.onchange();
    }
    const { id = statusUpdate.taskId, status, metadata } = task ?? statusUpdate;
    if (this.task && this.task.id !== id) this.#turnTo(id, status);
    if (task) this.transcript.task(task);
    else this.transcript.status(id, status);

    const hops = this.task?.id === id ? this.task.hops : [];
    const { hop } = metadata ?? {};
    if (hop && !hops.some((each) => each.id === hop.id && each.skill === hop.skill)) hops.push(hop);
    const state = stateOf(status);
    this.#change({ task: { id, state, status, hops }, trouble: "" });
    if (state !== "WORKING") this.#readTrace(this.task);
  }

  /** The stream names each hop as it begins. Only the trace says how each one ended. */
  async #readTrace(task) {
    const flat = (hops) => hops.flatMap((hop) => [hop, ...flat(hop.children)]);
    await this.#attempt(async () => {
      task.hops = flat((await api.get(at`api/tasks/${task.id}/trace`)).hops);
      this.onchange();
    });
  }

  #change(changes) {
    Object.assign(this, changes);
    this.onchange();
  }
}
