# A Longhorn backing image on an LVM class. Harvester would put it on Longhorn without a word.
apiVersion: harvesterhci.io/v1beta1
kind: VirtualMachineImage
metadata:
  name: image-lvm
  namespace: demo
  annotations:
    harvesterhci.io/storageClassName: lvm-striped
  labels:
    harvesterhci.io/image-type: raw_qcow2
    harvesterhci.io/os-type: openSUSE
spec:
  backend: backingimage
  displayName: leap.qcow2
  retry: 3
  sourceType: download
  targetStorageClassName: lvm-striped
  url: https://images.example.com/leap.qcow2
