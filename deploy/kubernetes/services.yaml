# Written by: trunkline deploy kubernetes deploy/trunkline.yaml --replicas 2 --dockerfile Dockerfile
# Checksum, by which it notices a hand edit: e068262001691aca
apiVersion: apps/v1
kind: Deployment
metadata: {name: gateway-service}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app: trunkline, service: gateway}
  template:
    metadata:
      labels: {app: trunkline, service: gateway}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: trunkline
          image: trunkline
          args: [gateway, /fleet/trunkline.yaml, --host, "0.0.0.0", --port, "8000"]
          ports:
            - {name: http, containerPort: 8000}
          env:
            - {name: TRUNKLINE_DATA, value: /data/gateway}
            - {name: TRUNKLINE_DATABASE_FILE, value: /secrets/gateway.database}
            - {name: TRUNKLINE_SEALING_KEY_FILE, value: /secrets/gateway.sealing-key}
            - name: TRUNKLINE_TRUSTED_PROXIES
              value: "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 fc00::/7 127.0.0.1 ::1"
            - {name: TRUNKLINE_COMMANDS, value: bridged}
            - {name: TRUNKLINE_ORDERS_URL, value: "http://orders-service:8000"}
            - {name: TRUNKLINE_ORDERS_SECRET_FILE, value: /secrets/orders.secret}
            - {name: TRUNKLINE_POLICY_URL, value: "http://policy-service:8000"}
            - {name: TRUNKLINE_POLICY_SECRET_FILE, value: /secrets/policy.secret}
            - {name: TRUNKLINE_BILLING_URL, value: "http://billing-service:8000"}
            - {name: TRUNKLINE_BILLING_SECRET_FILE, value: /secrets/billing.secret}
            - {name: TRUNKLINE_SUPERVISOR_URL, value: "http://supervisor-service:8000"}
            - {name: TRUNKLINE_SUPERVISOR_SECRET_FILE, value: /secrets/supervisor.secret}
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
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            requests: {cpu: "250m", memory: "256Mi"}
            limits: {memory: "1Gi"}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: secrets, mountPath: /secrets}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: fleet, mountPath: /fleet}
      volumes:
        - name: secrets
          projected:
            defaultMode: 288
            sources:
              - secret:
                  name: gateway
                  items:
                    - {key: database, path: gateway.database}
              - secret:
                  name: gateway
                  items:
                    - {key: sealing-key, path: gateway.sealing-key}
              - secret:
                  name: orders
                  items:
                    - {key: secret, path: orders.secret}
              - secret:
                  name: policy
                  items:
                    - {key: secret, path: policy.secret}
              - secret:
                  name: billing
                  items:
                    - {key: secret, path: billing.secret}
              - secret:
                  name: supervisor
                  items:
                    - {key: secret, path: supervisor.secret}
        - name: data
          emptyDir: {medium: Memory}
        - name: tmp
          emptyDir: {}
        - name: fleet
          configMap:
            name: fleet
            items:
              - {key: trunkline.yaml, path: trunkline.yaml}
---
apiVersion: v1
kind: Service
metadata: {name: gateway-service}
spec:
  selector: {app: trunkline, service: gateway}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: gateway-service}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: trunkline, service: gateway}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: orders-service}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app: trunkline, service: orders}
  template:
    metadata:
      labels: {app: trunkline, service: orders}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: trunkline
          image: trunkline
          args: [serve, "trunkline_retail.orders.agent:agent", --host, "0.0.0.0", --port, "8000"]
          ports:
            - {name: http, containerPort: 8000}
          env:
            - {name: TRUNKLINE_DATABASE_FILE, value: /secrets/orders.database}
            - {name: TRUNKLINE_GATEWAY, value: "http://gateway-service:8000"}
            - {name: TRUNKLINE_NAME, value: orders}
            - {name: TRUNKLINE_SECRET_FILE, value: /secrets/orders.secret}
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
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            requests: {cpu: "250m", memory: "256Mi"}
            limits: {memory: "1Gi"}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: secrets, mountPath: /secrets}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: secrets
          projected:
            defaultMode: 288
            sources:
              - secret:
                  name: orders
                  items:
                    - {key: database, path: orders.database}
              - secret:
                  name: orders
                  items:
                    - {key: secret, path: orders.secret}
        - name: data
          emptyDir: {medium: Memory}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata: {name: orders-service}
spec:
  selector: {app: trunkline, service: orders}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: orders-service}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: trunkline, service: orders}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: policy-service}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app: trunkline, service: policy}
  template:
    metadata:
      labels: {app: trunkline, service: policy}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: trunkline
          image: trunkline
          args: [serve, "trunkline_retail.policy.agent:agent", --host, "0.0.0.0", --port, "8000"]
          ports:
            - {name: http, containerPort: 8000}
          env:
            - {name: TRUNKLINE_DATABASE_FILE, value: /secrets/policy.database}
            - {name: TRUNKLINE_GATEWAY, value: "http://gateway-service:8000"}
            - {name: TRUNKLINE_NAME, value: policy}
            - {name: TRUNKLINE_SECRET_FILE, value: /secrets/policy.secret}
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
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            requests: {cpu: "250m", memory: "256Mi"}
            limits: {memory: "1Gi"}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: secrets, mountPath: /secrets}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: secrets
          projected:
            defaultMode: 288
            sources:
              - secret:
                  name: policy
                  items:
                    - {key: database, path: policy.database}
              - secret:
                  name: policy
                  items:
                    - {key: secret, path: policy.secret}
        - name: data
          emptyDir: {medium: Memory}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata: {name: policy-service}
spec:
  selector: {app: trunkline, service: policy}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: policy-service}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: trunkline, service: policy}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: billing-service}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app: trunkline, service: billing}
  template:
    metadata:
      labels: {app: trunkline, service: billing}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: trunkline
          image: trunkline
          args: [serve, "trunkline_retail.billing.agent:agent", --host, "0.0.0.0", --port, "8000"]
          ports:
            - {name: http, containerPort: 8000}
          env:
            - {name: TRUNKLINE_DATABASE_FILE, value: /secrets/billing.database}
            - {name: TRUNKLINE_GATEWAY, value: "http://gateway-service:8000"}
            - {name: TRUNKLINE_NAME, value: billing}
            - {name: TRUNKLINE_SECRET_FILE, value: /secrets/billing.secret}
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
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            requests: {cpu: "250m", memory: "256Mi"}
            limits: {memory: "1Gi"}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: secrets, mountPath: /secrets}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: secrets
          projected:
            defaultMode: 288
            sources:
              - secret:
                  name: billing
                  items:
                    - {key: database, path: billing.database}
              - secret:
                  name: billing
                  items:
                    - {key: secret, path: billing.secret}
        - name: data
          emptyDir: {medium: Memory}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata: {name: billing-service}
spec:
  selector: {app: trunkline, service: billing}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: billing-service}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: trunkline, service: billing}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: supervisor-service}
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels: {app: trunkline, service: supervisor}
  template:
    metadata:
      labels: {app: trunkline, service: supervisor}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: trunkline
          image: trunkline
          args:
            - serve
            - "trunkline_retail.supervisor.agent:agent"
            - --host
            - "0.0.0.0"
            - --port
            - "8000"
          ports:
            - {name: http, containerPort: 8000}
          env:
            - {name: TRUNKLINE_DATABASE_FILE, value: /secrets/supervisor.database}
            - {name: TRUNKLINE_GATEWAY, value: "http://gateway-service:8000"}
            - {name: TRUNKLINE_NAME, value: supervisor}
            - {name: TRUNKLINE_SECRET_FILE, value: /secrets/supervisor.secret}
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
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            requests: {cpu: "250m", memory: "256Mi"}
            limits: {memory: "1Gi"}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: secrets, mountPath: /secrets}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: secrets
          projected:
            defaultMode: 288
            sources:
              - secret:
                  name: supervisor
                  items:
                    - {key: database, path: supervisor.database}
              - secret:
                  name: supervisor
                  items:
                    - {key: secret, path: supervisor.secret}
        - name: data
          emptyDir: {medium: Memory}
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata: {name: supervisor-service}
spec:
  selector: {app: trunkline, service: supervisor}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: supervisor-service}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: trunkline, service: supervisor}
