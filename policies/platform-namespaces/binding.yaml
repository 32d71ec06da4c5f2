apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: harvester-guardrails-platform-namespaces
  labels:
    guardrails.harvesterhci.io/rule: platform-namespaces
spec:
  policyName: harvester-guardrails-platform-namespaces
  validationActions: [Deny]
