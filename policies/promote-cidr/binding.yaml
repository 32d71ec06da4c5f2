apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: harvester-guardrails-promote-cidr
  labels:
    guardrails.harvesterhci.io/rule: promote-cidr
spec:
  policyName: harvester-guardrails-promote-cidr
  validationActions: [Deny]
