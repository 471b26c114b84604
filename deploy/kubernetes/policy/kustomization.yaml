resources: [../service]
namePrefix: policy-
labels:
  - {pairs: {service: policy}, includeSelectors: true}
patches:
  - target: {kind: Deployment}
    patch: |
      - op: replace
        path: /spec/template/spec/volumes/0/projected/sources
        value: [{secret: {name: policy}}]
