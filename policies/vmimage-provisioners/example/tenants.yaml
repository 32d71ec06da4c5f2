# Two tenants, for the plain policy. values.yaml says the same to the chart.
apiVersion: v1
kind: ConfigMap
metadata:
  name: gcluz-us-west
  namespace: harvester-guardrails
  labels:
    guardrails.harvesterhci.io/rule: vmimage-provisioners
data:
  backends: cdi, backingimage
  targetStorageClassNames: v2-single-replica, lvm-striped, harvester-longhorn
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: gcluz-us-east
  namespace: harvester-guardrails
  labels:
    guardrails.harvesterhci.io/rule: vmimage-provisioners
data:
  backends: backingimage
  targetStorageClassNames: harvester-longhorn
