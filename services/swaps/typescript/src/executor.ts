/** One A2A task is one run of a skill. */

import { randomUUID } from "node:crypto";

import { type Message, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import { AgentEvent, type AgentExecutor } from "@a2a-js/sdk/server";

import { answerText, verdictText } from "./results.js";
import { answer, BadInput, check } from "./skills.js";
import { Caller } from "./tokens.js";

export const executor: AgentExecutor = {
  async execute({ taskId, contextId, userMessage, context: { user } }, bus) {
    const end = (status: object) =>
      bus.publish(
        AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status })),
      );
    const begun = { id: taskId, contextId, status: { state: "TASK_STATE_WORKING" } };
    bus.publish(AgentEvent.task(Task.fromJSON(begun)));
    try {
      // The token says which skill the gateway authorized. The message could say anything.
      const parts = run(user instanceof Caller ? user.skill : "", userMessage);
      const artifact = { artifactId: randomUUID(), name: "result", parts };
      const event = { taskId, contextId, artifact, lastChunk: true };
      bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON(event)));
      end({ state: "TASK_STATE_COMPLETED" });
    } catch (error) {
      if (!(error instanceof BadInput)) throw error;
      const why = { parts: [{ text: error.message }], metadata: { error: "invalid" } };
      const message = { messageId: randomUUID(), role: "ROLE_AGENT", ...why };
      end({ state: "TASK_STATE_REJECTED", message });
    }
    bus.finished();
  },

  /** `execute` never waits, so a task has ended before anyone could cancel it. */
  async cancelTask() {},
};

function run(skill: string, { parts }: Message): object[] {
  const contents = parts.map((part) => part.content);
  const fields: object = contents.find((each) => each?.$case === "data")?.value ?? {};
  const text = contents.flatMap((each) => (each?.$case === "text" ? each.value : [])).join("\n");
  if (skill === "policy.check") {
    const verdict = check(fields, text);
    return [{ text: verdictText(verdict) }, { data: verdict }];
  }
  if (skill === "policy.answer") {
    const found = answer(fields, text);
    return [{ text: answerText(found) }, { data: found }];
  }
  throw new BadInput(`policy has no skill ${skill}`);
}
