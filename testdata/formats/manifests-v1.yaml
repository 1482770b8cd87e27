apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Secret
metadata: {name: db, namespace: shop}
stringData: {password: second-password}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.test}
spec:
  group: example.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: example.test/v1
kind: Widget
metadata:
  name: small
  namespace: shop
  annotations: {keelson/ignore: spec.colour}
spec: {size: 2, ratio: 0.1, huge: 1.5e+300, colour: grün, parts: [true, null, -1]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: web
          image: web:2
          resources: {requests: {cpu: 0.5}}
          env:
            - {name: PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}
            - {name: MODE, value: fast}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: new, namespace: shop}
data:
  notice: |
    This text is longer than the 256 bytes up to which a state keeps a value,
    so the state has its digest instead. That digest is part of the format as
    well: if its encoding changed, every long value would be reported as drift,
    although nobody had touched it.
