files: [policy.yaml]
manifests:
  map: {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default}}
cases:
  - {name: passes, base: map, verdict: deny, message: refused}
  - {name: fails, base: map, verdict: allow}
