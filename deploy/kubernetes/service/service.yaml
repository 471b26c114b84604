apiVersion: apps/v1
kind: Deployment
metadata:
  name: service
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app: trunkline}
  template:
    metadata:
      labels: {app: trunkline}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35  # the pause below, 20 to drain, and time to close
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: trunkline
          image: trunkline
          args: [serve, "trunkline_retail.$(TRUNKLINE_NAME).agent:agent", --host, 0.0.0.0]
          ports:
            - {name: http, containerPort: 8000}
          env:
            - name: TRUNKLINE_NAME
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['service']"}
            - {name: TRUNKLINE_GATEWAY, value: "http://gateway-service:8000"}
            - {name: TRUNKLINE_SECRET_FILE, value: /secrets/secret}
            - {name: TRUNKLINE_DATABASE_FILE, value: /secrets/database}
            - {name: TRUNKLINE_DATA, value: /data/service}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            preStop:  # until no new request is sent here
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: secrets
          projected: {defaultMode: 0440, sources: []}
        - name: data  # copies of what is in PostgreSQL, the gateway's keys among them
          emptyDir: {medium: Memory}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: service
spec:
  selector: {app: trunkline}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: service
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: trunkline}
