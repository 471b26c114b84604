# An agent reaches the gateway, DNS and PostgreSQL, and is reached by the gateway alone.
# Add whatever else yours need, such as an identity provider or a model.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: services
spec:
  podSelector:
    matchLabels: {app: trunkline}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {service: gateway}
      ports: [{port: 8000}]
  egress:
    - to:
        - podSelector:
            matchLabels: {service: gateway}
      ports: [{port: 8000}]
    - to:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: kube-system}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    - to:
        - namespaceSelector:
            matchLabels: {trunkline-database: "true"}
      ports: [{port: 5432}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway
spec:
  podSelector:
    matchLabels: {service: gateway}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: trunkline}
        - namespaceSelector:
            matchLabels: {trunkline-client: "true"}
      ports: [{port: 8000}]
  egress:
    - to:
        - podSelector:
            matchLabels: {app: trunkline}
      ports: [{port: 8000}]
