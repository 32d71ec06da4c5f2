files: [policy.yaml, binding.yaml]
manifests:
  vm:
    apiVersion: kubevirt.io/v1
    kind: VirtualMachine
    metadata:
      name: precious
      namespace: tenant
      labels: &protected {guardrails.harvesterhci.io/protected: "true"}
    spec:
      runStrategy: Halted
      template: {spec: {domain: {devices: {}}}}
  claim:
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: precious, namespace: tenant, labels: *protected}
    spec:
      accessModes: [ReadWriteMany]
      resources: {requests: {storage: 1Gi}}
  namespace:
    apiVersion: v1
    kind: Namespace
    metadata: {name: precious, labels: *protected}
cases:
  - name: delete a protected VirtualMachine
    base: vm
    operation: DELETE
    verdict: deny
    message: >-
      [deletion-protection] metadata.labels[guardrails.harvesterhci.io/protected]: VirtualMachine "precious" is protected from
      deletion; remove this label first
  - name: delete an unlabelled VirtualMachine
    base: vm
    operation: DELETE
    old:
      - {op: remove, path: /metadata/labels}
    verdict: allow
  - name: delete a protected PersistentVolumeClaim
    base: claim
    operation: DELETE
    verdict: deny
    message: >-
      [deletion-protection] metadata.labels[guardrails.harvesterhci.io/protected]: PersistentVolumeClaim "precious" is
      protected from deletion; remove this label first
  - name: delete an unlabelled PersistentVolumeClaim
    base: claim
    operation: DELETE
    old:
      - {op: remove, path: /metadata/labels}
    verdict: allow
  - name: delete a protected Namespace
    base: namespace
    operation: DELETE
    verdict: deny
    message: >-
      [deletion-protection] metadata.labels[guardrails.harvesterhci.io/protected]: Namespace "precious" is protected from
      deletion; remove this label first
  - name: delete an unlabelled Namespace
    base: namespace
    operation: DELETE
    old:
      - {op: remove, path: /metadata/labels}
    verdict: allow
  - name: delete with the label set to false
    base: vm
    operation: DELETE
    old:
      - {op: add, path: /metadata/labels/guardrails.harvesterhci.io~1protected, value: "false"}
    verdict: allow
  - name: the garbage collector is not exempt
    base: claim
    operation: DELETE
    user: system:serviceaccount:kube-system:generic-garbage-collector
    verdict: deny
    message: >-
      [deletion-protection] metadata.labels[guardrails.harvesterhci.io/protected]: PersistentVolumeClaim "precious" is
      protected from deletion; remove this label first
  - name: finish a deletion that is under way
    base: vm
    operation: DELETE
    old:
      - {op: add, path: /metadata/finalizers, value: [example.com/hold]}
      - {op: add, path: /metadata/deletionTimestamp, value: "2026-01-01T00:00:00Z"}
    verdict: allow
  - name: remove the label
    base: vm
    operation: UPDATE
    edits:
      - {op: remove, path: /metadata/labels/guardrails.harvesterhci.io~1protected}
    verdict: allow
