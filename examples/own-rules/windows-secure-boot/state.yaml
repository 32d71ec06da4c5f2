apiVersion: instancetype.kubevirt.io/v1beta1
kind: VirtualMachineClusterPreference
metadata: {name: windows.11}
spec:
  firmware: {preferredEfi: {secureBoot: true}}
