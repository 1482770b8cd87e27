---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: $NAME
  namespace: $NAMESPACE
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: $NAME
  namespace: $NAMESPACE
data:
  LOG_LEVEL: info
  LISTEN: ":8080"
---
apiVersion: v1
kind: Secret
metadata:
  name: $NAME
  namespace: $NAMESPACE
data:
  PASSWORD: YmVuY2htYXJr
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: $NAME
  namespace: $NAMESPACE
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: $NAME
  namespace: $NAMESPACE
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: $NAME}
subjects:
  - {kind: ServiceAccount, name: $NAME, namespace: $NAMESPACE}
---
apiVersion: v1
kind: Service
metadata:
  name: $NAME
  namespace: $NAMESPACE
spec:
  selector: {app: $NAME}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: $NAME
  namespace: $NAMESPACE
spec:
  selector:
    matchLabels: {app: $NAME}
  template:
    metadata:
      labels: {app: $NAME}
    spec:
      serviceAccountName: $NAME
      containers:
        - name: main
          image: registry.example/$NAME:$TAG
          ports:
            - {name: http, containerPort: 8080}
          envFrom:
            - configMapRef: {name: $NAME}
            - secretRef: {name: $NAME}
          readinessProbe:
            httpGet: {path: /ready, port: http}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: $NAME
  namespace: $NAMESPACE
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: $NAME}
  minReplicas: 1
  maxReplicas: 5
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: $NAME
  namespace: $NAMESPACE
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: $NAME}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: $NAME
  namespace: $NAMESPACE
spec:
  podSelector:
    matchLabels: {app: $NAME}
  ingress:
    - ports:
        - {port: http, protocol: TCP}
