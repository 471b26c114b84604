# The gateway's routes outside /api. A test fails if it serves one that no path here matches.
- paths: [/, "/message:*", "/tasks*", /extendedAgentCard]
  is: A2A for the whole fleet, as JSON-RPC at `/` or as HTTP+JSON. The gateway chooses the agent. See docs/reference/a2a.md.
  who: anyone with a token; policy decides each call
- paths: ["/v1/message:*", "/v1/tasks*", /v1/card]
  is: The same, in A2A 0.3's form of HTTP+JSON.
  who: the same
- paths: ["/agents/{agent}", "/agents/{agent}/*"]
  is: All of those, for one agent.
  who: the same
- paths: [/.well-known/agent-card.json, "/agents/{agent}/.well-known/agent-card.json"]
  is: The fleet's card and an agent's, with the skills of `discovery.public_role`.
  who: anyone
- paths: [/mcp, /mcp/]
  is: An MCP server whose tools are the skills that the caller may use. See docs/reference/mcp.md.
  who: anyone with a token, or an agent with `NAME:SECRET`
- paths: [/mcp/memory, /mcp/memory/]
  is: An MCP server for shared memory.
  who: as each namespace allows
- paths: [/v1/chat/completions, "/v1/models*"]
  is: >-
    The fleet in OpenAI's chat format, for people's chat clients. The model `trunkline` lets the gateway
    choose the agent, and an agent's name is that agent. See docs/reference/chat.md.
  who: anyone with a token
- paths: [/models/v1/chat/completions, /models/v1/responses, /models/v1/embeddings, /models/v1/messages, /models/v1/models]
  is: The providers' models, metered, in OpenAI's and Anthropic's formats. `model` is a name under `models`. See docs/reference/models.md.
  who: an agent that the model lists
- paths: [/oauth/token]
  is: OAuth's client credentials grant. It gives a 10-minute token for a name and its secret.
  who: an agent or a service account
- paths: [/oauth/login]
  is: Completes `trunkline login` with a provider that needs the client's secret.
  who: anyone
- paths: [/.well-known/jwks.json]
  is: The public keys with which agents verify the gateway's tokens.
  who: anyone
- paths: ["/.well-known/oauth-protected-resource*", /.well-known/oauth-authorization-server]
  is: Where a client gets a token, as RFC 9728 and RFC 8414 have it.
  who: anyone
- paths: ["/console*"]
  is: The console's page, its files and its sign-in.
  who: anyone; what it shows comes from the operations below
- paths: [/healthz, /readyz]
  is: Whether the gateway is alive; and whether it is ready, with a count of agents by health.
  who: anyone
- paths: [/metrics]
  is: Metrics for Prometheus.
  who: "`operator` or `manager`; anyone with `public_metrics`"
- paths: [/api/openapi.json]
  is: The operations below, as an OpenAPI document.
  who: anyone with a token
