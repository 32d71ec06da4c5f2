apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: harvester-guardrails-workload-limits
  labels:
    guardrails.harvesterhci.io/rule: workload-limits
spec:
  policyName: harvester-guardrails-workload-limits
  validationActions: [Deny]
