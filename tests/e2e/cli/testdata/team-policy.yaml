apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: guest-size}
spec:
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints:
    resourceRules:
      - {apiGroups: [kubevirt.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [virtualmachines]}
  validations:
    - expression: quantity(object.spec.template.spec.domain.memory.guest).compareTo(quantity(params.data.max)) <= 0
      messageExpression: "'spec.template.spec.domain.memory.guest: ' + object.spec.template.spec.domain.memory.guest + ' is above ' + params.data.max"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: guest-size}
spec:
  policyName: guest-size
  validationActions: [Deny]
  paramRef: {name: guest-size, namespace: policies, parameterNotFoundAction: Deny}
