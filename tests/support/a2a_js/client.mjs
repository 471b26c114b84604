// node client.mjs URL TOKEN OTHER_TOKEN HOOK: a conversation over each interface on the card, as JSON.
import { randomUUID } from "node:crypto";
import * as a2a from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from "@a2a-js/sdk/client";
import { GrpcTransportFactory } from "@a2a-js/sdk/client/grpc";

const [url, token, otherToken, hook] = process.argv.slice(2);
const bearing = (token) => ({ serviceParameters: { Authorization: `Bearer ${token}` } });
const [alice, bob] = [token, otherToken].map(bearing);
const transports = [JsonRpcTransportFactory, RestTransportFactory, GrpcTransportFactory].map(
  (Factory) => new Factory({ legacyCompat: { enabled: true } }),
);
const factory = new ClientFactory({ transports });

const saying = (text, ids = {}, ...files) =>
  a2a.SendMessageRequest.fromJSON({
    message: { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text }, ...files], ...ids },
  });
const state = (task) => a2a.Task.toJSON(task).status.state;
const firstParts = (task) => a2a.Task.toJSON(task).artifacts[0].parts;
const refused = (attempt, cause) => attempt.then(() => false, (error) => cause.test(error.message) || error.message);

async function payloads(events) {
  const all = [];
  for await (const event of events) all.push(event.payload);
  return all;
}

async function talk(client) {
  const asked = await client.sendMessage(saying("ask"), alice);
  const events = await payloads(client.sendMessageStream(saying("the blue one", { taskId: asked.id }), alice));
  const done = await client.getTask({ id: asked.id }, alice);
  const unwanted = await client.sendMessage(saying("ask"), alice);
  const cancelled = await client.cancelTask({ id: unwanted.id }, alice);
  return {
    states: [asked, done, cancelled].map(state),
    streamed: events.some((event) => event.$case === "artifactUpdate"),
    answer: firstParts(done)[0].text,
    cancelsOnce: await refused(client.cancelTask({ id: unwanted.id }, alice), /cancel/i),
  };
}

async function stream(client) {
  const { id } = await client.sendMessage(saying("ask"), alice);
  const following = client.resubscribeTask({ id }, alice);
  await following.next();
  const done = await client.sendMessage(saying("chunks", { taskId: id }), alice);
  let followed = [];
  for (const { value } of await payloads(following)) {
    if (value.artifact?.name !== "story") continue;
    followed = [...(value.append ? followed : []), ...value.artifact.parts.map((part) => part.content.value)];
  }
  return {
    followed,
    story: firstParts(done).map((part) => part.text),
  };
}

async function sendAFile(client) {
  const file = { raw: Buffer.from([0, 128, 255]).toString("base64"), mediaType: "image/png" };
  const [back] = firstParts(await client.sendMessage(saying("file", {}, file), alice));
  return { file: [...Buffer.from(back.raw, "base64")] };
}

async function keepOut(client) {
  const { id } = await client.sendMessage(saying("ask"), alice);
  const attempts = [
    client.getTask({ id }, bob),
    client.cancelTask({ id }, bob),
    client.sendMessage(saying("yes", { taskId: id }), bob),
  ];
  return { keptOut: await Promise.all(attempts.map((each) => refused(each, /not found/))) };
}

async function push(client) {
  const { id: taskId } = await client.sendMessage(saying("ask"), alice);
  const config = a2a.TaskPushNotificationConfig.fromJSON({ taskId, id: "mine", url: hook });
  const all = a2a.ListTaskPushNotificationConfigsRequest.fromJSON({ taskId });
  const count = async () => (await client.listTaskPushNotificationConfig(all, alice)).configs.length;
  await client.createTaskPushNotificationConfig(config, alice);
  const kept = await client.getTaskPushNotificationConfig({ taskId, id: "mine" }, alice);
  const before = await count();
  await client.deleteTaskPushNotificationConfig({ taskId, id: "mine" }, alice);
  return { push: [kept.url, before, await count()] };
}

async function page(client) {
  const contextId = randomUUID();
  for (const text of ["one", "two", "three"]) await client.sendMessage(saying(text, { contextId }), alice);
  const list = (pageToken) => client.listTasks(a2a.ListTasksRequest.fromJSON({ contextId, pageSize: 2, pageToken }), alice);
  const first = await list();
  return { pages: [first, await list(first.nextPageToken)].map((each) => each.tasks.length) };
}

async function converse(client, version) {
  const seen = {};
  for (const step of [talk, stream, sendAFile, keepOut, push, ...(version === "1.0" ? [page] : [])]) {
    Object.assign(seen, await step(client).catch((error) => ({ [step.name]: String(error) })));
  }
  return seen;
}

const seen = { "from its URL": await converse(await factory.createFromUrl(`${url}/`), "1.0") };
const card = a2a.AgentCard.fromJSON(await (await fetch(`${url}/.well-known/agent-card.json`)).json());
for (const only of card.supportedInterfaces) {
  const client = await factory.createFromAgentCard({ ...card, supportedInterfaces: [only] });
  seen[`${only.protocolBinding} ${only.protocolVersion}`] = await converse(client, only.protocolVersion);
}
process.stdout.write(JSON.stringify(seen), () => process.exit());
