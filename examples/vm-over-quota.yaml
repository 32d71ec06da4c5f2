# Fits the quota in namespace.yaml alone, but not beside web-1, in vm.yaml.
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata:
  name: analytics
  namespace: demo
  annotations:
    harvesterhci.io/vmRunStrategy: RerunOnFailure
    harvesterhci.io/volumeClaimTemplates: '[{"metadata":{"name":"analytics-disk-0-x7k2p","annotations":{"harvesterhci.io/imageId":"harvester-public/image-leap"}},"spec":{"accessModes":["ReadWriteMany"],"resources":{"requests":{"storage":"10Gi"}},"volumeMode":"Block","storageClassName":"longhorn-image-leap"}}]'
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
        harvesterhci.io/vmName: analytics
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
          cores: 4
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
              macAddress: "52:54:00:3a:91:0f"
              model: virtio
        features:
          acpi: {enabled: true}
        machine: {type: q35}
        memory:
          guest: 8Gi
        resources:
          limits:
            cpu: "4"
            memory: 8Gi
          requests:
            cpu: 250m
            memory: 5461Mi
      evictionStrategy: LiveMigrateIfPossible
      hostname: analytics
      networks:
        - name: default
          multus:
            networkName: demo/vlan100
      terminationGracePeriodSeconds: 120
      volumes:
        - name: disk-0
          persistentVolumeClaim:
            claimName: analytics-disk-0-x7k2p
        - name: cloudinitdisk
          cloudInitNoCloud:
            secretRef:
              name: analytics-q4m8d
            networkDataSecretRef:
              name: analytics-q4m8d
