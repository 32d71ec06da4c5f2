# Refuses to delete a labelled object. No account is exempt, so cascading deletes stop here too.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: harvester-guardrails-deletion-protection
  labels:
    guardrails.harvesterhci.io/rule: deletion-protection
spec:
  failurePolicy: Fail
  matchConstraints:
    objectSelector:
      matchLabels:
        guardrails.harvesterhci.io/protected: "true"
    resourceRules:
      - apiGroups: [kubevirt.io]
        apiVersions: [v1]
        operations: [DELETE]
        resources: [virtualmachines]
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [DELETE]
        resources: [persistentvolumeclaims, namespaces]
  matchConditions:
    # A deletion under way cannot be taken back, and refusing its last step would only hang it.
    - name: not-yet-terminating
      expression: "!has(oldObject.metadata.deletionTimestamp)"
  variables:
    - name: applies
      expression: "true"
  validations:
    - expression: "!variables.applies"
      reason: Invalid
      messageExpression: >-
        '[deletion-protection] metadata.labels[guardrails.harvesterhci.io/protected]: ' + request.kind.kind + ' ' +
        strings.quote(oldObject.metadata.name) + ' is protected from deletion; remove this label first'
      message: >-
        [deletion-protection] metadata.labels[guardrails.harvesterhci.io/protected]: the object is protected from deletion;
        remove this label first
