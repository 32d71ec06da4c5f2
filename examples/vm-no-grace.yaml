# Admitted with a warning: a grace period of 0 cuts the power at every stop.
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata:
  name: cache-1
  namespace: demo
  annotations:
    harvesterhci.io/vmRunStrategy: RerunOnFailure
    harvesterhci.io/volumeClaimTemplates: '[{"metadata":{"name":"cache-1-disk-0-x7k2p","annotations":{"harvesterhci.io/imageId":"harvester-public/image-leap"}},"spec":{"accessModes":["ReadWriteMany"],"resources":{"requests":{"storage":"10Gi"}},"volumeMode":"Block","storageClassName":"longhorn-image-leap"}}]'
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
        harvesterhci.io/vmName: cache-1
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
          cores: 1
          maxSockets: 1
          sockets: 1
          threads: 1
        devices:
          disks:
            - name: disk-0
              bootOrder: 1
              disk: {bus: virtio}
            - name: cloudinitdisk
              disk: {bus: virtio}
          inputs:
            - {name: tablet, bus: usb, type: tablet}
          interfaces:
            - name: default
              bridge: {}
              macAddress: "52:54:00:3a:91:10"
              model: virtio
        features:
          acpi: {enabled: true}
        machine: {type: q35}
        memory:
          guest: 2Gi
        resources:
          limits:
            cpu: "1"
            memory: 2Gi
          requests:
            cpu: 62m
            memory: 1365Mi
      evictionStrategy: LiveMigrateIfPossible
      hostname: cache-1
      networks:
        - name: default
          multus:
            networkName: demo/vlan100
      terminationGracePeriodSeconds: 0
      volumes:
        - name: disk-0
          persistentVolumeClaim:
            claimName: cache-1-disk-0-x7k2p
        - name: cloudinitdisk
          cloudInitNoCloud:
            secretRef:
              name: cache-1-q4m8d
            networkDataSecretRef:
              name: cache-1-q4m8d
