# The retail fleet as replicas on PostgreSQL, behind nginx. Run scripts/secrets first.
name: trunkline

x-service: &service
  build: .
  deploy:
    replicas: ${REPLICAS:-2}
  restart: unless-stopped
  stop_grace_period: 30s
  init: true
  read_only: true
  tmpfs: [/tmp, "/data:uid=10001,mode=700"]
  cap_drop: [ALL]
  depends_on:
    postgres: {condition: service_healthy}
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/readyz", timeout=3)
    interval: 5s
    start_period: 60s

services:
  nginx:
    image: nginx:1.28-alpine
    restart: unless-stopped
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["./deploy/nginx.conf:/etc/nginx/nginx.conf:ro"]

  postgres:
    image: postgres:17
    command: postgres -c max_connections=300
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_SECRET:-}
      GATEWAY_DATABASE_SECRET: ${GATEWAY_DATABASE_SECRET:-}
      ORDERS_DATABASE_SECRET: ${ORDERS_DATABASE_SECRET:-}
      POLICY_DATABASE_SECRET: ${POLICY_DATABASE_SECRET:-}
      BILLING_DATABASE_SECRET: ${BILLING_DATABASE_SECRET:-}
      SUPERVISOR_DATABASE_SECRET: ${SUPERVISOR_DATABASE_SECRET:-}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./deploy/databases.sh:/docker-entrypoint-initdb.d/databases.sh:ro
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 2s
      start_period: 60s

  gateway:
    <<: *service
    command: gateway retail --host 0.0.0.0 --port 8000
    environment:
      TRUNKLINE_DATA: /data/gateway
      TRUNKLINE_DATABASE: postgresql://gateway:${GATEWAY_DATABASE_SECRET:-}@postgres:5432/gateway
      TRUNKLINE_ORDERS_URL: http://orders:8000
      TRUNKLINE_ORDERS_SECRET: ${ORDERS_SECRET:-}
      TRUNKLINE_POLICY_URL: http://policy:8000
      TRUNKLINE_POLICY_SECRET: ${POLICY_SECRET:-}
      TRUNKLINE_BILLING_URL: http://billing:8000
      TRUNKLINE_BILLING_SECRET: ${BILLING_SECRET:-}
      TRUNKLINE_SUPERVISOR_URL: http://supervisor:8000
      TRUNKLINE_SUPERVISOR_SECRET: ${SUPERVISOR_SECRET:-}

  orders:
    <<: *service
    command: serve trunkline_retail.orders.agent:agent --host 0.0.0.0 --port 8000
    environment:
      TRUNKLINE_GATEWAY: http://nginx:8000
      TRUNKLINE_NAME: orders
      TRUNKLINE_SECRET: ${ORDERS_SECRET:-}
      TRUNKLINE_DATA: /data
      TRUNKLINE_DATABASE: postgresql://orders:${ORDERS_DATABASE_SECRET:-}@postgres:5432/orders

  policy:
    <<: *service
    command: serve trunkline_retail.policy.agent:agent --host 0.0.0.0 --port 8000
    environment:
      TRUNKLINE_GATEWAY: http://nginx:8000
      TRUNKLINE_NAME: policy
      TRUNKLINE_SECRET: ${POLICY_SECRET:-}
      TRUNKLINE_DATA: /data
      TRUNKLINE_DATABASE: postgresql://policy:${POLICY_DATABASE_SECRET:-}@postgres:5432/policy

  billing:
    <<: *service
    command: serve trunkline_retail.billing.agent:agent --host 0.0.0.0 --port 8000
    environment:
      TRUNKLINE_GATEWAY: http://nginx:8000
      TRUNKLINE_NAME: billing
      TRUNKLINE_SECRET: ${BILLING_SECRET:-}
      TRUNKLINE_DATA: /data
      TRUNKLINE_DATABASE: postgresql://billing:${BILLING_DATABASE_SECRET:-}@postgres:5432/billing

  supervisor:
    <<: *service
    command: serve trunkline_retail.supervisor.agent:agent --host 0.0.0.0 --port 8000
    environment:
      TRUNKLINE_GATEWAY: http://nginx:8000
      TRUNKLINE_NAME: supervisor
      TRUNKLINE_SECRET: ${SUPERVISOR_SECRET:-}
      TRUNKLINE_DATA: /data
      TRUNKLINE_DATABASE: postgresql://supervisor:${SUPERVISOR_DATABASE_SECRET:-}@postgres:5432/supervisor

volumes:
  postgres:
