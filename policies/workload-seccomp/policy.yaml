# Every container needs the seccomp profile RuntimeDefault or Localhost, its own or the pod's.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: harvester-guardrails-workload-seccomp
  labels:
    guardrails.harvesterhci.io/rule: workload-seccomp
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/ephemeralcontainers, replicationcontrollers]
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments, replicasets, statefulsets, daemonsets]
      - apiGroups: [batch]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [jobs, cronjobs]
    # BEGIN generated from policies/workloads.part by make generate
    # Exact names, not prefixes: a tenant may be able to create "cattle-mine".
    namespaceSelector:
      matchExpressions:
        - {key: control-plane, operator: DoesNotExist}
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values:
            - harvester-guardrails
            - kube-system
            - kube-public
            - kube-node-lease
            - harvester-system
            - longhorn-system
            - fleet-local
            - cattle-system
            - cattle-dashboards
            - cattle-monitoring-system
            - cattle-logging-system
            - cattle-fleet-system
            - cattle-fleet-local-system
            - cattle-fleet-clusters-system
            - cattle-provisioning-capi-system
            - cattle-capi-system
            - cattle-turtles-system
            - cattle-ui-plugin-system
            - forklift
            - rancher-vcluster
            - suse-observability
  matchConditions:
    # These controllers only copy templates of the kinds above, which were judged when they were written.
    # Judging the copies would stop an old workload from replacing its pods. Owner references can be forged; accounts cannot.
    - name: not-a-workload-controller
      expression: >-
        !(request.userInfo.username in [
          'system:kube-controller-manager',
          'system:serviceaccount:kube-system:cronjob-controller',
          'system:serviceaccount:kube-system:daemon-set-controller',
          'system:serviceaccount:kube-system:deployment-controller',
          'system:serviceaccount:kube-system:job-controller',
          'system:serviceaccount:kube-system:replicaset-controller',
          'system:serviceaccount:kube-system:replication-controller',
          'system:serviceaccount:kube-system:statefulset-controller'
        ])
    # Harvester runs these in the tenant's namespace: a Deployment that serves an image's download, and from 1.9 a Job
    # that copies the TPM and EFI state of a cloned VM.
    - name: not-a-helper-of-harvester
      expression: >-
        request.userInfo.username != 'system:serviceaccount:harvester-system:harvester' ||
        !object.metadata.?ownerReferences.orValue([]).exists(owner,
          owner.kind == 'VirtualMachineImageDownloader' || owner.kind == 'VirtualMachine' && request.kind.kind == 'Job')
    # Forklift converts and fills disks in the namespace that a VM is migrated to.
    - name: not-forklift
      expression: >-
        !(request.userInfo.username in [
          'system:serviceaccount:forklift:forklift-controller',
          'system:serviceaccount:forklift:forklift-populator-controller'
        ])
  variables:
    - name: applies
      expression: "true"
    - name: kubevirtAccounts
      expression: >-
        ['system:serviceaccount:harvester-system:kubevirt-controller', 'system:serviceaccount:harvester-system:cdi-sa']
    - name: judged
      expression: variables.applies && !(request.userInfo.username in variables.kubevirtAccounts)
    - name: path
      expression: >-
        request.kind.kind == 'Pod' ? '' : request.kind.kind == 'CronJob' ? 'spec.jobTemplate.spec.template.' : 'spec.template.'
    # The pod or its template: new, then old (empty on a create).
    - name: pods
      expression: >-
        [dyn(object), dyn(oldObject)].map(o,
          o == null ? dyn({}) :
          request.kind.kind == 'Pod' ? o :
          request.kind.kind == 'CronJob' ? o.?spec.?jobTemplate.?spec.?template.orValue({}) :
          o.?spec.?template.orValue({}))
    # END generated
    - name: profiles
      expression: >-
        variables.pods
          .map(p, ['initContainers', 'containers', 'ephemeralContainers'].map(field, p.?spec[?field].orValue([]).map(c, {
            'container': string(c.name),
            'field': field,
            'profile': string(c.?securityContext.?seccompProfile.?type.orValue(p.spec.?securityContext.?seccompProfile.?type.orValue('')))
          })))
          .map(lists, lists[0] + lists[1] + lists[2])
    - name: names
      expression: variables.profiles.map(side, side.map(c, string(c.container)))
    - name: fields
      expression: variables.profiles[0].map(c, string(c.field))
    # Kubernetes forbids seccomp on Windows pods.
    - name: broken
      expression: >-
        !variables.judged || variables.pods[0].?spec.?os.?name.orValue('') == 'windows' ? [] :
        variables.profiles[0].filter(c, !(c.profile in ['RuntimeDefault', 'Localhost']))
    # Unconfined is worse than no profile, which still gets the node's default.
    - name: faults
      expression: >-
        variables.broken.filter(c, [variables.names[1].indexOf(string(c.container))].all(i, i < 0 ||
          variables.pods[1].?spec.?os.?name.orValue('') == 'windows' ||
          !(variables.profiles[1][i].profile in [string(c.profile), 'Unconfined'])))
  validations:
    - expression: size(variables.faults) == 0
      reason: Invalid
      # The API server drops a message above 5 KiB, so many faults get a shorter form.
      messageExpression: >-
        size(variables.faults) <= 12
        ? variables.faults.map(c, '[workload-seccomp] ' + variables.path + 'spec.' + string(c.field) + '[' +
            string(variables.names[0].indexOf(string(c.container)) - variables.fields.indexOf(string(c.field))) +
            '].securityContext.seccompProfile.type: container ' + strings.quote(c.container) +
            (c.profile == '' ? ' has no seccomp profile' : ' has the seccomp profile ' + strings.quote(c.profile)) +
            '; use RuntimeDefault or Localhost, on the container or the pod'
          ).join(' | ')
        : '[workload-seccomp] ' + variables.path + 'spec: the seccomp profile is missing or Unconfined in containers ' +
          variables.faults.map(c, string(c.container)).join(', ') + '; use RuntimeDefault or Localhost, on each or on the pod'
      message: >-
        [workload-seccomp] spec: the seccomp profile is missing or Unconfined in more containers than can be listed;
        use RuntimeDefault or Localhost, on each or on the pod
