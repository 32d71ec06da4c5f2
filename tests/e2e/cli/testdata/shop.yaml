# Two VMs on one disk, and one that never gets time to shut down.
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata: {name: db, namespace: shop}
spec:
  runStrategy: Always
  template:
    spec:
      domain:
        resources:
          limits: {cpu: 2, memory: 4Gi}
        devices:
          disks: [{name: data}]
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: data}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: db, namespace: shop}
---
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata: {name: report, namespace: shop}
spec:
  runStrategy: Always
  template:
    spec:
      terminationGracePeriodSeconds: 0
      domain:
        resources:
          limits: {cpu: 2, memory: 4Gi}
        devices:
          disks: [{name: data}]
      volumes:
        - name: data
          persistentVolumeClaim: {claimName: data}
