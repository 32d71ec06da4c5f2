values: site.values.yaml
manifests:
  backup: {apiVersion: v1, kind: Namespace, metadata: {name: backup}}
  longhorn-system: {apiVersion: v1, kind: Namespace, metadata: {name: longhorn-system}}
  cattle-logging-system: {apiVersion: v1, kind: Namespace, metadata: {name: cattle-logging-system}}
cases:
  - name: a namespace that the site added
    base: backup
    operation: DELETE
    verdict: deny
    message: >-
      [platform-namespaces] metadata.name: the platform cannot run without namespace "backup";
      if it really must go, add an exception for it first
  - name: the platform's own are still kept
    base: longhorn-system
    operation: DELETE
    verdict: deny
    message: >-
      [platform-namespaces] metadata.name: the platform cannot run without namespace "longhorn-system";
      if it really must go, add an exception for it first
  - name: an exception lifts one of them
    base: cattle-logging-system
    operation: DELETE
    verdict: allow
