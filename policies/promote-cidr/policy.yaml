# Keeps the networks that a promoted node is given equal to those the cluster was installed with.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: harvester-guardrails-promote-cidr
  labels:
    guardrails.harvesterhci.io/rule: promote-cidr
spec:
  failurePolicy: Fail
  matchConstraints:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: fleet-local
    resourceRules:
      - apiGroups: [management.cattle.io]
        apiVersions: [v3]
        operations: [UPDATE]
        resources: [managedcharts]
        resourceNames: [harvester]
  variables:
    - name: applies
      expression: "true"
    - name: defaults
      expression: >-
        {'clusterPodCIDR': '10.52.0.0/16', 'clusterServiceCIDR': '10.53.0.0/16', 'clusterDNS': '10.53.0.10'}
    # New, then old. Chart values have no schema, so each level may hold anything.
    - name: promote
      expression: >-
        [dyn(object), dyn(oldObject)]
          .map(o, o.?spec.?values.orValue(null))
          .map(v, type(v) == map ? v.?promote.orValue(null) : dyn(null))
          .map(p, type(p) == map ? p : dyn({}))
    - name: keys
      expression: >-
        ['clusterPodCIDR', 'clusterServiceCIDR', 'clusterDNS'].map(key, {
          'name': dyn(key),
          'now': key in variables.promote[0] ? dyn(variables.promote[0][key]) : dyn(variables.defaults[key]),
          'before': key in variables.promote[1] ? dyn(variables.promote[1][key]) : dyn(variables.defaults[key])
        })
    # An old value that is empty or not text is already broken, and must stay repairable.
    - name: changed
      expression: >-
        variables.keys.filter(k, variables.applies && type(k.before) == string && k.before != '' && k.now != k.before)
  validations:
    - expression: size(variables.changed) == 0
      reason: Invalid
      messageExpression: >-
        variables.changed.map(k,
          '[promote-cidr] spec.values.promote.' + string(k.name) + ': would change from ' + strings.quote(k.before) + ' to ' +
          (type(k.now) == string ? strings.quote(k.now) : k.now == null ? 'null' : 'a value that is not text') +
          (k.name in variables.promote[0] ? '' : ' (the default of a missing key)') +
          ', and a node promoted later would not match the cluster; keep ' + strings.quote(k.before)
        ).join(' | ')
      message: >-
        [promote-cidr] spec.values.promote: the pod CIDR, service CIDR or cluster DNS would change; keep the stored values
