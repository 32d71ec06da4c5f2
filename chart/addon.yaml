# The add-on has a namespace of its own. Whoever can write there can switch the
# guardrails off, so keep it out of every tenant's project.
apiVersion: v1
kind: Namespace
metadata:
  name: harvester-guardrails
---
apiVersion: harvesterhci.io/v1beta1
kind: Addon
metadata:
  name: harvester-guardrails
  namespace: harvester-guardrails
  labels:
    # Harvester 1.7 and later refuse to delete an add-on without this label.
    addon.harvesterhci.io/experimental: "true"
spec:
  # `make dist` sets repo and version.
  repo: ""
  chart: harvester-guardrails
  version: ""
  enabled: false
  valuesContent: |
    config:
      # deny, warn, audit or disabled. With workloads already running, start
      # with audit, read the findings, then move to warn and deny.
      mode: deny
      # rules:
      #   vm-grace-period: {maxSeconds: 3600}
      # tenants:                # the first match wins
      #   - name: onboarding
      #     namespaceSelector: {matchLabels: {tenant: trial}}
      #     mode: warn
      # exceptions:
      #   - {rule: vm-quota, namespace: db, name: "pg-*", reason: "migration"}
