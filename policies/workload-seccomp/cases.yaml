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
  - name: containers inherit the pod's profile
    base: deployment
    verdict: allow
  - name: each container has its own
    base: deployment
    edits:
      - {op: remove, path: /spec/template/spec/securityContext}
      - {op: add, path: /spec/template/spec/containers/0/securityContext/seccompProfile, value: {type: Localhost, localhostProfile: app.json}}
      - {op: add, path: /spec/template/spec/initContainers/0/securityContext/seccompProfile, value: {type: RuntimeDefault}}
    verdict: allow
  - name: no profile
    base: deployment
    edits:
      - {op: remove, path: /spec/template/spec/securityContext}
    verdict: deny
    message: >-
      [workload-seccomp] spec.template.spec.initContainers[0].securityContext.seccompProfile.type: container "setup" has no
      seccomp profile; use RuntimeDefault or Localhost, on the container or the pod | [workload-seccomp]
      spec.template.spec.containers[0].securityContext.seccompProfile.type: container "app" has no seccomp profile; use
      RuntimeDefault or Localhost, on the container or the pod
  - name: a container overrides the pod's
    base: deployment
    edits:
      - {op: add, path: /spec/template/spec/containers/0/securityContext/seccompProfile, value: {type: Unconfined}}
    verdict: deny
    message: >-
      [workload-seccomp] spec.template.spec.containers[0].securityContext.seccompProfile.type: container "app" has the seccomp
      profile "Unconfined"; use RuntimeDefault or Localhost, on the container or the pod
  - name: a container inherits Unconfined
    base: deployment
    edits:
      - {op: add, path: /spec/template/spec/securityContext/seccompProfile/type, value: Unconfined}
      - {op: add, path: /spec/template/spec/containers/0/securityContext/seccompProfile, value: {type: RuntimeDefault}}
    verdict: deny
    message: >-
      [workload-seccomp] spec.template.spec.initContainers[0].securityContext.seccompProfile.type: container "setup" has the
      seccomp profile "Unconfined"; use RuntimeDefault or Localhost, on the container or the pod
  - name: a Windows pod cannot have a profile
    base: deployment
    edits:
      - {op: remove, path: /spec/template/spec/securityContext}
      - {op: add, path: /spec/template/spec/os/name, value: windows}
    verdict: allow
  - name: a Windows template turns into a Linux one
    base: deployment
    operation: UPDATE
    old:
      - {op: remove, path: /spec/template/spec/securityContext}
      - {op: add, path: /spec/template/spec/os/name, value: windows}
    edits:
      - {op: remove, path: /spec/template/spec/os}
    verdict: deny
    message: >-
      [workload-seccomp] spec.template.spec.initContainers[0].securityContext.seccompProfile.type: container "setup" has no
      seccomp profile; use RuntimeDefault or Localhost, on the container or the pod | [workload-seccomp]
      spec.template.spec.containers[0].securityContext.seccompProfile.type: container "app" has no seccomp profile; use
      RuntimeDefault or Localhost, on the container or the pod
  - name: an old violator gets a new image
    base: deployment
    operation: UPDATE
    old:
      - {op: remove, path: /spec/template/spec/securityContext}
    edits:
      - {op: add, path: /spec/template/spec/containers/0/image, value: app2}
    verdict: allow
  - name: an old violator becomes Unconfined
    base: deployment
    operation: UPDATE
    old:
      - {op: remove, path: /spec/template/spec/securityContext}
    edits:
      - {op: add, path: /spec/template/spec/containers/0/securityContext/seccompProfile, value: {type: Unconfined}}
    verdict: deny
    message: >-
      [workload-seccomp] spec.template.spec.containers[0].securityContext.seccompProfile.type: container "app" has the seccomp
      profile "Unconfined"; use RuntimeDefault or Localhost, on the container or the pod
  - name: an old violator stops being Unconfined
    base: deployment
    operation: UPDATE
    old:
      - {op: remove, path: /spec/template/spec/securityContext}
      - {op: add, path: /spec/template/spec/containers/0/securityContext/seccompProfile, value: {type: Unconfined}}
    edits:
      - {op: remove, path: /spec/template/spec/containers/0/securityContext/seccompProfile}
    verdict: allow
  - name: a debug container inherits the pod's profile
    base: pod
    operation: UPDATE
    subresource: ephemeralcontainers
    edits:
      - {op: add, path: /spec/ephemeralContainers, value: [{name: debug, image: debug}]}
    verdict: allow
  - name: a debug container is Unconfined
    base: pod
    operation: UPDATE
    subresource: ephemeralcontainers
    edits:
      - {op: add, path: /spec/ephemeralContainers, value: [{name: debug, image: debug, securityContext: {seccompProfile: {type: Unconfined}}}]}
    verdict: deny
    message: >-
      [workload-seccomp] spec.ephemeralContainers[0].securityContext.seccompProfile.type: container "debug" has the seccomp
      profile "Unconfined"; use RuntimeDefault or Localhost, on the container or the pod
