// The little of A2A's HTTP+JSON binding that a conversation needs.

import { at, Refusal, unreachable } from "./api.js";

export const stateOf = (status) => status.state.replace("TASK_STATE_", "");
export const isWaiting = (state) => state === "INPUT_REQUIRED" || state === "AUTH_REQUIRED";
export const isOpen = (state) => state === "WORKING" || state === "SUBMITTED" || isWaiting(state);

/** The queue in which a task is, or was, by the gateway's word. */
export const queueOf = ({ metadata }) => /^queue:(.*)/.exec(metadata?.hop?.skill)?.[1];

export function textOf({ parts = [] } = {}) {
  return parts.flatMap((part) => part.text ?? []).join("\n");
}

export function dataOf({ parts = [] } = {}) {
  return parts.find((part) => "data" in part)?.data;
}

export function newId() {
  return crypto.getRandomValues(new Uint32Array(4)).join("-"); // `randomUUID` needs HTTPS
}

export function send(client, message, signal) {
  return events(client, "message:stream", { method: "POST", body: { message }, signal });
}

export function subscribe(client, taskId, signal) {
  return events(client, at`tasks/${taskId}:subscribe`, { method: "POST", signal });
}

/** Server-sent events. `EventSource` can send neither a body nor a token. */
async function* events(client, path, options) {
  const response = await client.fetch(path, options);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let read; !(read = await reader.read().catch(unreachable)).done;) {
    const lines = (unfinished + read.value).split("\n");
    unfinished = lines.pop();
    for (const line of lines.filter((each) => each.startsWith("data:"))) {
      const event = JSON.parse(line.slice("data:".length));
      if (event.error) throw new Refusal(event.error.message, event.error.code);
      yield event;
    }
  }
}
