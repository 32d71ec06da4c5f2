files: [rule.yaml]
manifests:
  vm:
    apiVersion: kubevirt.io/v1
    kind: VirtualMachine
    metadata: {namespace: shop, name: web, labels: {owner: web-team}}
    spec:
      runStrategy: RerunOnFailure
      template: {spec: {domain: {devices: {}, resources: {limits: {cpu: "2", memory: 4Gi}}}}}
cases:
  - {name: with an owner, base: vm, verdict: allow}
  - name: without one
    base: vm
    edits: [{op: remove, path: /metadata/labels}]
    verdict: deny
    message: >-
      [owner-label] metadata.labels: the label "owner" is missing or empty; set it to the team that answers for this VM
  - name: the label is emptied
    base: vm
    operation: UPDATE
    edits: [{op: replace, path: /metadata/labels/owner, value: ""}]
    verdict: deny
    message: >-
      [owner-label] metadata.labels: the label "owner" is missing or empty; set it to the team that answers for this VM
  - name: an old VM without one is stopped
    base: vm
    operation: UPDATE
    old: [{op: remove, path: /metadata/labels}]
    edits: [{op: replace, path: /spec/runStrategy, value: Halted}]
    verdict: allow
