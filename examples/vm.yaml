# An ordinary VM, as Harvester stores one that was made in its UI: 2 CPUs, 4Gi, a root disk from an image,
# a data disk, one VLAN, an SSH key and cloud-init data in a Secret.
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata:
  name: web-1
  namespace: demo
  annotations:
    field.cattle.io/description: Web server for the shop's storefront
    harvesterhci.io/mac-address: '{"default":"52:54:00:3a:91:0c"}'
    kubevirt.io/latest-observed-api-version: v1
    kubevirt.io/storage-observed-api-version: v1
    harvesterhci.io/vmRunStrategy: RerunOnFailure
    harvesterhci.io/volumeClaimTemplates: '[{"metadata":{"name":"web-1-disk-0-x7k2p","annotations":{"harvesterhci.io/imageId":"harvester-public/image-leap"}},"spec":{"accessModes":["ReadWriteMany"],"resources":{"requests":{"storage":"10Gi"}},"volumeMode":"Block","storageClassName":"longhorn-image-leap"}},{"metadata":{"name":"web-1-disk-1-r9t5w"},"spec":{"accessModes":["ReadWriteMany"],"resources":{"requests":{"storage":"20Gi"}},"volumeMode":"Block","storageClassName":"harvester-longhorn"}}]'
    network.harvesterhci.io/ips: '[]'
  finalizers:
    - kubevirt.io/virtualMachineControllerFinalize
    - wrangler.cattle.io/VMController.CleanupPVCAndSnapshot
  labels:
    harvesterhci.io/creator: harvester
    harvesterhci.io/maintain-mode-strategy: Migrate
    harvesterhci.io/os: openSUSE
    tag.harvesterhci.io/ssh-user: opensuse
spec:
  runStrategy: RerunOnFailure
  template:
    metadata:
      annotations:
        harvesterhci.io/dynamic-ssh-key-names: '{"web-1-h6n3c":["demo/ops"]}'
        harvesterhci.io/dynamic-ssh-key-users: '["opensuse"]'
        harvesterhci.io/sshNames: '["demo/ops"]'
      labels:
        harvesterhci.io/vmName: web-1
    spec:
      accessCredentials:
        - sshPublicKey:
            propagationMethod:
              qemuGuestAgent:
                users: [opensuse]
            source:
              secret:
                secretName: web-1-h6n3c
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
              macAddress: "52:54:00:3a:91:0c"
              model: virtio
        features:
          acpi: {enabled: true}
        firmware:
          bootloader:
            efi: {secureBoot: false}
          serial: 0b6f4c1e-8d52-4a37-9c0e-5f1a7d2b6e94
          uuid: 7c2e9a40-31b8-4f6d-a5c7-e08d14b3f629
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
      hostname: web-1
      networks:
        - name: default
          multus:
            networkName: demo/vlan100
      terminationGracePeriodSeconds: 120
      volumes:
        - name: disk-0
          persistentVolumeClaim:
            claimName: web-1-disk-0-x7k2p
        - name: disk-1
          persistentVolumeClaim:
            claimName: web-1-disk-1-r9t5w
        - name: cloudinitdisk
          cloudInitNoCloud:
            secretRef:
              name: web-1-q4m8d
            networkDataSecretRef:
              name: web-1-q4m8d
