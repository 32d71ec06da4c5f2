apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: shop}
spec:
  hard: {limits.cpu: "3"}
---
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata: {name: pinned, namespace: shop, uid: "1"}
spec:
  runStrategy: Always
  template:
    spec:
      terminationGracePeriodSeconds: -1
      domain:
        cpu: {cores: 2}
        resources:
          limits: {cpu: "2", memory: 4Gi}
        devices:
          disks: [{name: root, disk: {}}]
          gpus: [{name: gpu, deviceName: example.com/gpu}]
      volumes: [{name: root, persistentVolumeClaim: {claimName: root}}]
---
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata: {name: excepted, namespace: shop}
spec:
  runStrategy: Always
  template:
    spec:
      terminationGracePeriodSeconds: -1
      domain:
        cpu: {cores: 2}
        resources:
          limits: {cpu: "2", memory: 4Gi}
        devices: {}
