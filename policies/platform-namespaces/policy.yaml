# Refuses to delete a namespace that the platform cannot run without. No account is exempt.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: harvester-guardrails-platform-namespaces
  labels:
    guardrails.harvesterhci.io/rule: platform-namespaces
  annotations:
    guardrails.harvesterhci.io/settings: '{"namespaces": []}'
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [DELETE]
        resources: [namespaces]
  matchConditions:
    # A deletion under way cannot be taken back, and refusing its last step would only hang it.
    - name: not-yet-terminating
      expression: "!has(oldObject.metadata.deletionTimestamp)"
  variables:
    - name: applies
      expression: "true"
    - name: namespaces
      expression: "[]"
    # Not those of Cluster API and of optional add-ons, which the platform installs and removes itself.
    - name: platform
      expression: >-
        ['harvester-system', 'harvester-public', 'longhorn-system', 'fleet-local', 'local', 'cattle-system',
         'cattle-fleet-system', 'cattle-fleet-local-system', 'cattle-fleet-clusters-system',
         'cattle-dashboards', 'cattle-monitoring-system', 'cattle-logging-system']
  validations:
    - expression: "!variables.applies || !(oldObject.metadata.name in variables.platform || oldObject.metadata.name in variables.namespaces)"
      reason: Invalid
      messageExpression: >-
        '[platform-namespaces] metadata.name: the platform cannot run without namespace ' + strings.quote(oldObject.metadata.name) +
        '; if it really must go, add an exception for it first'
      message: >-
        [platform-namespaces] metadata.name: the platform cannot run without this namespace;
        if it really must go, add an exception for it first
