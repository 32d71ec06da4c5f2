# A VM's name starts with its namespace's environment, as in prod-web-01.
apiVersion: guardrails.harvesterhci.io/v1beta1
kind: GuardrailRule
metadata:
  name: naming-scheme
spec:
  mode: warn
  subject: vm
  when: "'env' in namespaceLabels"
  require: vm.name.startsWith(namespaceLabels['env'] + '-') && vm.name.matches('^[a-z]+-[a-z]+-[0-9]{2}$')
  messageExpression: "'the name is not of the form ' + namespaceLabels['env'] + '-role-01'"
  remedy: choose such a name
