resources: [../service]
namePrefix: supervisor-
labels:
  - {pairs: {service: supervisor}, includeSelectors: true}
patches:
  - target: {kind: Deployment}
    patch: |
      - op: replace
        path: /spec/template/spec/volumes/0/projected/sources
        value: [{secret: {name: supervisor}}]
