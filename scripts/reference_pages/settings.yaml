# What each variable means. A test fails if the source names one that is not here.
Every server:
  TRUNKLINE_DATA:
    default: .trunkline/NAME
    is: >-
      The folder for its state, which one process can use at a time. Commands that are given no
      `--data` look for a gateway's keys here.
  TRUNKLINE_DATABASE:
    file: true
    is: A `postgresql://` URL. Without one, it keeps SQLite files in its folder. See docs/how-to/use-postgresql.md.
  TRUNKLINE_SEALING_KEY:
    file: true
    is: >-
      The key that encrypts stored credentials or, while you rotate it, `NEW,OLD`. On PostgreSQL the
      gateway needs it, and so does a service that sends push notifications. On SQLite a key is
      made in the folder. See docs/how-to/manage-the-sealing-key.md.
  TRUNKLINE_LEASE_SECONDS:
    default: 10
    is: How long a replica may be silent before the others take over its tasks. From 1 to 3600.
  TRUNKLINE_DRAIN_SECONDS:
    default: 20
    is: How long running work has to finish after a signal to stop. At most 3600.
  TRUNKLINE_TRUSTED_PROXIES:
    default: 127.0.0.1 ::1
    is: >-
      The addresses and networks, such as `10.0.0.0/8`, whose `X-Forwarded-Proto` header is believed.
      `none` believes nobody.
  TRUNKLINE_LOG:
    default: warning
    is: The least that is logged. It is `debug`, `info`, `warning` or `error`.
  TRUNKLINE_LOG_FORMAT:
    default: text
    is: "`text`, or `json` for one JSON object a line."
The gateway:
  TRUNKLINE_<AGENT>_URL:
    is: Where an agent that has `run:` in the fleet file is. Separate several instances with commas.
  TRUNKLINE_<AGENT>_SECRET:
    file: true
    is: That agent's secret, if its entry has none.
  TRUNKLINE_COMMANDS:
    default: children
    is: >-
      Where the commands under `mcp:` run. With `children` the gateway starts them. With `bridged` it
      never does, and calls a `trunkline bridge` for each.
  TRUNKLINE_<AGENT>_BRIDGE:
    file: true
    is: The URL of the bridge that runs this entry's command.
  TRUNKLINE_<AGENT>_BRIDGE_KEY:
    file: true
    is: That bridge's key.
An agent:
  TRUNKLINE_GATEWAY:
    is: The gateway's URL. A kit service, the guard and `trunkline_caller` all read it, and the next two.
  TRUNKLINE_NAME:
    is: The agent's name in the fleet file. For a kit service, the default is the name in its code.
  TRUNKLINE_SECRET:
    file: true
    is: The agent's secret, with which it calls the gateway. `trunkline_caller` reads no file.
  TRUNKLINE_TOOLS:
    default: in-process
    is: Where a kit service's own tools run. It is `in-process`, `stdio`, or the URL of `trunkline tools`.
  TRUNKLINE_MODELS:
    file: true
    is: >-
      A kit service's own language models, as YAML or JSON. It has the form of an entry's
      [`models`](fleet-file.md#agentsnamemodelsname).
  TRUNKLINE_GRPC:
    is: A `HOST:PORT` on which a kit service also serves A2A over gRPC.
  TRUNKLINE_PUSH_URLS:
    is: The URL patterns to which a kit service may send push notifications, with commas or spaces.
  TRUNKLINE_STEPS:
    default: flows
    is: >-
      Which skills of a kit service report their steps to the gateway. `flows` is those that use a flow
      or a model. `all` is every skill, which costs a request for each task.
TLS:
  TRUNKLINE_TLS_CERT:
    is: The path of a certificate. The process serves HTTPS with it, and presents it when it calls.
  TRUNKLINE_TLS_KEY:
    is: The path of that certificate's private key.
  TRUNKLINE_TLS_CA:
    is: The path of one more authority to trust when calling.
  TRUNKLINE_TLS_CLIENT_CA:
    is: For mutual TLS, the path of the authority from which whoever connects needs a certificate.
Commands:
  TRUNKLINE_TOKEN:
    is: The caller's bearer token, or a service account's `NAME:SECRET`. It is the same as `--token`.
  TRUNKLINE_URL_TOKEN:
    is: For `eval` and `compare`, the bearer token of an agent that is called at its own URL.
  TRUNKLINE_BRIDGE_KEY:
    file: true
    is: For `bridge`, the key that the gateway must present.
  TRUNKLINE_ENV_<NAME>:
    is: For `bridge`, a variable for its command, which gets it as `<NAME>`.
  TRUNKLINE_WORD_<NAME>:
    internal: true
    is: >-
      For `bridge`, one word of its command, by number. `trunkline deploy` writes one for each word
      that has a variable in it.
Set by Trunkline for the processes that it starts:
  TRUNKLINE_EVAL_URL:
    is: For a suite's `reset` command, the address of what is being evaluated.
  TRUNKLINE_LOCAL:
    internal: true
    is: Tells a process that it is part of a fleet that `trunkline up` runs.
  TRUNKLINE_LIFELINE:
    internal: true
    is: Tells a process to stop when its standard input closes, as it does if `up` dies.
  TRUNKLINE_STARTED_FILE:
    internal: true
    is: Tells the gateway where `up` lists the agents that it has started.
  TRUNKLINE_BRIDGE:
    internal: true
    is: Tells the gateway's own end of a bridge where the other end is.
Standard variables:
  HTTP_PROXY:
    is: The proxy for calls to `http://` addresses. Loopback is never proxied.
  HTTPS_PROXY:
    is: The proxy for calls to `https://` addresses.
  NO_PROXY:
    is: The domains, addresses and CIDR ranges to call directly. See docs/how-to/use-outgoing-proxy.md.
  OTEL_EXPORTER_OTLP_ENDPOINT:
    is: Where traces are sent, by OTLP over HTTP. Without it, none are. See docs/how-to/monitor-a-fleet.md.
  OTEL_SERVICE_NAME:
    is: The process's name in traces. The default is its agent's name, or `gateway`.
  OTEL_SDK_DISABLED:
    is: With `true`, no traces are sent.
  OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT:
    is: With `true`, traces have the content of prompts and replies.
  XDG_CONFIG_HOME:
    default: ~/.config
    is: The folder under which `trunkline login` keeps your sign-in.
