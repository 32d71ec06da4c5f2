# Only warns: Fleet writes this ConfigMap, and an upgrade must be free to rewrite the script.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: harvester-guardrails-promote-cidr-helpers
  labels:
    guardrails.harvesterhci.io/rule: promote-cidr
spec:
  failurePolicy: Ignore
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: harvester-system
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [configmaps]
        resourceNames: [harvester-helpers]
  variables:
    - name: applies
      expression: "true"
    # The settings among the script's lines: new, then old.
    - name: lines
      expression: >-
        [object, oldObject].map(o, o.?data[?'promote.sh'].orValue('')
          .findAll('(?m)^[ \\t]*(cluster-cidr|service-cidr|cluster-dns):.*$').map(line, line.trim()))
    - name: changed
      expression: >-
        ['cluster-cidr', 'service-cidr', 'cluster-dns']
          .map(key, [key] + variables.lines.map(side,
            side.filter(line, line.startsWith(key + ':')).map(line, line.substring(size(key) + 1).trim()).join(', ')))
          .map(k, {'name': string(k[0]), 'now': string(k[1]), 'before': string(k[2])})
          .filter(k, variables.applies && k.before != '' && k.now != k.before)
  validations:
    - expression: size(variables.changed) == 0
      reason: Invalid
      messageExpression: >-
        variables.changed.map(k,
          '[promote-cidr] data[promote.sh]: ' + k.name + ' changes from ' + strings.quote(k.before) + ' to ' + strings.quote(k.now) +
          ', and a node promoted later would not match the cluster; restore ' + strings.quote(k.before)
        ).join(' | ')
      message: >-
        [promote-cidr] data[promote.sh]: cluster-cidr, service-cidr or cluster-dns changes; restore the old lines
