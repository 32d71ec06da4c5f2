apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata: {name: good, namespace: default}
spec:
  runStrategy: Always
  template:
    spec:
      terminationGracePeriodSeconds: 120
      domain:
        cpu: {cores: 2}
        resources:
          limits: {cpu: "2", memory: 4Gi}
        devices: {}
