files: [policy.yaml, binding.yaml]
manifests:
  deployment:
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: tenant}
    spec:
      replicas: 0
      selector: {matchLabels: {app: web}}
      template:
        metadata:
          labels: {app: web, team: shop}
        spec: &pod
          securityContext: {seccompProfile: {type: RuntimeDefault}}
          initContainers:
            - {name: setup, image: setup, resources: {limits: {cpu: 100m, memory: 64Mi}}}
          containers:
            - {name: app, image: app, resources: {limits: {cpu: 1, memory: 1Gi}}}
  pod:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: tenant, labels: {team: shop}}
    spec: *pod
cases:
  - name: the template has the label
    base: deployment
    verdict: allow
  - name: only the Deployment has it
    base: deployment
    edits:
      - {op: remove, path: /spec/template/metadata/labels/team}
      - {op: add, path: /metadata/labels/team, value: shop}
    verdict: deny
    message: >-
      [workload-labels] spec.template.metadata.labels: the required pod label "team" is missing or empty; give it a value
  - name: the label is empty
    base: deployment
    edits:
      - {op: add, path: /spec/template/metadata/labels/team, value: ""}
    verdict: deny
    message: >-
      [workload-labels] spec.template.metadata.labels: the required pod label "team" is missing or empty; give it a value
  - name: a pod has no labels
    base: pod
    edits:
      - {op: remove, path: /metadata/labels}
    verdict: deny
    message: >-
      [workload-labels] metadata.labels: the required pod label "team" is missing or empty; give it a value
  - name: remove the label from a pod
    base: pod
    operation: UPDATE
    edits:
      - {op: remove, path: /metadata/labels/team}
    verdict: deny
    message: >-
      [workload-labels] metadata.labels: the required pod label "team" is missing or empty; give it a value
  - name: change its value
    base: pod
    operation: UPDATE
    edits:
      - {op: add, path: /metadata/labels/team, value: billing}
    verdict: allow
  - name: an old violator gets a new image
    base: deployment
    operation: UPDATE
    old:
      - {op: remove, path: /spec/template/metadata/labels/team}
    edits:
      - {op: add, path: /spec/template/spec/containers/0/image, value: app2}
    verdict: allow
