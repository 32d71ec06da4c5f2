# VMs take their size from one of the cluster's instancetypes. A tenant's own instancetype could have any size.
apiVersion: guardrails.harvesterhci.io/v1beta1
kind: GuardrailRule
metadata:
  name: required-instancetype
spec:
  subject: vm
  require: vm.instancetype != '' && object.spec.instancetype.?kind.orValue('').lowerAscii() in ['', 'virtualmachineclusterinstancetype']
  message: a VM must take its size from a cluster instancetype
  remedy: choose one of kubectl get virtualmachineclusterinstancetypes
