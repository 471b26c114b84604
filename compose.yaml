# Written by: trunkline deploy compose deploy/trunkline.yaml --replicas 2 --dockerfile Dockerfile --name trunkline
# Checksum, by which it notices a hand edit: b20c753501dde6d7
# Run deploy/secrets.sh first. Keep your changes in compose.override.yaml.
name: trunkline
services:
  nginx:
    image: "nginx:1.28-alpine"
    restart: unless-stopped
    ports: ["127.0.0.1:8000:8000"]
    volumes:
      - type: bind
        source: "./deploy/nginx.conf"
        target: /etc/nginx/nginx.conf
        read_only: true
  postgres:
    image: "postgres:17"
    command: [postgres, "-c", max_connections=300]
    restart: unless-stopped
    environment: {POSTGRES_PASSWORD: "${POSTGRES_SECRET:-}"}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, "127.0.0.1"]
      interval: "2s"
      start_period: "60s"
  databases:
    image: "postgres:17"
    entrypoint: [sh, /databases.sh]
    environment:
      PGHOST: postgres
      PGPASSWORD: "${POSTGRES_SECRET:-}"
      GATEWAY_DATABASE_SECRET: "${GATEWAY_DATABASE_SECRET:-}"
      ORDERS_DATABASE_SECRET: "${ORDERS_DATABASE_SECRET:-}"
      POLICY_DATABASE_SECRET: "${POLICY_DATABASE_SECRET:-}"
      BILLING_DATABASE_SECRET: "${BILLING_DATABASE_SECRET:-}"
      SUPERVISOR_DATABASE_SECRET: "${SUPERVISOR_DATABASE_SECRET:-}"
    volumes:
      - type: bind
        source: "./deploy/databases.sh"
        target: /databases.sh
        read_only: true
    depends_on:
      postgres: {condition: service_healthy}
  gateway:
    build: {context: ".", dockerfile: "./Dockerfile"}
    command: [gateway, /fleet/trunkline.yaml, --host, "0.0.0.0", --port, "8000"]
    environment:
      TRUNKLINE_DATA: /data/gateway
      TRUNKLINE_DATABASE: "postgresql://gateway:${GATEWAY_DATABASE_SECRET:-}@postgres:5432/gateway"
      TRUNKLINE_SEALING_KEY: "${GATEWAY_SEALING_KEY:-}"
      TRUNKLINE_TRUSTED_PROXIES: "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 fc00::/7 127.0.0.1 ::1"
      TRUNKLINE_COMMANDS: bridged
      TRUNKLINE_ORDERS_URL: "http://orders:8000"
      TRUNKLINE_ORDERS_SECRET: "${ORDERS_SECRET:-}"
      TRUNKLINE_POLICY_URL: "http://policy:8000"
      TRUNKLINE_POLICY_SECRET: "${POLICY_SECRET:-}"
      TRUNKLINE_BILLING_URL: "http://billing:8000"
      TRUNKLINE_BILLING_SECRET: "${BILLING_SECRET:-}"
      TRUNKLINE_SUPERVISOR_URL: "http://supervisor:8000"
      TRUNKLINE_SUPERVISOR_SECRET: "${SUPERVISOR_SECRET:-}"
    deploy: {replicas: "${REPLICAS:-2}"}
    restart: unless-stopped
    stop_grace_period: "30s"
    init: true
    read_only: true
    cap_drop: [ALL]
    tmpfs: [/tmp, "/data:uid=10001,mode=700"]
    depends_on:
      databases: {condition: service_completed_successfully}
    healthcheck:
      test:
        - CMD
        - python
        - "-c"
        - "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz', timeout=3)"
      interval: "5s"
      start_period: "60s"
    volumes:
      - type: bind
        source: "./deploy/trunkline.yaml"
        target: /fleet/trunkline.yaml
        read_only: true
  orders:
    build: {context: ".", dockerfile: "./Dockerfile"}
    command: [serve, "trunkline_retail.orders.agent:agent", --host, "0.0.0.0", --port, "8000"]
    environment:
      TRUNKLINE_DATABASE: "postgresql://orders:${ORDERS_DATABASE_SECRET:-}@postgres:5432/orders"
      TRUNKLINE_GATEWAY: "http://nginx:8000"
      TRUNKLINE_NAME: orders
      TRUNKLINE_SECRET: "${ORDERS_SECRET:-}"
      TRUNKLINE_DATA: /data/service
    deploy: {replicas: "${REPLICAS:-2}"}
    restart: unless-stopped
    stop_grace_period: "30s"
    init: true
    read_only: true
    cap_drop: [ALL]
    tmpfs: [/tmp, "/data:uid=10001,mode=700"]
    depends_on:
      databases: {condition: service_completed_successfully}
    healthcheck:
      test:
        - CMD
        - python
        - "-c"
        - "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz', timeout=3)"
      interval: "5s"
      start_period: "60s"
  policy:
    build: {context: ".", dockerfile: "./Dockerfile"}
    command: [serve, "trunkline_retail.policy.agent:agent", --host, "0.0.0.0", --port, "8000"]
    environment:
      TRUNKLINE_DATABASE: "postgresql://policy:${POLICY_DATABASE_SECRET:-}@postgres:5432/policy"
      TRUNKLINE_GATEWAY: "http://nginx:8000"
      TRUNKLINE_NAME: policy
      TRUNKLINE_SECRET: "${POLICY_SECRET:-}"
      TRUNKLINE_DATA: /data/service
    deploy: {replicas: "${REPLICAS:-2}"}
    restart: unless-stopped
    stop_grace_period: "30s"
    init: true
    read_only: true
    cap_drop: [ALL]
    tmpfs: [/tmp, "/data:uid=10001,mode=700"]
    depends_on:
      databases: {condition: service_completed_successfully}
    healthcheck:
      test:
        - CMD
        - python
        - "-c"
        - "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz', timeout=3)"
      interval: "5s"
      start_period: "60s"
  billing:
    build: {context: ".", dockerfile: "./Dockerfile"}
    command: [serve, "trunkline_retail.billing.agent:agent", --host, "0.0.0.0", --port, "8000"]
    environment:
      TRUNKLINE_DATABASE: "postgresql://billing:${BILLING_DATABASE_SECRET:-}@postgres:5432/billing"
      TRUNKLINE_GATEWAY: "http://nginx:8000"
      TRUNKLINE_NAME: billing
      TRUNKLINE_SECRET: "${BILLING_SECRET:-}"
      TRUNKLINE_DATA: /data/service
    deploy: {replicas: "${REPLICAS:-2}"}
    restart: unless-stopped
    stop_grace_period: "30s"
    init: true
    read_only: true
    cap_drop: [ALL]
    tmpfs: [/tmp, "/data:uid=10001,mode=700"]
    depends_on:
      databases: {condition: service_completed_successfully}
    healthcheck:
      test:
        - CMD
        - python
        - "-c"
        - "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz', timeout=3)"
      interval: "5s"
      start_period: "60s"
  supervisor:
    build: {context: ".", dockerfile: "./Dockerfile"}
    command:
      - serve
      - "trunkline_retail.supervisor.agent:agent"
      - --host
      - "0.0.0.0"
      - --port
      - "8000"
    environment:
      TRUNKLINE_DATABASE: "postgresql://supervisor:${SUPERVISOR_DATABASE_SECRET:-}@postgres:5432/supervisor"
      TRUNKLINE_GATEWAY: "http://nginx:8000"
      TRUNKLINE_NAME: supervisor
      TRUNKLINE_SECRET: "${SUPERVISOR_SECRET:-}"
      TRUNKLINE_DATA: /data/service
    deploy: {replicas: "${REPLICAS:-2}"}
    restart: unless-stopped
    stop_grace_period: "30s"
    init: true
    read_only: true
    cap_drop: [ALL]
    tmpfs: [/tmp, "/data:uid=10001,mode=700"]
    depends_on:
      databases: {condition: service_completed_successfully}
    healthcheck:
      test:
        - CMD
        - python
        - "-c"
        - "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz', timeout=3)"
      interval: "5s"
      start_period: "60s"
volumes:
  postgres: {}
