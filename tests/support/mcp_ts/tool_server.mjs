// TOKEN=... node tool_server.mjs URL PROTOCOL SUBJECT
// Uses the tools of the tests' mail server, and prints what it saw as JSON.
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "./connect.mjs";

const [url, protocol, subject] = process.argv.slice(2);
const client = await connect(url, protocol, ({ requestedSchema }) => ({
  action: "accept",
  content: requestedSchema.properties.approve ? { approve: true } : { name: "old", keep_days: 30 },
}));
const call = (name, input, options) => client.callTool({ name, arguments: input }, options);

await client.listTools();
const seen = {
  chart: await call("mail_chart", {}),
  failed: await call("mail_chart", { fail: true }),
  sent: await call("mail_send", { to: ["x@else.test"], subject }),
  archived: await call("mail_archive", {}),
};
const stop = new AbortController();
const onprogress = (progress) => {
  seen.progress = progress;
  stop.abort("no longer wanted");
};
await call("mail_sync", { subject }, { signal: stop.signal, onprogress }).catch(() => {});
await sleep(500); // for the cancel to leave
console.log(JSON.stringify(seen));
await client.close();
