// TOKEN=... node sign_in.mjs URL PROTOCOL TOOL FILE
// Calls a tool, writes the link that it is asked to open to FILE, and prints the result as JSON.
import { writeFileSync } from "node:fs";
import { connect } from "./connect.mjs";

const [url, protocol, name, file] = process.argv.slice(2);
const open = (params) => {
  writeFileSync(file, params.url);
  return { action: "accept" };
};
const client = await connect(url, protocol, open, { url: {} });
console.log(JSON.stringify(await client.callTool({ name, arguments: {} })));
await client.close();
