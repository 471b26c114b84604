resources: [../service]
namePrefix: gateway-
labels:
  - {pairs: {service: gateway}, includeSelectors: true}
patches:
  - target: {kind: Deployment}
    patch: |
      - op: replace
        path: /spec/template/spec/volumes/0/projected/sources
        value:
          - secret: {name: gateway}
          - secret: {name: orders, items: [{key: secret, path: orders}]}
          - secret: {name: policy, items: [{key: secret, path: policy}]}
          - secret: {name: billing, items: [{key: secret, path: billing}]}
          - secret: {name: supervisor, items: [{key: secret, path: supervisor}]}
      - op: replace
        path: /spec/template/spec/containers/0/args
        value: [gateway, retail, --host, 0.0.0.0]
      - op: replace
        path: /spec/template/spec/containers/0/env
        value:
          - {name: TRUNKLINE_DATABASE_FILE, value: /secrets/database}
          - {name: TRUNKLINE_DATA, value: /data/gateway}
          - {name: TRUNKLINE_ORDERS_URL, value: "http://orders-service:8000"}
          - {name: TRUNKLINE_ORDERS_SECRET_FILE, value: /secrets/orders}
          - {name: TRUNKLINE_POLICY_URL, value: "http://policy-service:8000"}
          - {name: TRUNKLINE_POLICY_SECRET_FILE, value: /secrets/policy}
          - {name: TRUNKLINE_BILLING_URL, value: "http://billing-service:8000"}
          - {name: TRUNKLINE_BILLING_SECRET_FILE, value: /secrets/billing}
          - {name: TRUNKLINE_SUPERVISOR_URL, value: "http://supervisor-service:8000"}
          - {name: TRUNKLINE_SUPERVISOR_SECRET_FILE, value: /secrets/supervisor}
