// node client.mjs URL TOKEN: a conversation over each interface on the card, reported as JSON.
import { randomUUID } from "node:crypto";
import { AgentCard, SendMessageRequest, Task } from "@a2a-js/sdk";
import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from "@a2a-js/sdk/client";
import { GrpcTransportFactory } from "@a2a-js/sdk/client/grpc";

const [url, token] = process.argv.slice(2);
const options = { serviceParameters: { Authorization: `Bearer ${token}` } };
const transports = [JsonRpcTransportFactory, RestTransportFactory, GrpcTransportFactory].map(
  (Factory) => new Factory({ legacyCompat: { enabled: true } }),
);
const factory = new ClientFactory({ transports });

const saying = (text, taskId) =>
  SendMessageRequest.fromJSON({
    message: { messageId: randomUUID(), role: "ROLE_USER", taskId, parts: [{ text }] },
  });
const state = (task) => Task.toJSON(task).status.state;

async function converse(client) {
  const asked = await client.sendMessage(saying("ask"), options);
  const events = [];
  for await (const event of client.sendMessageStream(saying("the blue one", asked.id), options)) {
    events.push(event.payload.$case);
  }
  const done = await client.getTask({ id: asked.id }, options);
  const unwanted = await client.sendMessage(saying("ask"), options);
  const cancelled = await client.cancelTask({ id: unwanted.id }, options);
  return {
    states: [asked, done, cancelled].map(state),
    streamed: events.includes("artifactUpdate"),
    answer: Task.toJSON(done).artifacts[0].parts[0].text,
  };
}

const seen = { "from its URL": await converse(await factory.createFromUrl(`${url}/`)) };
const card = AgentCard.fromJSON(await (await fetch(`${url}/.well-known/agent-card.json`)).json());
for (const only of card.supportedInterfaces) {
  const client = await factory.createFromAgentCard({ ...card, supportedInterfaces: [only] });
  seen[`${only.protocolBinding} ${only.protocolVersion}`] = await converse(client);
}
process.stdout.write(JSON.stringify(seen), () => process.exit());
