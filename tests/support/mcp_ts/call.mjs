// TOKEN=... node call.mjs URL PROTOCOL TOOL ARGUMENTS
// Lists the tools, calls one, approves what it is asked to, and prints what it saw as JSON.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const [url, protocol, name, input] = process.argv.slice(2);
const client = new Client(
  { name: "test", version: "1" },
  {
    capabilities: { elicitation: { form: {} } },
    versionNegotiation: { mode: protocol < "2026" ? "legacy" : { pin: protocol } },
  },
);
const shown = [];
client.setRequestHandler("elicitation/create", async ({ params }) => {
  shown.push(params.message);
  return { action: "accept", content: { approve: true } };
});

const headers = { Authorization: `Bearer ${process.env.TOKEN}` };
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));
const tools = (await client.listTools()).tools.map((tool) => tool.name);
const result = await client.callTool({ name, arguments: JSON.parse(input) });
console.log(JSON.stringify({ protocol: client.getNegotiatedProtocolVersion(), tools, shown, result }));
await client.close();
