# Three faults that need no cluster to be seen: a negative grace period, more reserved memory than the limit,
# and one disk attached twice. It is for `guardrails check`: on a cluster, Harvester itself refuses the first two.
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata:
  name: db-1
  namespace: demo
  annotations:
    harvesterhci.io/reservedMemory: 8Gi
    harvesterhci.io/vmRunStrategy: RerunOnFailure
    harvesterhci.io/volumeClaimTemplates: '[{"metadata":{"name":"db-1-disk-0-x7k2p","annotations":{"harvesterhci.io/imageId":"harvester-public/image-leap"}},"spec":{"accessModes":["ReadWriteMany"],"resources":{"requests":{"storage":"10Gi"}},"volumeMode":"Block","storageClassName":"longhorn-image-leap"}}]'
    network.harvesterhci.io/ips: '[]'
  labels:
    harvesterhci.io/creator: harvester
    harvesterhci.io/os: openSUSE
spec:
  runStrategy: RerunOnFailure
  template:
    metadata:
      annotations:
        harvesterhci.io/sshNames: '["demo/ops"]'
      labels:
        harvesterhci.io/vmName: db-1
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: network.harvesterhci.io/mgmt
                    operator: In
                    values: ["true"]
      architecture: amd64
      domain:
        cpu:
          cores: 2
          maxSockets: 1
          sockets: 1
          threads: 1
        devices:
          disks:
            - name: disk-0
              bootOrder: 1
              disk: {bus: virtio}
            - name: disk-1
              disk: {bus: virtio}
            - name: cloudinitdisk
              disk: {bus: virtio}
          inputs:
            - {name: tablet, bus: usb, type: tablet}
          interfaces:
            - name: default
              bridge: {}
              macAddress: "52:54:00:3a:91:0d"
              model: virtio
        features:
          acpi: {enabled: true}
        machine: {type: q35}
        memory:
          guest: 4Gi
        resources:
          limits:
            cpu: "2"
            memory: 4Gi
          requests:
            cpu: 125m
            memory: 2730Mi
      evictionStrategy: LiveMigrateIfPossible
      hostname: db-1
      networks:
        - name: default
          multus:
            networkName: demo/vlan100
      terminationGracePeriodSeconds: -1
      volumes:
        - name: disk-0
          persistentVolumeClaim:
            claimName: db-1-disk-0-x7k2p
        - name: disk-1
          persistentVolumeClaim:
            claimName: db-1-disk-0-x7k2p
        - name: cloudinitdisk
          cloudInitNoCloud:
            secretRef:
              name: db-1-q4m8d
            networkDataSecretRef:
              name: db-1-q4m8d
