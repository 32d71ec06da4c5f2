files: [rule.yaml, state.yaml]
manifests:
  vm:
    apiVersion: kubevirt.io/v1
    kind: VirtualMachine
    metadata: {namespace: shop, name: prod-web-01}
    spec:
      runStrategy: RerunOnFailure
      template: {spec: {domain: {devices: {}, resources: {limits: {cpu: "2", memory: 4Gi}}}}}
cases:
  - {name: by the scheme, base: vm, verdict: allow}
  - name: another environment
    base: vm
    edits: [{op: replace, path: /metadata/name, value: test-web-01}]
    verdict: warn
    message: "[naming-scheme] metadata.name: the name is not of the form prod-role-01; choose such a name"
  - name: no number
    base: vm
    edits: [{op: replace, path: /metadata/name, value: prod-web}]
    verdict: warn
    message: "[naming-scheme] metadata.name: the name is not of the form prod-role-01; choose such a name"
  - name: a namespace without an environment
    base: vm
    edits: [{op: replace, path: /metadata, value: {namespace: default, name: anything}}]
    verdict: allow
