resources: [../service]
namePrefix: billing-
labels:
  - {pairs: {service: billing}, includeSelectors: true}
patches:
  - target: {kind: Deployment}
    patch: |
      - op: replace
        path: /spec/template/spec/volumes/0/projected/sources
        value: [{secret: {name: billing}}]
