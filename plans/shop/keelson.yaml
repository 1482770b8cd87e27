apiVersion: keelson/v1
kind: Stack
name: shop
description: A small example application
namespace: ${ inputs.namespace }
requires: {kubernetes: ">=1.27"}
rollOnChange: true

inputs:
  namespace: {type: string, default: shop, description: Where the shop runs}
  replicas: {type: int, default: 2, description: Pods of the web tier}
  metrics: {type: bool, default: false, description: Expose the web tier's metrics}
  dbPassword: {type: string, sensitive: true, generate: {length: 32}, description: The database's password}

checks:
  - {assert: inputs.replicas > 0, message: replicas must be positive}

settings:
  labels: {app.kubernetes.io/part-of: shop}

components:
  base:
    sources:
      - path: catalog.yaml
    resources:
      - apiVersion: v1
        kind: Namespace
        metadata:
          name: ${ stack.namespace }

  worker:
    dependsOn: [base]
    sources:
      - path: worker.yaml
    resources:
      - apiVersion: v1
        kind: Secret
        metadata: {name: db}
        stringData:
          password: ${ inputs.dbPassword }

  web:
    dependsOn: [base]
    sources:
      - path: web.yaml
    patches:
      - target: {kind: Deployment, name: web}
        merge:
          spec:
            replicas: ${ inputs.replicas }
    features:
      metrics:
        when: inputs.metrics
        patches:
          - target: {kind: Deployment, name: web}
            merge:
              spec:
                template:
                  spec:
                    containers:
                      - name: exporter
                        image: nginx/nginx-prometheus-exporter:1.4
                        ports:
                          - {name: metrics, containerPort: 9113}
          - target: {kind: Service, name: web}
            merge:
              spec:
                ports:
                  - {name: metrics, port: 9113, targetPort: metrics}
