apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: harvester-guardrails-workload-labels
  labels:
    guardrails.harvesterhci.io/rule: workload-labels
spec:
  policyName: harvester-guardrails-workload-labels
  validationActions: [Deny]
