apiVersion: v1
kind: ResourceQuota
metadata: {name: q, namespace: hotplug-growth}
spec:
  hard: {limits.cpu: 8100m, limits.memory: 17408Mi}
---
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata:
  annotations: {harvesterhci.io/enableCPUAndMemoryHotplug: 'true'}
  name: a
  namespace: hotplug-growth
spec:
  runStrategy: RerunOnFailure
  template:
    metadata:
      labels: {harvesterhci.io/vmName: a}
    spec:
      domain:
        cpu: {cores: 1, maxSockets: 8, sockets: 2, threads: 1}
        devices: {}
        memory: {guest: 4Gi, maxGuest: 16Gi}
        resources:
          limits: {cpu: '8', memory: 16Gi}
          requests: {cpu: 500m, memory: 10922Mi}
