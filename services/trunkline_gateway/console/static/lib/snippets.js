// Code that calls a skill, and can answer what it asks. A card's words go in only as quoted strings.

import { sampleInput } from "./sample.js";

const inQuotes = (text) => text.replaceAll("'", `'\\''`);
export const shell = (text) => (/^\w[\w.:/-]*$/.test(text) ? text : `'${inQuotes(text)}'`);
const quoted = JSON.stringify; // for a string, this is valid Python too

/** The part that a request has: the skill's fields or, if it needs none, one of its examples. */
export function partFor({ inputSchema, examples, description }) {
  const data = sampleInput(inputSchema);
  return data ? { data } : { text: examples[0] ?? description };
}

/** By the name of each client. Each reads its token from TRUNKLINE_TOKEN. */
export function snippets(skill, gateway) {
  const call = { name: skill.name, part: partFor(skill), gateway };
  return { CLI: cli(call), curl: curl(call), Python: python(call), JavaScript: javascript(call) };
}

/** The others read answers from the terminal. With curl, each is a request of its own. */
export function curlAnswer(gateway) {
  return post(gateway, `"taskId":"'"$TASK_ID"'","role":"ROLE_USER","parts":[{"text":"yes"}]`);
}

function cli({ name, part: { text, data }, gateway }) {
  const request = data ? `--input ${shell(quoted(data))}` : `-- ${shell(text)}`;
  return `trunkline ask --gateway ${shell(gateway)} --to ${shell(name)} ${request}`;
}

function curl({ name, part, gateway }) {
  const message = quoted({ role: "ROLE_USER", parts: [part], metadata: { skillId: name } });
  return post(gateway, inQuotes(message.slice(1, -1)));
}

/** `fields` are the message's, but for its id, and go between the shell's single quotes. */
function post(gateway, fields) {
  return `curl ${shell(`${gateway}/message:send`)} \\
  -H "Authorization: Bearer $TRUNKLINE_TOKEN" -H "A2A-Version: 1.0" \\
  --json '{"message":{"messageId":"'"$(date +%s)-$RANDOM"'",${fields}}}'`;
}

function inPython(value) {
  if (Array.isArray(value)) return `[${value.map(inPython).join(", ")}]`;
  if (value?.constructor !== Object)
    return { true: "True", false: "False", null: "None" }[quoted(value)] ?? quoted(value);
  const pairs = Object.entries(value).map(([key, each]) => `${quoted(key)}: ${inPython(each)}`);
  return `{${pairs.join(", ")}}`;
}

function python({ name, part, gateway }) {
  return `import asyncio, os, sys, uuid

import httpx
from a2a.client import ClientConfig, create_client
from a2a.types import SendMessageRequest, TaskState
from google.protobuf.json_format import MessageToJson, ParseDict

async def send(client, part, **more):
    message = {"messageId": str(uuid.uuid4()), "role": "ROLE_USER", "parts": [part], **more}
    async for event in client.send_message(ParseDict({"message": message}, SendMessageRequest())):
        print(MessageToJson(event.task))
    return event.task

async def main():
    headers = {"Authorization": f"Bearer {os.environ['TRUNKLINE_TOKEN']}"}
    async with httpx.AsyncClient(headers=headers, timeout=60) as http:
        config = ClientConfig(httpx_client=http, streaming=False)
        client = await create_client(${quoted(gateway)}, config)
        part = ${inPython(part)}
        task = await send(client, part, metadata={"skillId": ${quoted(name)}})
        while task.status.state == TaskState.TASK_STATE_INPUT_REQUIRED:
            print(task.status.message.parts[0].text, end="\\n> ", flush=True)
            if not (answer := sys.stdin.readline().strip()):
                break
            task = await send(client, {"text": answer}, taskId=task.id)

asyncio.run(main())`;
}

function javascript({ name, part, gateway }) {
  return `async function send(part, more) {
  const message = { messageId: crypto.randomUUID(), role: "ROLE_USER", parts: [part], ...more };
  const response = await fetch(${quoted(`${gateway}/message:send`)}, {
    method: "POST",
    headers: {
      Authorization: \`Bearer \${process.env.TRUNKLINE_TOKEN}\`,
      "A2A-Version": "1.0",
      "Content-Type": "application/json",
    },
    body: JSON.stringify({ message }),
  });
  if (!response.ok) throw new Error(await response.text());
  const { task } = await response.json();
  console.log(JSON.stringify(task, null, 2));
  return task;
}

async function main() {
  const { createInterface } = await import("node:readline");
  const terminal = createInterface({ input: process.stdin });
  const answers = terminal[Symbol.asyncIterator]();
  const part = ${quoted(part)};
  let task = await send(part, { metadata: { skillId: ${quoted(name)} } });
  while (task.status.state === "TASK_STATE_INPUT_REQUIRED") {
    process.stdout.write(\`\${task.status.message.parts[0].text}\\n> \`);
    const { value: text } = await answers.next();
    if (!text) break;
    task = await send({ text }, { taskId: task.id });
  }
  terminal.close();
}

main();`;
}
