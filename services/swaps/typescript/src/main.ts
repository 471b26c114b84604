/** Serves the agent on loopback, from `TRUNKLINE_GATEWAY` and `PORT`. */

import { AGENT_CARD_PATH, AgentCard } from "@a2a-js/sdk";
import { DefaultRequestHandler, InMemoryTaskStore } from "@a2a-js/sdk/server";
import { jsonRpcHandler } from "@a2a-js/sdk/server/express";
import express from "express";

import { card } from "./card.js";
import { executor } from "./executor.js";
import { requireHopToken, verifiedCaller } from "./tokens.js";

const gateway = process.env.TRUNKLINE_GATEWAY;
if (!gateway) {
  console.error("set TRUNKLINE_GATEWAY to its URL");
  process.exit(1);
}
const port = Number(process.env.PORT ?? 8001);

const ours = card(`http://127.0.0.1:${port}/`);
const requestHandler = new DefaultRequestHandler(ours, new InMemoryTaskStore(), executor);

express()
  .get(`/${AGENT_CARD_PATH}`, (_, response) => response.json(AgentCard.toJSON(ours)))
  .use(requireHopToken(gateway.replace(/\/$/, "")))
  .use(jsonRpcHandler({ requestHandler, userBuilder: verifiedCaller }))
  .listen(port, "127.0.0.1");
