files: [rule.yaml, tenants.yaml]
manifests:
  vm:
    apiVersion: kubevirt.io/v1
    kind: VirtualMachine
    metadata: {namespace: shop, name: web}
    spec:
      runStrategy: RerunOnFailure
      template: {spec: {domain: {devices: {}, resources: {limits: {cpu: "2", memory: 4Gi}}}}}
cases:
  - name: any node
    base: vm
    verdict: deny
    message: >-
      [node-pool] spec.template.spec.nodeSelector: a VM of this tenant must select the nodes with pool=shop; add that to its nodeSelector
  - name: another tenant's pool
    base: vm
    edits: [{op: add, path: /spec/template/spec/nodeSelector/pool, value: lab}]
    verdict: deny
    message: >-
      [node-pool] spec.template.spec.nodeSelector: a VM of this tenant must select the nodes with pool=shop; add that to its nodeSelector
  - name: its own pool
    base: vm
    edits: [{op: add, path: /spec/template/spec/nodeSelector/pool, value: shop}]
    verdict: allow
  - name: no tenant
    base: vm
    edits: [{op: replace, path: /metadata/namespace, value: default}]
    verdict: allow
