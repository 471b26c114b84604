// Usage: node for_tools.mjs ISSUER CALLBACK. The provider behind a tool server: it registers clients,
// rotates refresh tokens, and revokes the whole grant if one is used twice. Anyone can sign in.
// POST /test changes `controls`, and gives every request that its token endpoint has had.
import { generateKeyPairSync } from "node:crypto";
import { json } from "node:stream/consumers";
import { setTimeout as pause } from "node:timers/promises";
import Provider from "oidc-provider";

const [issuer, callback] = process.argv.slice(2);
const key = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ format: "jwk" });
const controls = { seconds: 3600, down: false, hold: "" };
const seen = { grants: [], clients: [], held: 0 };

const provider = new Provider(issuer, {
  jwks: { keys: [key] },
  cookies: { keys: ["for tests"], names: { session: "_tools" } },
  scopes: ["offline_access", "notes", "admin"],
  clockTolerance: 0,
  clientDefaults: { id_token_signed_response_alg: "ES256" },
  clients: [
    { client_id: "server", client_secret: "its own", grant_types: [], response_types: [] },
    {
      client_id: "gateway",
      client_secret: "s3cret +%:~of-gateway",
      application_type: "native",
      grant_types: ["authorization_code", "refresh_token"],
      redirect_uris: [`http://127.0.0.1/console/connected/${callback}`],
    },
  ],
  rotateRefreshToken: true,
  ttl: { AccessToken: () => controls.seconds },
  features: {
    registration: { enabled: true },
    revocation: { enabled: true },
    introspection: { enabled: true },
    resourceIndicators: { getResourceServerInfo: (_, audience) => ({ scope: "notes admin", audience }) },
  },
});

async function held(when) {
  seen.held += controls.hold === when;
  while (controls.hold === when) await pause(20);
}

provider.on("registration_create.success", (_, client) => seen.clients.push(client.clientId));
provider.use(async (context, next) => {
  if (context.path === "/test") {
    const { forget, ...changes } = await json(context.req);
    Object.assign(controls, changes);
    if (forget) Object.assign(seen, { grants: [], clients: [], held: 0 });
    context.body = seen;
  } else if (context.path !== "/token") {
    await next();
    // Its own pages would fetch a font from elsewhere.
    if (typeof context.body === "string") context.body = context.body.replace(/@import .*/, "");
  } else if (controls.down) {
    context.status = 503;
  } else {
    await held("before");
    if (context.req.socket.destroyed) return;
    await next();
    const user = context.oidc.entities.Account?.accountId;
    seen.grants.push({ user, sent: context.oidc.params, answer: context.body });
    await held("after");
  }
});
provider.listen(Number(new URL(issuer).port), "127.0.0.1", () => console.log("listening"));
