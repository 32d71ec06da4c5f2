apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: p, namespace: second-hotplug}
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Gi}
  storageClassName: harvester-longhorn
  volumeMode: Block
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: q, namespace: second-hotplug}
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Gi}
  storageClassName: harvester-longhorn
  volumeMode: Block
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: q, namespace: second-hotplug}
spec:
  hard: {limits.cpu: 2115m, limits.memory: '4877464313'}
---
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata: {name: a, namespace: second-hotplug}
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
