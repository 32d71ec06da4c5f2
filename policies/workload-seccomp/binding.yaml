apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: harvester-guardrails-workload-seccomp
  labels:
    guardrails.harvesterhci.io/rule: workload-seccomp
spec:
  policyName: harvester-guardrails-workload-seccomp
  validationActions: [Deny]
