apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: harvester-guardrails-vmimage-provisioners
  labels:
    guardrails.harvesterhci.io/rule: vmimage-provisioners
spec:
  policyName: harvester-guardrails-vmimage-provisioners
  validationActions: [Deny]
  # The lists live where tenants cannot edit them. A namespace without one is not restricted.
  paramRef:
    namespace: harvester-guardrails
    selector:
      matchLabels:
        guardrails.harvesterhci.io/rule: vmimage-provisioners
    parameterNotFoundAction: Allow
