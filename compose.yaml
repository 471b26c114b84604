# The retail fleet, a container and a volume for each service. Run scripts/secrets first.
name: trunkline

x-service: &service
  build: .
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/readyz", timeout=3)
    interval: 5s
    start_period: 60s

x-agent: &agent
  <<: *service
  depends_on:
    gateway: {condition: service_healthy}

services:
  gateway:
    <<: *service
    command: gateway retail --host 0.0.0.0 --port 8000
    ports: ["127.0.0.1:8000:8000"]
    environment:
      TRUNKLINE_DATA: /data/gateway
      TRUNKLINE_ORDERS_URL: http://orders:8000
      TRUNKLINE_ORDERS_SECRET: ${ORDERS_SECRET:-}
      TRUNKLINE_POLICY_URL: http://policy:8000
      TRUNKLINE_POLICY_SECRET: ${POLICY_SECRET:-}
      TRUNKLINE_BILLING_URL: http://billing:8000
      TRUNKLINE_BILLING_SECRET: ${BILLING_SECRET:-}
      TRUNKLINE_SUPERVISOR_URL: http://supervisor:8000
      TRUNKLINE_SUPERVISOR_SECRET: ${SUPERVISOR_SECRET:-}
    volumes: ["gateway:/data"]

  orders:
    <<: *agent
    command: serve trunkline_retail.orders.agent:agent --host 0.0.0.0 --port 8000
    environment:
      TRUNKLINE_GATEWAY: http://gateway:8000
      TRUNKLINE_NAME: orders
      TRUNKLINE_SECRET: ${ORDERS_SECRET:-}
      TRUNKLINE_DATA: /data
    volumes: ["orders:/data"]

  policy:
    <<: *agent
    command: serve trunkline_retail.policy.agent:agent --host 0.0.0.0 --port 8000
    environment:
      TRUNKLINE_GATEWAY: http://gateway:8000
      TRUNKLINE_NAME: policy
      TRUNKLINE_SECRET: ${POLICY_SECRET:-}
      TRUNKLINE_DATA: /data
    volumes: ["policy:/data"]

  billing:
    <<: *agent
    command: serve trunkline_retail.billing.agent:agent --host 0.0.0.0 --port 8000
    environment:
      TRUNKLINE_GATEWAY: http://gateway:8000
      TRUNKLINE_NAME: billing
      TRUNKLINE_SECRET: ${BILLING_SECRET:-}
      TRUNKLINE_DATA: /data
    volumes: ["billing:/data"]

  supervisor:
    <<: *agent
    command: serve trunkline_retail.supervisor.agent:agent --host 0.0.0.0 --port 8000
    environment:
      TRUNKLINE_GATEWAY: http://gateway:8000
      TRUNKLINE_NAME: supervisor
      TRUNKLINE_SECRET: ${SUPERVISOR_SECRET:-}
      TRUNKLINE_DATA: /data
    volumes: ["supervisor:/data"]

volumes:
  gateway:
  orders:
  policy:
  billing:
  supervisor:
