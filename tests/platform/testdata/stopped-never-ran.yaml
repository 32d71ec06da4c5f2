apiVersion: v1
kind: ResourceQuota
metadata: {name: q, namespace: stopped-never-ran}
spec:
  hard: {limits.cpu: 2015m, limits.memory: '4797464313'}
---
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata: {name: a, namespace: stopped-never-ran}
spec:
  runStrategy: RerunOnFailure
  template:
    spec:
      domain:
        cpu: {cores: 2, sockets: 1, threads: 1}
        devices: {}
        memory: {guest: 4Gi}
        resources:
          limits: {cpu: '2', memory: 4Gi}
          requests: {cpu: 125m, memory: 2730Mi}
      nodeSelector: {nowhere: x}
---
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata: {name: b, namespace: stopped-never-ran}
spec:
  runStrategy: Always
  template:
    spec:
      domain:
        cpu: {cores: 2, sockets: 1, threads: 1}
        devices: {}
        memory: {guest: 4Gi}
        resources:
          limits: {cpu: '2', memory: 4Gi}
          requests: {cpu: 125m, memory: 2730Mi}
