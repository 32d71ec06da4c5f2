files: [policy.yaml, binding.yaml]
manifests:
  harvester-system: {apiVersion: v1, kind: Namespace, metadata: {name: harvester-system}}
  longhorn-system: {apiVersion: v1, kind: Namespace, metadata: {name: longhorn-system}}
  fleet-local: {apiVersion: v1, kind: Namespace, metadata: {name: fleet-local}}
  harvester-system-2: {apiVersion: v1, kind: Namespace, metadata: {name: harvester-system-2}}
  cattle-provisioning-capi-system: {apiVersion: v1, kind: Namespace, metadata: {name: cattle-provisioning-capi-system}}
  rancher-vcluster: {apiVersion: v1, kind: Namespace, metadata: {name: rancher-vcluster}}
cases:
  - name: Harvester's namespace
    base: harvester-system
    operation: DELETE
    verdict: deny
    message: >-
      [platform-namespaces] metadata.name: the platform cannot run without namespace "harvester-system";
      if it really must go, add an exception for it first
  - name: Longhorn's namespace
    base: longhorn-system
    operation: DELETE
    verdict: deny
    message: >-
      [platform-namespaces] metadata.name: the platform cannot run without namespace "longhorn-system";
      if it really must go, add an exception for it first
  - name: Fleet's namespace, deleted by Rancher
    base: fleet-local
    operation: DELETE
    user: system:serviceaccount:cattle-system:rancher
    verdict: deny
    message: >-
      [platform-namespaces] metadata.name: the platform cannot run without namespace "fleet-local";
      if it really must go, add an exception for it first
  - name: a similar name
    base: harvester-system-2
    operation: DELETE
    verdict: allow
  - name: one that Rancher deletes in an upgrade
    base: cattle-provisioning-capi-system
    operation: DELETE
    verdict: allow
  - name: an optional add-on's
    base: rancher-vcluster
    operation: DELETE
    verdict: allow
  - name: a platform namespace is labelled
    base: harvester-system
    operation: UPDATE
    edits:
      - {op: add, path: /metadata/labels/team, value: platform}
    verdict: allow
