# Written by: trunkline deploy kubernetes deploy/trunkline.yaml --replicas 2 --dockerfile Dockerfile
# Checksum, by which it notices a hand edit: 94eb012001840cc4
apiVersion: v1
kind: ConfigMap
metadata: {name: fleet}
data:
  trunkline.yaml: |
    # The deployment's fleet file, which is yours to edit. Set `public_url` and `identity` here.
    extends: retail
