config:
  rules:
    workload-limits: {mode: warn}
  tenants:
    - name: data
      namespaceSelector: {matchLabels: {tenant: data}}
      rules:
        vm-grace-period: {minSeconds: 300}
  exceptions:
    - {rule: vm-quota, namespace: audit-ml, reason: "<b>until</b> the new nodes arrive"}
