# What the three workload rules have in common. Each base breaks all three.
files:
  - workload-labels/policy.yaml
  - workload-labels/binding.yaml
  - workload-limits/policy.yaml
  - workload-limits/binding.yaml
  - workload-seccomp/policy.yaml
  - workload-seccomp/binding.yaml
  - workloads.namespaces.yaml
manifests:
  Pod:
    apiVersion: v1
    kind: Pod
    metadata: &metadata {name: web, namespace: tenant}
    spec: &pod
      containers: &containers [{name: app, image: app, resources: {limits: {memory: 1Gi}}}]
  ReplicationController:
    apiVersion: v1
    kind: ReplicationController
    metadata: *metadata
    spec: {selector: {app: web}, template: &template {metadata: {labels: {app: web}}, spec: *pod}}
  Deployment:
    apiVersion: apps/v1
    kind: Deployment
    metadata: *metadata
    spec: &replicated {selector: {matchLabels: {app: web}}, template: *template}
  ReplicaSet:
    apiVersion: apps/v1
    kind: ReplicaSet
    metadata: *metadata
    spec: *replicated
  StatefulSet:
    apiVersion: apps/v1
    kind: StatefulSet
    metadata: *metadata
    spec: *replicated
  DaemonSet:
    apiVersion: apps/v1
    kind: DaemonSet
    metadata: *metadata
    spec: *replicated
  Job:
    apiVersion: batch/v1
    kind: Job
    metadata: *metadata
    spec: &job {template: {spec: {restartPolicy: Never, containers: *containers}}}
  CronJob:
    apiVersion: batch/v1
    kind: CronJob
    metadata: *metadata
    spec: {schedule: "@yearly", jobTemplate: {spec: *job}}
cases:
  - name: a violating Pod
    base: Pod
    verdict: deny
    message: |-
      [workload-labels] metadata.labels: the required pod label "team" is missing or empty; give it a value
      [workload-limits] spec.containers[0].resources.limits.cpu: container "app" has no cpu limit; set one
      [workload-seccomp] spec.containers[0].securityContext.seccompProfile.type: container "app" has no seccomp profile; use RuntimeDefault or Localhost, on the container or the pod
  - name: a compliant Pod
    base: Pod
    edits:
      - {op: add, path: /metadata/labels/team, value: shop}
      - {op: add, path: /spec/containers/0/resources/limits/cpu, value: 1}
      - {op: add, path: /spec/securityContext/seccompProfile/type, value: RuntimeDefault}
    verdict: allow
  - name: an old violating Pod is annotated
    base: Pod
    operation: UPDATE
    edits:
      - {op: add, path: /metadata/annotations/note, value: old}
    verdict: allow
  - name: a violating ReplicationController
    base: ReplicationController
    verdict: deny
    message: |-
      [workload-labels] spec.template.metadata.labels: the required pod label "team" is missing or empty; give it a value
      [workload-limits] spec.template.spec.containers[0].resources.limits.cpu: container "app" has no cpu limit; set one
      [workload-seccomp] spec.template.spec.containers[0].securityContext.seccompProfile.type: container "app" has no seccomp profile; use RuntimeDefault or Localhost, on the container or the pod
  - name: a compliant ReplicationController
    base: ReplicationController
    edits:
      - {op: add, path: /spec/template/metadata/labels/team, value: shop}
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/cpu, value: 1}
      - {op: add, path: /spec/template/spec/securityContext/seccompProfile/type, value: RuntimeDefault}
    verdict: allow
  - name: an old violating ReplicationController is annotated
    base: ReplicationController
    operation: UPDATE
    edits:
      - {op: add, path: /metadata/annotations/note, value: old}
    verdict: allow
  - name: a violating Deployment
    base: Deployment
    verdict: deny
    message: |-
      [workload-labels] spec.template.metadata.labels: the required pod label "team" is missing or empty; give it a value
      [workload-limits] spec.template.spec.containers[0].resources.limits.cpu: container "app" has no cpu limit; set one
      [workload-seccomp] spec.template.spec.containers[0].securityContext.seccompProfile.type: container "app" has no seccomp profile; use RuntimeDefault or Localhost, on the container or the pod
  - name: a compliant Deployment
    base: Deployment
    edits:
      - {op: add, path: /spec/template/metadata/labels/team, value: shop}
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/cpu, value: 1}
      - {op: add, path: /spec/template/spec/securityContext/seccompProfile/type, value: RuntimeDefault}
    verdict: allow
  - name: an old violating Deployment is annotated
    base: Deployment
    operation: UPDATE
    edits:
      - {op: add, path: /metadata/annotations/note, value: old}
    verdict: allow
  - name: a violating ReplicaSet
    base: ReplicaSet
    verdict: deny
    message: |-
      [workload-labels] spec.template.metadata.labels: the required pod label "team" is missing or empty; give it a value
      [workload-limits] spec.template.spec.containers[0].resources.limits.cpu: container "app" has no cpu limit; set one
      [workload-seccomp] spec.template.spec.containers[0].securityContext.seccompProfile.type: container "app" has no seccomp profile; use RuntimeDefault or Localhost, on the container or the pod
  - name: a compliant ReplicaSet
    base: ReplicaSet
    edits:
      - {op: add, path: /spec/template/metadata/labels/team, value: shop}
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/cpu, value: 1}
      - {op: add, path: /spec/template/spec/securityContext/seccompProfile/type, value: RuntimeDefault}
    verdict: allow
  - name: an old violating ReplicaSet is annotated
    base: ReplicaSet
    operation: UPDATE
    edits:
      - {op: add, path: /metadata/annotations/note, value: old}
    verdict: allow
  - name: a violating StatefulSet
    base: StatefulSet
    verdict: deny
    message: |-
      [workload-labels] spec.template.metadata.labels: the required pod label "team" is missing or empty; give it a value
      [workload-limits] spec.template.spec.containers[0].resources.limits.cpu: container "app" has no cpu limit; set one
      [workload-seccomp] spec.template.spec.containers[0].securityContext.seccompProfile.type: container "app" has no seccomp profile; use RuntimeDefault or Localhost, on the container or the pod
  - name: a compliant StatefulSet
    base: StatefulSet
    edits:
      - {op: add, path: /spec/template/metadata/labels/team, value: shop}
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/cpu, value: 1}
      - {op: add, path: /spec/template/spec/securityContext/seccompProfile/type, value: RuntimeDefault}
    verdict: allow
  - name: an old violating StatefulSet is annotated
    base: StatefulSet
    operation: UPDATE
    edits:
      - {op: add, path: /metadata/annotations/note, value: old}
    verdict: allow
  - name: a violating DaemonSet
    base: DaemonSet
    verdict: deny
    message: |-
      [workload-labels] spec.template.metadata.labels: the required pod label "team" is missing or empty; give it a value
      [workload-limits] spec.template.spec.containers[0].resources.limits.cpu: container "app" has no cpu limit; set one
      [workload-seccomp] spec.template.spec.containers[0].securityContext.seccompProfile.type: container "app" has no seccomp profile; use RuntimeDefault or Localhost, on the container or the pod
  - name: a compliant DaemonSet
    base: DaemonSet
    edits:
      - {op: add, path: /spec/template/metadata/labels/team, value: shop}
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/cpu, value: 1}
      - {op: add, path: /spec/template/spec/securityContext/seccompProfile/type, value: RuntimeDefault}
    verdict: allow
  - name: an old violating DaemonSet is annotated
    base: DaemonSet
    operation: UPDATE
    edits:
      - {op: add, path: /metadata/annotations/note, value: old}
    verdict: allow
  - name: a violating Job
    base: Job
    verdict: deny
    message: |-
      [workload-labels] spec.template.metadata.labels: the required pod label "team" is missing or empty; give it a value
      [workload-limits] spec.template.spec.containers[0].resources.limits.cpu: container "app" has no cpu limit; set one
      [workload-seccomp] spec.template.spec.containers[0].securityContext.seccompProfile.type: container "app" has no seccomp profile; use RuntimeDefault or Localhost, on the container or the pod
  - name: a compliant Job
    base: Job
    edits:
      - {op: add, path: /spec/template/metadata/labels/team, value: shop}
      - {op: add, path: /spec/template/spec/containers/0/resources/limits/cpu, value: 1}
      - {op: add, path: /spec/template/spec/securityContext/seccompProfile/type, value: RuntimeDefault}
    verdict: allow
  - name: an old violating Job is annotated
    base: Job
    operation: UPDATE
    edits:
      - {op: add, path: /metadata/annotations/note, value: old}
    verdict: allow
  - name: a violating CronJob
    base: CronJob
    verdict: deny
    message: |-
      [workload-labels] spec.jobTemplate.spec.template.metadata.labels: the required pod label "team" is missing or empty; give it a value
      [workload-limits] spec.jobTemplate.spec.template.spec.containers[0].resources.limits.cpu: container "app" has no cpu limit; set one
      [workload-seccomp] spec.jobTemplate.spec.template.spec.containers[0].securityContext.seccompProfile.type: container "app" has no seccomp profile; use RuntimeDefault or Localhost, on the container or the pod
  - name: a compliant CronJob
    base: CronJob
    edits:
      - {op: add, path: /spec/jobTemplate/spec/template/metadata/labels/team, value: shop}
      - {op: add, path: /spec/jobTemplate/spec/template/spec/containers/0/resources/limits/cpu, value: 1}
      - {op: add, path: /spec/jobTemplate/spec/template/spec/securityContext/seccompProfile/type, value: RuntimeDefault}
    verdict: allow
  - name: an old violating CronJob is annotated
    base: CronJob
    operation: UPDATE
    edits:
      - {op: add, path: /metadata/annotations/note, value: old}
    verdict: allow
  - name: replicaset-controller creates a Pod
    base: Pod
    user: system:serviceaccount:kube-system:replicaset-controller
    verdict: allow
  - name: replication-controller creates a Pod
    base: Pod
    user: system:serviceaccount:kube-system:replication-controller
    verdict: allow
  - name: statefulset-controller creates a Pod
    base: Pod
    user: system:serviceaccount:kube-system:statefulset-controller
    verdict: allow
  - name: daemon-set-controller creates a Pod
    base: Pod
    user: system:serviceaccount:kube-system:daemon-set-controller
    verdict: allow
  - name: job-controller creates a Pod
    base: Pod
    user: system:serviceaccount:kube-system:job-controller
    verdict: allow
  - name: deployment-controller creates a ReplicaSet
    base: ReplicaSet
    user: system:serviceaccount:kube-system:deployment-controller
    verdict: allow
  - name: cronjob-controller creates a Job
    base: Job
    user: system:serviceaccount:kube-system:cronjob-controller
    verdict: allow
  - name: kubevirt-controller creates a Pod
    base: Pod
    user: system:serviceaccount:harvester-system:kubevirt-controller
    verdict: allow
  - name: cdi-sa creates a Pod
    base: Pod
    user: system:serviceaccount:harvester-system:cdi-sa
    verdict: allow
  - name: Harvester creates an image downloader
    base: Deployment
    user: system:serviceaccount:harvester-system:harvester
    edits:
      - {op: add, path: /metadata/ownerReferences, value: [{apiVersion: harvesterhci.io/v1beta1, kind: VirtualMachineImageDownloader, name: image, uid: "1"}]}
    verdict: allow
  - name: Harvester creates another Deployment
    base: Deployment
    user: system:serviceaccount:harvester-system:harvester
    verdict: deny
    message: |-
      [workload-labels] spec.template.metadata.labels: the required pod label "team" is missing or empty; give it a value
      [workload-limits] spec.template.spec.containers[0].resources.limits.cpu: container "app" has no cpu limit; set one
      [workload-seccomp] spec.template.spec.containers[0].securityContext.seccompProfile.type: container "app" has no seccomp profile; use RuntimeDefault or Localhost, on the container or the pod
  - name: a tenant's Deployment has a downloader as its owner
    base: Deployment
    edits:
      - {op: add, path: /metadata/ownerReferences, value: [{apiVersion: harvesterhci.io/v1beta1, kind: VirtualMachineImageDownloader, name: image, uid: "1"}]}
    verdict: deny
    message: |-
      [workload-labels] spec.template.metadata.labels: the required pod label "team" is missing or empty; give it a value
      [workload-limits] spec.template.spec.containers[0].resources.limits.cpu: container "app" has no cpu limit; set one
      [workload-seccomp] spec.template.spec.containers[0].securityContext.seccompProfile.type: container "app" has no seccomp profile; use RuntimeDefault or Localhost, on the container or the pod
  - name: Harvester copies a clone's TPM and EFI state
    base: Job
    user: system:serviceaccount:harvester-system:harvester
    edits: &ownedByVM
      - {op: add, path: /metadata/ownerReferences, value: [{apiVersion: kubevirt.io/v1, kind: VirtualMachine, name: clone, uid: "1"}]}
    verdict: allow
  - name: Harvester creates another Job
    base: Job
    user: system:serviceaccount:harvester-system:harvester
    verdict: deny
    message: &templateFaults |-
      [workload-labels] spec.template.metadata.labels: the required pod label "team" is missing or empty; give it a value
      [workload-limits] spec.template.spec.containers[0].resources.limits.cpu: container "app" has no cpu limit; set one
      [workload-seccomp] spec.template.spec.containers[0].securityContext.seccompProfile.type: container "app" has no seccomp profile; use RuntimeDefault or Localhost, on the container or the pod
  - name: Harvester creates a Deployment that a VM owns
    base: Deployment
    user: system:serviceaccount:harvester-system:harvester
    edits: *ownedByVM
    verdict: deny
    message: *templateFaults
  - name: a tenant's Job has a VM as its owner
    base: Job
    edits: *ownedByVM
    verdict: deny
    message: *templateFaults
  - name: Forklift creates a conversion pod
    base: Pod
    user: system:serviceaccount:forklift:forklift-controller
    verdict: allow
  - name: Forklift creates a populator pod
    base: Pod
    user: system:serviceaccount:forklift:forklift-populator-controller
    verdict: allow
  - name: a tenant's account has Forklift's name
    base: Job
    user: system:serviceaccount:tenant:forklift-controller
    verdict: deny
    message: *templateFaults
  - name: the platform's namespace forklift
    base: Deployment
    edits:
      - {op: add, path: /metadata/namespace, value: forklift}
    verdict: allow
  - name: the platform's namespace rancher-vcluster
    base: Deployment
    edits:
      - {op: add, path: /metadata/namespace, value: rancher-vcluster}
    verdict: allow
  - name: the platform's namespace cattle-turtles-system
    base: Deployment
    edits:
      - {op: add, path: /metadata/namespace, value: cattle-turtles-system}
    verdict: allow
  - name: the platform's namespace cattle-ui-plugin-system
    base: Deployment
    edits:
      - {op: add, path: /metadata/namespace, value: cattle-ui-plugin-system}
    verdict: allow
  - name: the platform's namespace suse-observability
    base: Deployment
    edits:
      - {op: add, path: /metadata/namespace, value: suse-observability}
    verdict: allow
  - name: a namespace named after Forklift's
    base: Deployment
    edits:
      - {op: add, path: /metadata/namespace, value: forklift-mine}
    verdict: deny
    message: *templateFaults
  - name: a tenant's account has KubeVirt's name
    base: Pod
    user: system:serviceaccount:tenant:kubevirt-controller
    verdict: deny
    message: |-
      [workload-labels] metadata.labels: the required pod label "team" is missing or empty; give it a value
      [workload-limits] spec.containers[0].resources.limits.cpu: container "app" has no cpu limit; set one
      [workload-seccomp] spec.containers[0].securityContext.seccompProfile.type: container "app" has no seccomp profile; use RuntimeDefault or Localhost, on the container or the pod
  - name: a tenant's pod has KubeVirt's label and an owner
    base: Pod
    edits:
      - {op: add, path: /metadata/labels/kubevirt.io, value: virt-launcher}
      - {op: add, path: /metadata/ownerReferences, value: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: "1", controller: true}]}
    verdict: deny
    message: |-
      [workload-labels] metadata.labels: the required pod label "team" is missing or empty; give it a value
      [workload-limits] spec.containers[0].resources.limits.cpu: container "app" has no cpu limit; set one
      [workload-seccomp] spec.containers[0].securityContext.seccompProfile.type: container "app" has no seccomp profile; use RuntimeDefault or Localhost, on the container or the pod
  - name: a system namespace
    base: Pod
    edits:
      - {op: add, path: /metadata/namespace, value: cattle-system}
    verdict: allow
  - name: our own namespace
    base: Pod
    edits:
      - {op: add, path: /metadata/namespace, value: harvester-guardrails}
    verdict: allow
  - name: a namespace labelled control-plane
    base: Pod
    edits:
      - {op: add, path: /metadata/namespace, value: operator}
    verdict: allow
  - name: a namespace with a system-looking name
    base: Pod
    edits:
      - {op: add, path: /metadata/namespace, value: cattle-mine-system}
    verdict: deny
    message: |-
      [workload-labels] metadata.labels: the required pod label "team" is missing or empty; give it a value
      [workload-limits] spec.containers[0].resources.limits.cpu: container "app" has no cpu limit; set one
      [workload-seccomp] spec.containers[0].securityContext.seccompProfile.type: container "app" has no seccomp profile; use RuntimeDefault or Localhost, on the container or the pod
  - name: delete an old violator
    base: Deployment
    operation: DELETE
    verdict: allow
