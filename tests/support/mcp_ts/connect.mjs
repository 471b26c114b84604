// The stock client with its defaults, connected with the token in TOKEN.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

export async function connect(url, protocol, fillIn, elicitation = { form: {} }) {
  const client = new Client(
    { name: "test", version: "1" },
    {
      capabilities: { elicitation },
      versionNegotiation: { mode: protocol < "2026" ? "legacy" : { pin: protocol } },
    },
  );
  client.setRequestHandler("elicitation/create", ({ params }) => fillIn(params));
  const others = JSON.parse(process.env.HEADERS ?? "{}");
  const requestInit = { headers: { Authorization: `Bearer ${process.env.TOKEN}`, ...others } };
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
  return client;
}
