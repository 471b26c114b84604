# Written by: trunkline deploy kubernetes deploy/trunkline.yaml --replicas 2 --dockerfile Dockerfile
# Checksum, by which it notices a hand edit: f340abf2893f8441
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: services}
spec:
  podSelector:
    matchLabels: {app: trunkline}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {service: gateway}
      ports:
        - {port: 8000}
  egress:
    - to:
        - podSelector:
            matchLabels: {service: gateway}
      ports:
        - {port: 8000}
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
      ports:
        - {port: 53, protocol: UDP}
        - {port: 53, protocol: TCP}
    - to:
        - namespaceSelector:
            matchLabels: {trunkline-database: 'true'}
      ports:
        - {port: 5432}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: gateway}
spec:
  podSelector:
    matchLabels: {service: gateway}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: trunkline}
        - namespaceSelector:
            matchLabels: {trunkline-client: 'true'}
      ports:
        - {port: 8000}
  egress:
    - to:
        - podSelector:
            matchLabels: {app: trunkline}
      ports:
        - {port: 8000}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: open}
spec:
  podSelector:
    matchLabels: {trunkline-egress: open}
  policyTypes: [Egress]
  egress:
    - {}
