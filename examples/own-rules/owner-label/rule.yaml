# Every VM says who answers for it.
apiVersion: guardrails.harvesterhci.io/v1beta1
kind: GuardrailRule
metadata:
  name: owner-label
spec:
  subject: vm
  require: vm.labels[?'owner'].orValue('') != ''
  message: the label "owner" is missing or empty
  remedy: set it to the team that answers for this VM
