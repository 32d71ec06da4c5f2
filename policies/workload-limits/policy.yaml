# Every container needs CPU and memory limits, no higher than the ceilings where those are set.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: harvester-guardrails-workload-limits
  labels:
    guardrails.harvesterhci.io/rule: workload-limits
  annotations:
    guardrails.harvesterhci.io/settings: '{"maxCPU": "", "maxMemory": ""}'
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, pods/resize, replicationcontrollers]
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
    - name: maxCPU
      expression: "''"
    - name: maxMemory
      expression: "''"
    - name: ceilings
      expression: "{'cpu': string(variables.maxCPU), 'memory': string(variables.maxMemory)}"
    - name: containers
      expression: variables.pods.map(p, p.?spec.?initContainers.orValue([]) + p.?spec.?containers.orValue([]))
    - name: names
      expression: variables.containers.map(side, side.map(c, string(c.name)))
    - name: initCount
      expression: size(variables.pods[0].?spec.?initContainers.orValue([]))
    # The kubelet reads a limit of zero as no limit, so "0" stands for both.
    - name: limits
      expression: >-
        variables.containers[0].map(c,
          {'container': string(c.name), 'resource': 'cpu', 'value': string(c.?resources.?limits.?cpu.orValue('0'))}) +
        variables.containers[0].map(c,
          {'container': string(c.name), 'resource': 'memory', 'value': string(c.?resources.?limits.?memory.orValue('0'))})
    - name: broken
      expression: >-
        !variables.judged ? [] : variables.limits.filter(l, l.value == '0' ||
          variables.ceilings[l.resource] != '' && quantity(l.value).isGreaterThan(quantity(variables.ceilings[l.resource])))
    # Only a new container, a removed limit or a raised one makes things worse.
    - name: faults
      expression: >-
        variables.broken.filter(l, [variables.names[1].indexOf(string(l.container))].all(i, i < 0 ||
          [string(variables.containers[1][i].?resources.?limits[?l.resource].orValue('0'))].all(before,
            before != '0' && (l.value == '0' || quantity(l.value).isGreaterThan(quantity(before))))))
    - name: details
      expression: >-
        variables.faults.map(l, '[workload-limits] ' + variables.path + 'spec.' +
          [variables.names[0].indexOf(string(l.container))].map(i,
            i < variables.initCount ? 'initContainers[' + string(i) : 'containers[' + string(i - variables.initCount))[0] +
          '].resources.limits.' + l.resource + ': container ' + strings.quote(l.container) +
          (l.value == '0' ? ' has no ' + l.resource + ' limit; set one' : ' has a ' + l.resource + ' limit of ' + l.value) +
          (variables.ceilings[l.resource] == '' ? '' :
            l.value == '0' ? ' of at most ' + variables.ceilings[l.resource] : '; lower it to at most ' + variables.ceilings[l.resource])
        ).join(' | ')
    - name: offenders
      expression: variables.faults.map(l, l.container)
  validations:
    - expression: size(variables.faults) == 0
      reason: Invalid
      # The API server drops a message above 5 KiB, so many faults get a shorter form.
      messageExpression: >-
        size(variables.faults) <= 16 ? variables.details :
        '[workload-limits] ' + variables.path + 'spec: a cpu or memory limit is missing or too high in containers ' +
        variables.names[0].filter(name, name in variables.offenders).join(', ') + '; set both on each' +
        ['cpu', 'memory'].filter(r, variables.ceilings[r] != '').map(r, ', ' + r + ' at most ' + variables.ceilings[r]).join('')
      message: >-
        [workload-limits] spec: a cpu or memory limit is missing or too high in more containers than can be listed;
        set both on each
