# Written by: trunkline deploy kubernetes deploy/trunkline.yaml --replicas 2 --dockerfile Dockerfile
# Checksum, by which it notices a hand edit: ce9a257f9f270c2a
# Make these Secrets first, with these keys:
#   gateway: database, sealing-key
#   orders: database, secret
#   policy: database, secret
#   billing: database, secret
#   supervisor: database, secret
namespace: trunkline
resources: [fleet.yaml, services.yaml, network.yaml]
images:
  - {name: trunkline, newName: registry.example.com/trunkline, newTag: "0.1.0"}
