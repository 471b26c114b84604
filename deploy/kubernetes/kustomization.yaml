# The retail fleet. docs/deployment.md says which Secrets to make first.
namespace: trunkline
resources: [gateway, orders, policy, billing, supervisor, network.yaml]
images:
  - {name: trunkline, newName: registry.example.com/trunkline, newTag: 0.1.0}
