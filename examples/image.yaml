# The shared image that the VMs boot from.
apiVersion: harvesterhci.io/v1beta1
kind: VirtualMachineImage
metadata:
  name: image-leap
  namespace: harvester-public
  annotations:
    harvesterhci.io/storageClassName: harvester-longhorn
  labels:
    harvesterhci.io/image-type: raw_qcow2
    harvesterhci.io/os-type: openSUSE
spec:
  backend: backingimage
  displayName: leap.qcow2
  retry: 3
  sourceType: download
  targetStorageClassName: harvester-longhorn
  url: https://images.example.com/leap.qcow2
