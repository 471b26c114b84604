resources: [../service]
namePrefix: orders-
labels:
  - {pairs: {service: orders}, includeSelectors: true}
patches:
  - target: {kind: Deployment}
    patch: |
      - op: replace
        path: /spec/template/spec/volumes/0/projected/sources
        value: [{secret: {name: orders}}]
