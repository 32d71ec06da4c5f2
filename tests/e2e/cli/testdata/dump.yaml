# A small cluster with one of everything that an audit reports.
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: audit-db, labels: {tenant: data}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: audit-ml}}
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: backup, namespace: audit-db}}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data, namespace: audit-db}
    spec: {accessModes: [ReadWriteMany], volumeMode: Block, resources: {requests: {storage: 10Gi}}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: backup, namespace: audit-db}
    spec:
      serviceAccountName: backup
      containers: [{name: dd, image: busybox}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
  - apiVersion: kubevirt.io/v1
    kind: VirtualMachine
    metadata: {name: pg-1, namespace: audit-db}
    spec: &pg
      runStrategy: Always
      template:
        spec:
          terminationGracePeriodSeconds: 120
          networks: [{name: lan, multus: {networkName: lan}}]
          domain:
            resources: {limits: {cpu: "2", memory: 4Gi}}
            devices: {disks: [{name: data}]}
          volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
  - {apiVersion: kubevirt.io/v1, kind: VirtualMachine, metadata: {name: pg-2, namespace: audit-db}, spec: *pg}
  - apiVersion: kubevirt.io/v1
    kind: VirtualMachine
    metadata: {name: trainer, namespace: audit-ml}
    spec:
      runStrategy: Always
      template:
        spec:
          terminationGracePeriodSeconds: 0
          networks: [{name: lan, multus: {networkName: lan}}]
          domain:
            resources: {limits: {cpu: "8", memory: 16Gi}}
            devices:
              gpus: [{name: gpu, deviceName: "<img src=x onerror=alert(1)><script>alert(2)</script>"}]
  - apiVersion: v1
    kind: ResourceQuota
    metadata: {name: budget, namespace: audit-db}
    spec: {hard: {limits.cpu: "5", requests.storage: 100Gi}}
  - apiVersion: v1
    kind: ResourceQuota
    metadata: {name: budget, namespace: audit-ml}
    spec: {hard: {limits.cpu: "6"}}
