apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: harvester-guardrails-deletion-protection
  labels:
    guardrails.harvesterhci.io/rule: deletion-protection
spec:
  policyName: harvester-guardrails-deletion-protection
  validationActions: [Deny]
