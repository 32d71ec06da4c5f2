# Each tenant's VMs run on the nodes that are labelled pool=TENANT.
apiVersion: guardrails.harvesterhci.io/v1beta1
kind: GuardrailRule
metadata:
  name: node-pool
spec:
  subject: vm
  when: tenant != ''
  require: vm.nodeSelector[?'pool'].orValue('') == tenant
  messageExpression: "'a VM of this tenant must select the nodes with pool=' + tenant"
  remedy: add that to its nodeSelector
