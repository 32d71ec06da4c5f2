apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata:
  annotations:
    harvesterhci.io/reservedMemory: 256Mi
    harvesterhci.io/volumeClaimTemplates: '[{"metadata":{"name":"web-root-l67b6","creationTimestamp":null,"annotations":{"harvesterhci.io/imageId":"shop/leap"}},"spec":{"accessModes":["ReadWriteMany"],"resources":{"requests":{"storage":"40Gi"}},"storageClassName":"longhorn-leap","volumeMode":"Block"},"status":{}}]'
  creationTimestamp: "2026-12-30T01:15:58Z"
  generation: 2
  labels:
    app: web
    harvesterhci.io/creator: terraform-provider-harvester
    harvesterhci.io/vmName: web
    tag.harvesterhci.io/team: shop
  name: web
  namespace: shop
  resourceVersion: "519"
  uid: f4254b70-b07b-42db-9471-4c72af880643
spec:
  runStrategy: Manual
  template:
    metadata:
      annotations:
        harvesterhci.io/sshNames: "null"
        harvesterhci.io/waitForLeaseInterfaceNames: "null"
      creationTimestamp: null
      labels:
        app: web
        harvesterhci.io/creator: terraform-provider-harvester
        harvesterhci.io/vmName: web
        tag.harvesterhci.io/team: shop
    spec:
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - podAffinityTerm:
              labelSelector:
                matchExpressions:
                - key: harvesterhci.io/creator
                  operator: Exists
              topologyKey: kubernetes.io/hostname
            weight: 100
      domain:
        cpu:
          cores: 4
          sockets: 1
          threads: 1
        devices:
          disks:
          - bootOrder: 1
            disk:
              bus: virtio
            name: root
          - disk:
              bus: scsi
            name: data
          - cdrom:
              bus: sata
            name: drivers
          - cdrom:
              bus: sata
            name: empty
          - disk:
              bus: virtio
            name: cloudinitdisk
          interfaces:
          - bridge: {}
            macAddress: "52:54:00:00:00:01"
            model: virtio
            name: nic-1
          - masquerade: {}
            model: virtio
            name: pod
          tpm: {}
        features:
          acpi: {}
          smm:
            enabled: true
        firmware:
          bootloader:
            efi:
              secureBoot: true
        machine:
          type: q35
        resources:
          limits:
            cpu: "4"
            memory: 4Gi
      evictionStrategy: LiveMigrateIfPossible
      hostname: www
      networks:
      - multus:
          networkName: shop/vlan10
        name: nic-1
      - name: pod
        pod: {}
      nodeSelector:
        zone: a
      terminationGracePeriodSeconds: 120
      volumes:
      - name: root
        persistentVolumeClaim:
          claimName: web-root-l67b6
      - name: data
        persistentVolumeClaim:
          claimName: data
          hotpluggable: true
      - containerDisk:
          image: registry.example.com/drivers:1
          imagePullPolicy: IfNotPresent
        name: drivers
      - cloudInitNoCloud:
          userData: |
            #cloud-config
            password: hunter2
        name: cloudinitdisk
