/** Accepting only the gateway's hop tokens for this agent. */

import type { User } from "@a2a-js/sdk/server";
import type { UserBuilder } from "@a2a-js/sdk/server/express";
import type { RequestHandler } from "express";
import { createRemoteJWKSet, jwtVerify } from "jose";

/** Whom a call is for, and the one skill that the gateway authorized. */
export class Caller implements User {
  readonly isAuthenticated = true;

  constructor(
    readonly userName: string,
    readonly skill: string,
  ) {}
}

export function requireHopToken(gateway: string): RequestHandler {
  // A new key is refused until the next fetch may be made, so the cooldown is short.
  const keys = createRemoteJWKSet(new URL(`${gateway}/.well-known/jwks.json`), {
    cooldownDuration: 1000,
  });
  return async (request, response, next) => {
    const token = request.get("Authorization")?.replace(/^Bearer /, "") ?? "";
    try {
      const { payload } = await jwtVerify<{ sub: string; skill: string }>(token, keys, {
        algorithms: ["EdDSA"],
        issuer: "trunkline",
        audience: "policy",
        requiredClaims: ["sub", "exp", "skill"],
      });
      response.locals.caller = new Caller(payload.sub, payload.skill);
    } catch {
      const refusal = { error: "unauthenticated", message: "this needs a hop token for policy" };
      response.status(401).set("WWW-Authenticate", "Bearer").json(refusal);
      return;
    }
    next();
  };
}

export const verifiedCaller: UserBuilder = async (request) => request.res?.locals.caller;
