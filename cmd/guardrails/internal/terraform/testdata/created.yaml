apiVersion: v1
items:
- apiVersion: harvesterhci.io/v1beta1
  kind: VirtualMachineImage
  metadata:
    annotations:
      harvesterhci.io/storageClassName: harvester-longhorn
    creationTimestamp: "2026-12-30T01:15:57Z"
    generation: 2
    labels:
      tag.harvesterhci.io/os: leap
    name: leap
    namespace: shop
    resourceVersion: "507"
    uid: 1dd9ed7d-0b39-4406-99d9-0bdbbd05cd0c
  spec:
    backend: backingimage
    checksum: 00ff
    displayName: Leap
    pvcName: ""
    pvcNamespace: ""
    retry: 0
    sourceType: download
    url: https://images.example.com/leap.qcow2
  status:
    conditions:
    - status: "True"
      type: Initialized
    - status: "True"
      type: Imported
    failed: 0
    progress: 100
    storageClassName: longhorn-leap
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations:
      harvesterhci.io/imageId: shop/leap
    creationTimestamp: "2026-12-30T01:15:57Z"
    finalizers:
    - kubernetes.io/pvc-protection
    name: copy
    namespace: shop
    resourceVersion: "496"
    uid: 5d78904f-1784-4582-87a8-30b4cda8983d
  spec:
    accessModes:
    - ReadWriteMany
    resources:
      requests:
        storage: 1Gi
    storageClassName: longhorn-leap
    volumeMode: Block
  status:
    phase: Pending
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations:
      field.cattle.io/description: shared by nobody
    creationTimestamp: "2026-12-30T01:15:57Z"
    finalizers:
    - kubernetes.io/pvc-protection
    name: data
    namespace: shop
    resourceVersion: "497"
    uid: 51c150d9-f0be-46be-93ad-de7848f0a52d
  spec:
    accessModes:
    - ReadWriteMany
    resources:
      requests:
        storage: 20Gi
    storageClassName: harvester-longhorn
    volumeMode: Block
  status:
    phase: Pending
- apiVersion: kubevirt.io/v1
  kind: VirtualMachine
  metadata:
    annotations:
      harvesterhci.io/reservedMemory: 256Mi
      harvesterhci.io/volumeClaimTemplates: '[{"metadata":{"name":"web-root-l67b6","creationTimestamp":null,"annotations":{"harvesterhci.io/imageId":"shop/leap"}},"spec":{"accessModes":["ReadWriteMany"],"resources":{"requests":{"storage":"40Gi"}},"storageClassName":"longhorn-leap","volumeMode":"Block"},"status":{}}]'
    creationTimestamp: "2026-12-30T01:15:58Z"
    generation: 1
    labels:
      app: web
      harvesterhci.io/creator: terraform-provider-harvester
      harvesterhci.io/vmName: web
      tag.harvesterhci.io/team: shop
    name: web
    namespace: shop
    resourceVersion: "509"
    uid: f4254b70-b07b-42db-9471-4c72af880643
  spec:
    runStrategy: Manual
    template:
      metadata:
        annotations:
          harvesterhci.io/sshNames: '[]'
          harvesterhci.io/waitForLeaseInterfaceNames: '[]'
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
            cores: 2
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
              cpu: "2"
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
- apiVersion: kubevirt.io/v1
  kind: VirtualMachine
  metadata:
    annotations:
      harvesterhci.io/volumeClaimTemplates: '[{"metadata":{"name":"worker-0-a-n9t27","creationTimestamp":null},"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"10Gi"}},"storageClassName":"ceph-rbd","volumeMode":"Filesystem"},"status":{}},{"metadata":{"name":"worker-0-b-wcv87","creationTimestamp":null},"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"10Gi"}},"storageClassName":"lvm-striped","volumeMode":"Filesystem"},"status":{}}]'
    creationTimestamp: "2026-12-30T01:15:57Z"
    generation: 1
    labels:
      harvesterhci.io/creator: terraform-provider-harvester
      harvesterhci.io/vmName: worker-0
    name: worker-0
    namespace: shop
    resourceVersion: "503"
    uid: 4c85a034-d6f8-4477-a9f5-3f0748d795ed
  spec:
    runStrategy: Manual
    template:
      metadata:
        annotations:
          harvesterhci.io/sshNames: '[]'
          harvesterhci.io/waitForLeaseInterfaceNames: '[]'
        creationTimestamp: null
        labels:
          harvesterhci.io/creator: terraform-provider-harvester
          harvesterhci.io/vmName: worker-0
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
            cores: 1
            dedicatedCpuPlacement: true
            isolateEmulatorThread: true
            sockets: 1
            threads: 1
          devices:
            disks:
            - disk:
                bus: virtio
              name: a
            - disk:
                bus: virtio
              name: b
            - cdrom:
                bus: sata
              name: cloudinitdisk
            interfaces:
            - masquerade: {}
              model: virtio
              name: pod
          machine:
            type: q35
          resources:
            limits:
              cpu: "1"
              memory: 1Gi
            requests:
              memory: 512Mi
        evictionStrategy: LiveMigrateIfPossible
        networks:
        - name: pod
          pod: {}
        terminationGracePeriodSeconds: 120
        volumes:
        - name: a
          persistentVolumeClaim:
            claimName: worker-0-a-n9t27
        - name: b
          persistentVolumeClaim:
            claimName: worker-0-b-wcv87
        - cloudInitConfigDrive:
            secretRef:
              name: worker
          name: cloudinitdisk
- apiVersion: kubevirt.io/v1
  kind: VirtualMachine
  metadata:
    annotations:
      harvesterhci.io/volumeClaimTemplates: '[{"metadata":{"name":"worker-1-a-8pw8s","creationTimestamp":null},"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"10Gi"}},"storageClassName":"ceph-rbd","volumeMode":"Filesystem"},"status":{}},{"metadata":{"name":"worker-1-b-6dg7n","creationTimestamp":null},"spec":{"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"10Gi"}},"storageClassName":"lvm-striped","volumeMode":"Filesystem"},"status":{}}]'
    creationTimestamp: "2026-12-30T01:15:57Z"
    generation: 1
    labels:
      harvesterhci.io/creator: terraform-provider-harvester
      harvesterhci.io/vmName: worker-1
    name: worker-1
    namespace: shop
    resourceVersion: "500"
    uid: f227eb13-0c88-405d-9807-8873b2cfee52
  spec:
    runStrategy: Manual
    template:
      metadata:
        annotations:
          harvesterhci.io/sshNames: '[]'
          harvesterhci.io/waitForLeaseInterfaceNames: '[]'
        creationTimestamp: null
        labels:
          harvesterhci.io/creator: terraform-provider-harvester
          harvesterhci.io/vmName: worker-1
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
            cores: 1
            dedicatedCpuPlacement: true
            isolateEmulatorThread: true
            sockets: 1
            threads: 1
          devices:
            disks:
            - disk:
                bus: virtio
              name: a
            - disk:
                bus: virtio
              name: b
            - cdrom:
                bus: sata
              name: cloudinitdisk
            interfaces:
            - masquerade: {}
              model: virtio
              name: pod
          machine:
            type: q35
          resources:
            limits:
              cpu: "1"
              memory: 1Gi
            requests:
              memory: 512Mi
        evictionStrategy: LiveMigrateIfPossible
        networks:
        - name: pod
          pod: {}
        terminationGracePeriodSeconds: 120
        volumes:
        - name: a
          persistentVolumeClaim:
            claimName: worker-1-a-8pw8s
        - name: b
          persistentVolumeClaim:
            claimName: worker-1-b-6dg7n
        - cloudInitConfigDrive:
            secretRef:
              name: worker
          name: cloudinitdisk
kind: List
metadata:
  resourceVersion: ""
