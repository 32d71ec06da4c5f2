# Every pod needs the listed labels, each with a value.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: harvester-guardrails-workload-labels
  labels:
    guardrails.harvesterhci.io/rule: workload-labels
  annotations:
    guardrails.harvesterhci.io/settings: '{"labels": ["team"]}'
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods, replicationcontrollers]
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
    - name: labels
      expression: "['team']"
    - name: missing
      expression: variables.pods.map(p, variables.labels.filter(key, p.?metadata.?labels[?key].orValue('') == ''))
    - name: faults
      expression: >-
        !variables.judged ? [] : variables.missing[0].filter(key, oldObject == null || !(key in variables.missing[1]))
  validations:
    - expression: size(variables.faults) == 0
      reason: Invalid
      messageExpression: >-
        variables.faults.map(key, '[workload-labels] ' + variables.path + 'metadata.labels: the required pod label ' +
          strings.quote(key) + ' is missing or empty; give it a value'
        ).join(' | ')
      message: >-
        [workload-labels] metadata.labels: more required pod labels are missing than can be listed;
        ask an administrator for the list
