apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata: {name: short, namespace: configured}
spec:
  runStrategy: Always
  template:
    spec:
      terminationGracePeriodSeconds: 1
      domain:
        cpu: {cores: 2}
        resources:
          limits: {cpu: "2", memory: 4Gi}
        devices: {}
---
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata: {name: warned, namespace: default}
spec:
  runStrategy: Always
  template:
    spec:
      terminationGracePeriodSeconds: 0
      domain:
        cpu: {cores: 2}
        resources:
          limits: {cpu: "2", memory: 4Gi}
        devices: {}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: unlabelled, namespace: default}
spec:
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers: [{name: web, image: web}]
