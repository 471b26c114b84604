// Usage: node provider.mjs PORT JWKS. Anyone can sign in, and "morgan" is in the group of leads.
// So is the client "nightly", which gets a token for itself with its secret.
// The client "web" needs its secret, and is given an opaque access token.
import Provider from "oidc-provider";

const [port, jwks] = process.argv.slice(2);
const groups = (name) => (["morgan", "nightly"].includes(name) ? ["team-leads", "operator"] : []);

new Provider(`http://127.0.0.1:${port}`, {
  jwks: JSON.parse(jwks),
  cookies: { keys: ["for tests"] },
  clients: [
    {
      client_id: "cli",
      application_type: "native",
      token_endpoint_auth_method: "none",
      grant_types: ["authorization_code", "refresh_token"],
      redirect_uris: ["http://127.0.0.1/callback", "http://127.0.0.1/console/callback"],
    },
    {
      client_id: "web",
      client_secret: "s3cret +%:~of-web",
      application_type: "native",
      grant_types: ["authorization_code", "refresh_token", "client_credentials"],
      redirect_uris: ["http://127.0.0.1/console/callback"],
    },
    {
      client_id: "nightly",
      client_secret: "for tests",
      grant_types: ["client_credentials"],
      response_types: [],
      redirect_uris: [],
    },
  ],
  ttl: { IdToken: 25 },
  issueRefreshToken: () => true,
  extraTokenClaims: (_, token) => ({ realm: { groups: groups(token.accountId ?? token.clientId) } }),
  features: {
    clientCredentials: { enabled: true },
    resourceIndicators: {
      defaultResource: (_, client) => (client.clientId === "web" ? undefined : "urn:trunkline"),
      useGrantedResource: () => true,
      getResourceServerInfo: (_, resource) => ({
        scope: "fleet",
        audience: resource === "urn:trunkline" ? "trunkline" : resource,
        accessTokenFormat: "jwt",
        accessTokenTTL: 25,
      }),
    },
  },
}).listen(Number(port), "127.0.0.1", () => console.log("listening"));
