# What the gateway and every agent have in common.
resources: [service.yaml]
