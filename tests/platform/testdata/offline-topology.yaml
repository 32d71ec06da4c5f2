apiVersion: v1
kind: ResourceQuota
metadata: {name: q, namespace: offline-topology}
spec:
  hard: {limits.memory: 4600Mi}
---
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata: {name: a, namespace: offline-topology}
spec:
  runStrategy: Always
  template:
    spec:
      domain:
        cpu: {model: host-model}
        devices: {}
        resources:
          limits: {cpu: '16', memory: 4Gi}
