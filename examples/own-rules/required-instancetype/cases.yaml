files: [rule.yaml]
manifests:
  vm:
    apiVersion: kubevirt.io/v1
    kind: VirtualMachine
    metadata: {namespace: shop, name: web}
    spec:
      runStrategy: RerunOnFailure
      instancetype: {name: u1.medium}
      template: {spec: {domain: {devices: {}}}}
cases:
  - {name: the cluster's, base: vm, verdict: allow}
  - name: none
    base: vm
    edits: [{op: remove, path: /spec/instancetype}]
    verdict: deny
    message: >-
      [required-instancetype] spec.instancetype: a VM must take its size from a cluster instancetype;
      choose one of kubectl get virtualmachineclusterinstancetypes
  - name: the tenant's own
    base: vm
    edits: [{op: add, path: /spec/instancetype/kind, value: VirtualMachineInstancetype}]
    verdict: deny
    message: >-
      [required-instancetype] spec.instancetype: a VM must take its size from a cluster instancetype;
      choose one of kubectl get virtualmachineclusterinstancetypes
