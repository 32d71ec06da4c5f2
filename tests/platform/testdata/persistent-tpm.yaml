apiVersion: v1
kind: ResourceQuota
metadata: {name: q, namespace: persistent-tpm}
spec:
  hard: {persistentvolumeclaims: '1', requests.storage: 1Gi}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: p, namespace: persistent-tpm}
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 1Gi}
  storageClassName: harvester-longhorn
  volumeMode: Block
---
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata: {name: a, namespace: persistent-tpm}
spec:
  runStrategy: Always
  template:
    spec:
      domain:
        cpu: {cores: 2, sockets: 1, threads: 1}
        devices:
          disks:
          - disk: {bus: virtio}
            name: d0
          tpm: {persistent: true}
        memory: {guest: 4Gi}
        resources:
          limits: {cpu: '2', memory: 4Gi}
          requests: {cpu: 125m, memory: 2730Mi}
      volumes:
      - name: d0
        persistentVolumeClaim: {claimName: p}
