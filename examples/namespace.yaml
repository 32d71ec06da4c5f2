# A tenant's namespace, with the quota that Rancher makes for it.
apiVersion: v1
kind: Namespace
metadata:
  name: demo
  annotations:
    field.cattle.io/resourceQuota: '{"limit":{"limitsCpu":"5000m","limitsMemory":"16384Mi","requestsStorage":"102400Mi"}}'
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: default-k2v7b
  namespace: demo
  labels:
    resourcequota.management.cattle.io/default-resource-quota: "true"
spec:
  hard:
    limits.cpu: "5"
    limits.memory: 16Gi
    requests.storage: 100Gi
