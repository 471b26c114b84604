// Code that calls a skill. A card's words go into it only as quoted strings.

const shell = (text) => (/^[\w.:/-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`);
const quoted = JSON.stringify; // for a string, this is valid Python too

/** By the name of each client. Each reads its token from TRUNKLINE_TOKEN. */
export function snippets({ name, examples, description }, gateway) {
  const text = examples[0] ?? description;
  const message = { role: "ROLE_USER", parts: [{ text }], metadata: { skillId: name } };
  const rest = quoted(message).slice(1);
  return {
    CLI: `trunkline ask --gateway ${shell(gateway)} --to ${shell(name)} -- ${shell(text)}`,

    curl: `curl ${shell(`${gateway}/message:send`)} \\
  -H "Authorization: Bearer $TRUNKLINE_TOKEN" -H "A2A-Version: 1.0" \\
  --json '{"message":{"messageId":"'"$(date +%s)-$RANDOM"'",'${shell(`${rest}}`)}`,

    Python: `import asyncio, os, uuid

import httpx
from a2a.client import ClientConfig, create_client
from a2a.types import Message, Part, Role, SendMessageRequest

async def main():
    message = Message(
        message_id=str(uuid.uuid4()),
        role=Role.ROLE_USER,
        parts=[Part(text=${quoted(text)})],
        metadata={"skillId": ${quoted(name)}},
    )
    headers = {"Authorization": f"Bearer {os.environ['TRUNKLINE_TOKEN']}"}
    async with httpx.AsyncClient(headers=headers, timeout=60) as http:
        client = await create_client(${quoted(gateway)}, ClientConfig(httpx_client=http))
        async for event in client.send_message(SendMessageRequest(message=message)):
            print(event)

asyncio.run(main())`,

    JavaScript: `const response = await fetch(${quoted(`${gateway}/message:send`)}, {
  method: "POST",
  headers: {
    Authorization: \`Bearer \${process.env.TRUNKLINE_TOKEN}\`,
    "A2A-Version": "1.0",
    "Content-Type": "application/json",
  },
  body: JSON.stringify({
    message: {
      messageId: crypto.randomUUID(),
      role: "ROLE_USER",
      parts: [{ text: ${quoted(text)} }],
      metadata: { skillId: ${quoted(name)} },
    },
  }),
});
console.log(JSON.stringify(await response.json(), null, 2));`,
  };
}
