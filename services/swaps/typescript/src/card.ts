/** A card with Trunkline's extension, so that the gateway authorizes each skill by itself. */

import { AgentCard } from "@a2a-js/sdk";
import { z } from "zod";

import { Check, Question } from "./facts.js";
import { Answer, Verdict } from "./results.js";
import { BOOK } from "./rulebook.js";

const MODES = ["text/plain", "application/json"];

export function card(url: string): AgentCard {
  const skills = { check: read(Check, Verdict), answer: read(Question, Answer) };
  return AgentCard.fromJSON({
    name: "policy",
    description: "The shop's rules, in TypeScript",
    version: "typescript",
    supportedInterfaces: [{ url, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
    capabilities: {
      streaming: true,
      extensions: [{ uri: "urn:trunkline:a2a:v1", params: { skills } }],
    },
    securitySchemes: { bearer: { httpAuthSecurityScheme: { scheme: "Bearer" } } },
    securityRequirements: [{ schemes: { bearer: {} } }],
    defaultInputModes: MODES,
    defaultOutputModes: MODES,
    skills: Object.entries(BOOK.skills).map(([id, wording]) => ({
      id,
      name: id,
      tags: ["read"],
      ...wording,
    })),
  });
}

function read(takes: z.ZodType, gives: z.ZodType): object {
  return {
    effect: "read",
    inputSchema: z.toJSONSchema(takes, { io: "input" }),
    outputSchema: z.toJSONSchema(gives),
  };
}
