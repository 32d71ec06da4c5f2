files: [policy.yaml, binding.yaml, example/tenants.yaml]
manifests:
  image:
    apiVersion: harvesterhci.io/v1beta1
    kind: VirtualMachineImage
    metadata: {name: leap, namespace: gcluz-us-east}
    spec: {displayName: leap, sourceType: upload, backend: backingimage, targetStorageClassName: harvester-longhorn}
cases:
  - name: east uses its backend and class
    base: image
    verdict: allow
  - name: east uses cdi
    base: image
    edits:
      - {op: add, path: /spec/backend, value: cdi}
    verdict: deny
    message: >-
      [vmimage-provisioners] spec.backend: backend "cdi" is not allowed in namespace "gcluz-us-east"; use one of
      "backingimage"
  - name: east uses another class
    base: image
    edits:
      - {op: add, path: /spec/targetStorageClassName, value: lvm-striped}
    verdict: deny
    message: >-
      [vmimage-provisioners] spec.targetStorageClassName: storage class "lvm-striped" is not allowed in namespace
      "gcluz-us-east"; use one of "harvester-longhorn"
  - name: east breaks both lists
    base: image
    edits:
      - {op: add, path: /spec/backend, value: cdi}
      - {op: add, path: /spec/targetStorageClassName, value: lvm-striped}
    verdict: deny
    message: >-
      [vmimage-provisioners] spec.backend: backend "cdi" is not allowed in namespace "gcluz-us-east"; use one of
      "backingimage" | [vmimage-provisioners] spec.targetStorageClassName: storage class "lvm-striped" is not allowed in
      namespace "gcluz-us-east"; use one of "harvester-longhorn"
  - name: west uses entries that follow a comma and a space
    base: image
    edits:
      - {op: add, path: /metadata/namespace, value: gcluz-us-west}
      - {op: add, path: /spec/targetStorageClassName, value: lvm-striped}
    verdict: allow
  - name: west uses cdi
    base: image
    edits:
      - {op: add, path: /metadata/namespace, value: gcluz-us-west}
      - {op: add, path: /spec/backend, value: cdi}
      - {op: add, path: /spec/targetStorageClassName, value: v2-single-replica}
    verdict: allow
  - name: west uses part of a listed name
    base: image
    edits:
      - {op: add, path: /metadata/namespace, value: gcluz-us-west}
      - {op: add, path: /spec/targetStorageClassName, value: lvm}
    verdict: deny
    message: >-
      [vmimage-provisioners] spec.targetStorageClassName: storage class "lvm" is not allowed in namespace "gcluz-us-west"; use
      one of "v2-single-replica", "lvm-striped", "harvester-longhorn"
  - name: a namespace without lists
    base: image
    edits:
      - {op: add, path: /metadata/namespace, value: tenant}
      - {op: add, path: /spec/backend, value: cdi}
      - {op: add, path: /spec/targetStorageClassName, value: lvm-striped}
    verdict: allow
  - name: the default backend
    base: image
    edits:
      - {op: remove, path: /spec/backend}
    verdict: allow
  - name: a refused class in the annotation
    base: image
    edits:
      - {op: remove, path: /spec/targetStorageClassName}
      - {op: add, path: /metadata/annotations/harvesterhci.io~1storageClassName, value: nfs}
    verdict: deny
    message: >-
      [vmimage-provisioners] metadata.annotations[harvesterhci.io/storageClassName]: storage class "nfs" is not allowed in
      namespace "gcluz-us-east"; use one of "harvester-longhorn"
  - name: an empty field does not hide the annotation
    base: image
    edits:
      - {op: add, path: /spec/targetStorageClassName, value: ""}
      - {op: add, path: /metadata/annotations/harvesterhci.io~1storageClassName, value: nfs}
    verdict: deny
    message: >-
      [vmimage-provisioners] metadata.annotations[harvesterhci.io/storageClassName]: storage class "nfs" is not allowed in
      namespace "gcluz-us-east"; use one of "harvester-longhorn"
  - name: an allowed class in the annotation
    base: image
    edits:
      - {op: add, path: /spec/targetStorageClassName, value: ""}
      - {op: add, path: /metadata/annotations/harvesterhci.io~1storageClassName, value: harvester-longhorn}
    verdict: allow
  - name: an empty class is the same as none
    base: image
    edits:
      - {op: add, path: /spec/targetStorageClassName, value: ""}
    verdict: allow
  - name: an old violating image loses its finalizer
    base: image
    operation: UPDATE
    old:
      - {op: add, path: /spec/backend, value: cdi}
      - {op: add, path: /spec/targetStorageClassName, value: lvm-striped}
      - {op: add, path: /metadata/finalizers, value: [wrangler.cattle.io/vm-image-controller]}
    edits:
      - {op: remove, path: /metadata/finalizers}
    verdict: allow
  - name: an old violating image reports progress
    base: image
    operation: UPDATE
    old:
      - {op: add, path: /spec/backend, value: cdi}
      - {op: add, path: /spec/targetStorageClassName, value: lvm-striped}
    edits:
      - {op: add, path: /status/progress, value: 50}
    verdict: allow
  - name: Harvester fills in the class of an older image
    base: image
    operation: UPDATE
    old:
      - {op: remove, path: /spec/targetStorageClassName}
    edits:
      - {op: add, path: /spec/targetStorageClassName, value: nfs}
      - {op: add, path: /metadata/annotations/harvesterhci.io~1storageClassName, value: nfs}
    verdict: allow
  - name: Harvester copies the annotation to the field
    base: image
    operation: UPDATE
    old:
      - {op: remove, path: /spec/targetStorageClassName}
      - {op: add, path: /metadata/annotations/harvesterhci.io~1storageClassName, value: nfs}
    edits:
      - {op: add, path: /spec/targetStorageClassName, value: nfs}
    verdict: allow
  - name: change to a refused backend and class
    base: image
    operation: UPDATE
    edits:
      - {op: add, path: /spec/backend, value: cdi}
      - {op: add, path: /spec/targetStorageClassName, value: lvm-striped}
    verdict: deny
    message: >-
      [vmimage-provisioners] spec.backend: backend "cdi" is not allowed in namespace "gcluz-us-east"; use one of
      "backingimage" | [vmimage-provisioners] spec.targetStorageClassName: storage class "lvm-striped" is not allowed in
      namespace "gcluz-us-east"; use one of "harvester-longhorn"
  - name: change to an allowed backend and class
    base: image
    operation: UPDATE
    old:
      - {op: add, path: /spec/backend, value: cdi}
      - {op: add, path: /spec/targetStorageClassName, value: lvm-striped}
    edits:
      - {op: add, path: /spec/backend, value: backingimage}
      - {op: add, path: /spec/targetStorageClassName, value: harvester-longhorn}
    verdict: allow
  - name: Harvester recreates an image from a backup target, on the default class
    base: image
    user: system:serviceaccount:harvester-system:harvester
    edits: &restore
      - {op: add, path: /spec/sourceType, value: restore}
      - {op: add, path: /spec/targetStorageClassName, value: nfs}
    verdict: allow
  - name: a tenant restores an image on that class
    base: image
    edits: *restore
    verdict: deny
    message: &notNFS >-
      [vmimage-provisioners] spec.targetStorageClassName: storage class "nfs" is not allowed in namespace
      "gcluz-us-east"; use one of "harvester-longhorn"
  - name: Harvester exports a volume to that class for a tenant
    base: image
    user: system:serviceaccount:harvester-system:harvester
    edits:
      - {op: add, path: /spec/sourceType, value: export-from-volume}
      - {op: add, path: /spec/targetStorageClassName, value: nfs}
    verdict: deny
    message: *notNFS
  - name: vm-import is told where to choose the class
    base: image
    edits:
      - {op: add, path: /metadata/labels/migration.harvesterhci.io~1imported, value: "true"}
      - {op: add, path: /spec/targetStorageClassName, value: nfs}
    verdict: deny
    message: >-
      [vmimage-provisioners] spec.targetStorageClassName: storage class "nfs" is not allowed in namespace
      "gcluz-us-east"; use one of "harvester-longhorn", through spec.storageClass of the VirtualMachineImport
