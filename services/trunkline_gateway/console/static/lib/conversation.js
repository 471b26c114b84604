// One conversation with the fleet, as one person. It goes on while other views are shown.

import {
  dataOf,
  isOpen,
  isWaiting,
  newId,
  queueOf,
  send,
  stateOf,
  subscribe,
  textOf,
} from "./a2a.js";
import { api, at, Refusal } from "./api.js";
import { pause } from "./live.js";

/** How long a message waits for the gateway to take it. */
const PATIENT_SECONDS = 60;
const isGone = (error) => [403, 404].includes(error?.status);
/** Any other failure leaves it unknown whether the gateway took the message. */
const isRefused = (error) => error?.status >= 400 && error.status < 500;

export class Conversation {
  /** The task in hand: its `id`, `state`, `status` and `queue`, and its `hops` in order. */
  task = null;
  /** By id, each open task that the person has left for another, as A2A gives it. */
  setAside = new Map();
  /** Where its page of earlier tasks begins, if it has one. */
  earlier = null;
  sending = false;
  trouble = "";
  /** What the gateway was not heard to take, so that it need not be typed again. */
  unsent = "";
  onchange = () => {};
  /** By its text, each message that may have arrived. Sent again as it was, it runs only once. */
  #doubtful = new Map();
  #chosen = "";
  #listening = new AbortController();
  #closed = false;

  constructor(client, transcript, contextId = newId()) {
    Object.assign(this, { client, transcript, contextId });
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

  /** Shows what the gateway has kept of it, and goes on from there. */
  async restore() {
    const signal = this.#listen();
    this.#change({ sending: true });
    const [latest, ...others] = (await this.#persist(() => this.showEarlier(), signal)) ?? [];
    if (latest) this.#take({ task: latest });
    for (const task of others) this.#watchAside(task);
    this.#change({ sending: false });
    await this.#follow(signal);
  }

  async showEarlier() {
    const page = await this.#read(this.earlier);
    for (const each of page.items.toReversed()) {
      if (!each.whole) each.task = await this.client.get(at`tasks/${each.task.id}`);
      this.transcript.task(each.task, each.times);
    }
    this.earlier = page.next;
    return page.items.map(({ task }) => task);
  }

  async say(text, skillId) {
    const message = this.#doubtful.get(text.trim()) ?? this.#message(text, skillId);
    const [signal, shown] = [this.#listen(), this.transcript.sending(message)];
    let isTaken = false;
    const overdue = new AbortController();
    setTimeout(() => isTaken || overdue.abort(), PATIENT_SECONDS * 1000);
    const until = AbortSignal.any([signal, overdue.signal]);
    this.#change({ sending: true, trouble: "", unsent: "" });
    const error = await this.#attempt(async () => {
      for await (const event of send(this.client, message, until)) {
        [isTaken, this.#chosen] = [true, ""];
        this.#doubtful.delete(text.trim());
        shown.taken();
        this.#take(event);
      }
    });
    if (signal.aborted) return;
    if (!isTaken) {
      shown.failed();
      if (!isRefused(error)) this.#doubtful.set(text.trim(), message);
      const doubt = "That may not have been sent. Sending it again is safe: it runs only once.";
      Object.assign(this, { unsent: text, trouble: isRefused(error) ? error.message : doubt });
    }
    this.#change({ sending: false });
    await this.#lookForDoubtful(signal);
    await this.#follow(signal);
  }

  /** Takes up a task that was set aside. The next message is for that task, and for no other. */
  async returnTo(id) {
    const signal = this.#listen();
    this.#take({ task: this.setAside.get(id) });
    this.#chosen = id;
    await this.#follow(signal);
  }

  async cancel(id) {
    const task = await this.client.post(at`tasks/${id}:cancel`);
    if (id === this.task.id) this.#take({ task });
    else this.#takeAside(task);
  }

  close() {
    this.#closed = true;
    this.#listening.abort();
  }

  /**
   * The gateway tells an answer from a new request. The message names the approval or the question
   * that is shown, so that it can count for no other.
   */
  #message(text, skillId) {
    const approval = this.question.approval?.id;
    const message = {
      messageId: newId(),
      role: "ROLE_USER",
      contextId: this.contextId,
      parts: approval ? [{ text }, { data: { approval } }] : [{ text }],
    };
    if (skillId && !this.open) message.metadata = { skillId };
    if (this.open && this.#chosen === this.task.id) message.taskId = this.#chosen;
    const inReplyTo = this.open && !approval && this.task.status.message?.messageId;
    if (inReplyTo) message.metadata = { inReplyTo };
    return message;
  }

  /** If only its reply was lost, the conversation goes on as if that had not been. */
  async #lookForDoubtful(signal) {
    const page = this.#doubtful.size && (await this.#persist(() => this.#read(), signal));
    for (const [text, { messageId }] of page ? this.#doubtful : []) {
      const { task: brief } = page.items.find(({ times }) => messageId in times) ?? {};
      const task = brief && (await this.client.get(at`tasks/${brief.id}`).catch(() => brief));
      if (signal.aborted) return;
      if (task || !this.unsent) this.#doubtful.delete(text);
      if (task && text === this.unsent.trim()) {
        this.unsent = "";
        this.#take({ task });
      } else if (task && task.id !== this.task?.id) {
        this.#takeAside(task);
        this.#watchAside(task);
      }
    }
  }

  #read(before) {
    return this.client.page("api/conversation/tasks", { contextId: this.contextId, before });
  }

  #listen() {
    this.#listening.abort();
    return (this.#listening = new AbortController()).signal;
  }

  /** What becomes of a task that is left still appears. */
  async #watchAside(task) {
    if (!isOpen(stateOf(task.status))) return;
    const { id } = task;
    this.setAside.set(id, task);
    for (let seen = task; seen && !this.#closed; ) {
      await pause(2);
      const read = await this.client.get(at`tasks/${id}`).catch((error) => !isGone(error) && seen);
      if (this.setAside.get(id) !== seen) return; // it has been taken up again, or cancelled
      if ((seen = read)) this.#takeAside(read);
      else this.setAside.delete(id);
    }
  }

  #takeAside(task) {
    if (isOpen(stateOf(task.status))) this.setAside.set(task.id, task);
    else this.setAside.delete(task.id);
    this.transcript.task(task);
    this.onchange();
  }

  /** Someone else may move the task, such as a manager, and a stream may break. */
  async #follow(signal) {
    while (this.open && !signal.aborted) {
      const error = await this.#attempt(async () => {
        // A task that has just ended refuses a subscriber, so it is the reading that counts.
        await this.#hear(subscribe(this.client, this.task.id, signal)).catch(() => {});
        const task = !signal.aborted && (await this.client.get(at`tasks/${this.task.id}`));
        if (!signal.aborted) this.#take({ task });
      });
      if (isGone(error)) return this.#change({ task: null });
      if (this.open) await pause(2);
    }
  }

  /** Tries until the gateway answers. Gives nothing if that is with a refusal. */
  async #persist(read, signal) {
    while (!signal.aborted) {
      try {
        const found = await read();
        if (!this.unsent) this.trouble = "";
        return found;
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        if (!this.unsent) this.#change({ trouble: error.message });
        if (isRefused(error) && error.status !== 429) return;
      }
      await pause(2);
    }
  }

  /** Gives the refusal, if there was one. */
  async #attempt(work) {
    try {
      await work();
    } catch (error) {
      if (error.name === "AbortError") return;
      if (!(error instanceof Refusal)) throw error;
      this.#change({ trouble: error.message });
      return error;
    }
  }

  async #hear(events) {
    for await (const event of events) this.#take(event);
  }

  #take({ task, statusUpdate, artifactUpdate }) {
    if (artifactUpdate) {
      const { taskId, artifact, append } = artifactUpdate;
      this.transcript.artifact(taskId, artifact, append);
      return this.onchange();
    }
    const { id = statusUpdate.taskId, status, metadata } = task ?? statusUpdate;
    const same = this.task?.id === id ? this.task : null;
    if (this.task && !same) this.#watchAside(this.task);
    if (this.setAside.delete(id)) this.transcript.forget(status.message); // so it asks again
    if (task) this.transcript.task(task);
    else this.transcript.status(id, status);

    const [hops, { hop }] = [same?.hops ?? [], metadata ?? {}];
    if (hop && !hops.some((each) => each.id === hop.id && each.skill === hop.skill)) hops.push(hop);
    const [state, queue] = [stateOf(status), task ? queueOf(task) : same?.queue];
    const answered = same?.answered || Boolean(same && this.sending && isWaiting(same.state));
    const trouble = this.unsent ? this.trouble : "";
    this.#change({ task: { id, state, status, queue, hops, answered }, trouble });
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
