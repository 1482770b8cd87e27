apiVersion: v1
kind: Pod
metadata:
  name: a
  namespace: b
  annotations: {helm.sh/hook: pre-install, helm.sh/hook-weight: "1", keelson/ignore: "spec.containers[name=c]"}
spec: {serviceAccountName: a, containers: [{name: c, env: [{name: A}]}]}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: a, namespace: b, annotations: {argocd.argoproj.io/sync-wave: "-1"}}
