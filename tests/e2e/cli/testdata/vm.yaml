# A VM of the size and shape that Harvester's form writes.
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata:
  name: web
  namespace: shop
  annotations:
    field.cattle.io/description: Front end of the shop, behind the load balancer in the office VLAN
    harvesterhci.io/reservedMemory: 256Mi
    harvesterhci.io/vmRunStrategy: RerunOnFailure
    harvesterhci.io/volumeClaimTemplates: '[{"metadata":{"name":"web-root","annotations":{"harvesterhci.io/imageId":"harvester-public/leap"}},"spec":{"accessModes":["ReadWriteMany"],"resources":{"requests":{"storage":"20Gi"}},"volumeMode":"Block","storageClassName":"longhorn-leap"}},{"metadata":{"name":"web-data"},"spec":{"accessModes":["ReadWriteMany"],"resources":{"requests":{"storage":"50Gi"}},"volumeMode":"Block","storageClassName":"harvester-longhorn"}}]'
    network.harvesterhci.io/ips: '[]'
    harvesterhci.io/mac-address: '{"default":"52:54:00:12:34:56"}'
    kubevirt.io/latest-observed-api-version: v1
    kubevirt.io/storage-observed-api-version: v1
    meta.helm.sh/release-name: shop
  labels:
    harvesterhci.io/creator: harvester
    harvesterhci.io/os: openSUSE
    app.kubernetes.io/name: web
    app.kubernetes.io/part-of: shop
    app.kubernetes.io/managed-by: fleet
spec:
  runStrategy: RerunOnFailure
  template:
    metadata:
      annotations:
        harvesterhci.io/sshNames: '["shop/operators"]'
      labels:
        harvesterhci.io/vmName: web
        app.kubernetes.io/name: web
        app.kubernetes.io/part-of: shop
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - key: network.harvesterhci.io/mgmt
                    operator: In
                    values:
                      - "true"
      architecture: amd64
      domain:
        cpu:
          cores: 2
          sockets: 1
          threads: 1
        devices:
          disks:
            - name: root
              bootOrder: 1
              disk:
                bus: virtio
            - name: data
              disk:
                bus: virtio
            - name: cloudinitdisk
              disk:
                bus: virtio
          inputs:
            - name: tablet
              bus: usb
              type: tablet
          interfaces:
            - name: default
              bridge: {}
              model: virtio
              macAddress: "52:54:00:12:34:56"
        features:
          acpi:
            enabled: true
        firmware:
          bootloader:
            efi:
              secureBoot: false
        machine:
          type: q35
        resources:
          limits:
            cpu: "2"
            memory: 4Gi
      evictionStrategy: LiveMigrateIfPossible
      hostname: web
      networks:
        - name: default
          multus:
            networkName: shop/office
      terminationGracePeriodSeconds: 120
      volumes:
        - name: root
          persistentVolumeClaim:
            claimName: web-root
        - name: data
          persistentVolumeClaim:
            claimName: web-data
        - name: cloudinitdisk
          cloudInitNoCloud:
            networkDataSecretRef:
              name: web-cloud-init
            secretRef:
              name: web-cloud-init
