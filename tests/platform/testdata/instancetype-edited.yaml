apiVersion: v1
kind: ResourceQuota
metadata: {name: q, namespace: instancetype-edited}
spec:
  hard: {requests.memory: 6Gi}
---
apiVersion: instancetype.kubevirt.io/v1beta1
kind: VirtualMachineInstancetype
metadata: {name: t, namespace: instancetype-edited}
spec:
  cpu: {guest: 1}
  memory: {guest: 2Gi}
---
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata: {name: a, namespace: instancetype-edited}
spec:
  instancetype: {kind: VirtualMachineInstancetype, name: t}
  runStrategy: Always
  template:
    spec:
      domain:
        devices: {}
---
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata: {name: b, namespace: instancetype-edited}
spec:
  runStrategy: Always
  template:
    spec:
      domain:
        devices: {}
        memory: {guest: 1Gi}
