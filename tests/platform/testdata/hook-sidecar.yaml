apiVersion: v1
kind: ResourceQuota
metadata: {name: q, namespace: hook-sidecar}
spec:
  hard: {limits.cpu: 4030m, limits.memory: '9594928626'}
---
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata: {name: a, namespace: hook-sidecar}
spec:
  runStrategy: Always
  template:
    metadata:
      annotations: {hooks.kubevirt.io/hookSidecars: '[{"image":"example.invalid/h:1"}]'}
    spec:
      domain:
        cpu: {cores: 2, sockets: 1, threads: 1}
        devices: {}
        memory: {guest: 4Gi}
        resources:
          limits: {cpu: '2', memory: 4Gi}
          requests: {cpu: 125m, memory: 2730Mi}
