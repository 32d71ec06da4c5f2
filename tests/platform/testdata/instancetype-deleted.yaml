apiVersion: v1
kind: ResourceQuota
metadata: {name: q, namespace: instancetype-deleted}
spec:
  hard: {requests.memory: 6Gi}
---
apiVersion: instancetype.kubevirt.io/v1beta1
kind: VirtualMachineInstancetype
metadata: {name: t, namespace: instancetype-deleted}
spec:
  cpu: {guest: 1}
  memory: {guest: 4Gi}
---
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata: {name: a, namespace: instancetype-deleted}
spec:
  instancetype: {kind: VirtualMachineInstancetype, name: t}
  runStrategy: Halted
  template:
    spec:
      domain:
        devices: {}
---
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata: {name: b, namespace: instancetype-deleted}
spec:
  runStrategy: Always
  template:
    spec:
      domain:
        devices: {}
        memory: {guest: 4Gi}
