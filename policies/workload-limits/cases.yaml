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
  - name: every container has limits
    base: deployment
    verdict: allow
  - name: a container and an init container lack some
    base: deployment
    edits:
      - {op: remove, path: /spec/template/spec/containers/0/resources}
      - {op: remove, path: /spec/template/spec/initContainers/0/resources/limits/memory}
    verdict: deny
    message: >-
      [workload-limits] spec.template.spec.containers[0].resources.limits.cpu: container "app" has no cpu limit; set one |
      [workload-limits] spec.template.spec.initContainers[0].resources.limits.memory: container "setup" has no memory limit;
      set one | [workload-limits] spec.template.spec.containers[0].resources.limits.memory: container "app" has no memory
      limit; set one
  - name: zero is no limit
    base: deployment
    edits:
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/memory, value: 0Mi}
    verdict: deny
    message: >-
      [workload-limits] spec.template.spec.containers[0].resources.limits.memory: container "app" has no memory limit; set one
  - name: null resources
    base: deployment
    edits:
      - {op: add, path: /spec/template/spec/containers/0/resources, value: null}
    verdict: deny
    message: >-
      [workload-limits] spec.template.spec.containers[0].resources.limits.cpu: container "app" has no cpu limit; set one |
      [workload-limits] spec.template.spec.containers[0].resources.limits.memory: container "app" has no memory limit; set one
  - name: many faults still name every container
    base: deployment
    edits:
      - {op: add, path: /spec/template/spec/containers, value: [{name: a, image: x}, {name: b, image: x}, {name: c, image: x}, {name: d, image: x}, {name: e, image: x}, {name: f, image: x}, {name: g, image: x}, {name: h, image: x}, {name: i, image: x}]}
    verdict: deny
    message: >-
      [workload-limits] spec.template.spec: a cpu or memory limit is missing or too high in containers a, b, c, d, e, f, g, h,
      i; set both on each
  - name: remove a limit
    base: deployment
    operation: UPDATE
    edits:
      - {op: remove, path: /spec/template/spec/containers/0/resources/limits/cpu}
    verdict: deny
    message: >-
      [workload-limits] spec.template.spec.containers[0].resources.limits.cpu: container "app" has no cpu limit; set one
  - name: an old violator gets a new image and more replicas
    base: deployment
    operation: UPDATE
    old:
      - {op: remove, path: /spec/template/spec/containers/0/resources}
    edits:
      - {op: add, path: /spec/template/spec/containers/0/image, value: app2}
      - {op: add, path: /spec/replicas, value: 3}
    verdict: allow
  - name: an old violator is partly repaired
    base: deployment
    operation: UPDATE
    old:
      - {op: remove, path: /spec/template/spec/containers/0/resources}
    edits:
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/cpu, value: 1}
    verdict: allow
  - name: an old violator gains a container with limits
    base: deployment
    operation: UPDATE
    old:
      - {op: remove, path: /spec/template/spec/containers/0/resources}
    edits:
      - {op: add, path: /spec/template/spec/containers/0, value: {name: proxy, image: proxy, resources: {limits: {cpu: 1, memory: 1Gi}}}}
    verdict: allow
  - name: an old violator gains a container without
    base: deployment
    operation: UPDATE
    old:
      - {op: remove, path: /spec/template/spec/containers/0/resources}
    edits:
      - {op: add, path: /spec/template/spec/containers/0, value: {name: proxy, image: proxy, resources: {limits: {cpu: 1}}}}
    verdict: deny
    message: >-
      [workload-limits] spec.template.spec.containers[0].resources.limits.memory: container "proxy" has no memory limit; set
      one
  - name: an old violating pod is relabelled
    base: pod
    operation: UPDATE
    old:
      - {op: remove, path: /spec/containers/0/resources}
    edits:
      - {op: add, path: /metadata/labels/tier, value: front}
    verdict: allow
