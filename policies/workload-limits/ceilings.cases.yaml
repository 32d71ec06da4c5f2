values: ceilings.values.yaml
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
  - name: at the ceilings
    base: deployment
    edits:
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/cpu, value: 2000m}
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/memory, value: 4096Mi}
    verdict: allow
  - name: above the ceilings
    base: deployment
    edits:
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/cpu, value: 2.5}
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/memory, value: 8192Mi}
    verdict: deny
    message: >-
      [workload-limits] spec.template.spec.containers[0].resources.limits.cpu: container "app" has a cpu limit of 2500m; lower
      it to at most 2 | [workload-limits] spec.template.spec.containers[0].resources.limits.memory: container "app" has a
      memory limit of 8Gi; lower it to at most 4Gi
  - name: barely above a ceiling
    base: deployment
    edits:
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/cpu, value: 2.0001}
    verdict: deny
    message: >-
      [workload-limits] spec.template.spec.containers[0].resources.limits.cpu: container "app" has a cpu limit of 2001m; lower
      it to at most 2
  - name: a missing limit names the ceiling
    base: deployment
    edits:
      - {op: remove, path: /spec/template/spec/containers/0/resources/limits/cpu}
    verdict: deny
    message: >-
      [workload-limits] spec.template.spec.containers[0].resources.limits.cpu: container "app" has no cpu limit; set one of at
      most 2
  - name: an old excess is kept
    base: deployment
    operation: UPDATE
    old:
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/cpu, value: 8}
    edits:
      - {op: add, path: /spec/template/spec/containers/0/image, value: app2}
    verdict: allow
  - name: an old excess is lowered
    base: deployment
    operation: UPDATE
    old:
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/cpu, value: 8}
    edits:
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/cpu, value: 4}
    verdict: allow
  - name: an old excess is raised
    base: deployment
    operation: UPDATE
    old:
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/cpu, value: 8}
    edits:
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/cpu, value: 9}
    verdict: deny
    message: >-
      [workload-limits] spec.template.spec.containers[0].resources.limits.cpu: container "app" has a cpu limit of 9; lower it
      to at most 2
  - name: an old excess becomes unlimited
    base: deployment
    operation: UPDATE
    old:
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/cpu, value: 8}
    edits:
      - {op: remove, path: /spec/template/spec/containers/0/resources/limits/cpu}
    verdict: deny
    message: >-
      [workload-limits] spec.template.spec.containers[0].resources.limits.cpu: container "app" has no cpu limit; set one of at
      most 2
  - name: an unlimited container gets a high limit
    base: deployment
    operation: UPDATE
    old:
      - {op: remove, path: /spec/template/spec/containers/0/resources/limits/cpu}
    edits:
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/cpu, value: 8}
    verdict: allow
  - name: a pod is resized up to the ceiling
    base: pod
    operation: UPDATE
    subresource: resize
    edits:
      - {op: add, path: /spec/containers/0/resources/limits/cpu, value: 2}
      - {op: add, path: /spec/containers/0/resources/requests/cpu, value: 2}
    verdict: allow
  - name: a pod is resized past it
    base: pod
    operation: UPDATE
    subresource: resize
    edits:
      - {op: add, path: /spec/containers/0/resources/limits/cpu, value: 3}
      - {op: add, path: /spec/containers/0/resources/requests/cpu, value: 3}
    verdict: deny
    message: >-
      [workload-limits] spec.containers[0].resources.limits.cpu: container "app" has a cpu limit of 3; lower it to at most 2
