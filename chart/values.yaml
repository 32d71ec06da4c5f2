# Modes, rule settings, tenants, exceptions and own rules. Empty means every rule's default.
# The server reloads this without a restart.
config: {}

image:
  # Set this to the registry that you pushed the image to.
  repository: harvester-guardrails
  # Empty means the chart's appVersion.
  tag: ""
  # A digest such as sha256:... takes the place of the tag.
  digest: ""
  # When the kubelet pulls the image.
  pullPolicy: IfNotPresent

# Secrets for a private registry, each as {name: ...}.
imagePullSecrets: []

# With two, one can restart while the other answers. On a one-node cluster that gets drained, use 1:
# the disruption budget would hold the second replica, and the drain, for ever.
replicas: 2

# The requests cover 10,000 VMs; the limit leaves room for their pods and for listing them again.
# There is no CPU limit, because a throttled replica delays every request that waits for it.
resources:
  requests:
    cpu: 50m
    memory: 128Mi
  limits:
    memory: 512Mi

# Labels of the nodes that replicas may run on.
nodeSelector:
  kubernetes.io/os: linux

# The defaults allow control-plane nodes, and give up on a lost node after 30 seconds instead of 300.
tolerations:
  - {key: CriticalAddonsOnly, operator: Exists}
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30}

# Empty means that replicas prefer different nodes. A podAntiAffinity given here replaces that preference.
affinity: {}

# Empty means the chart's own class, which ranks above every workload and evicts none.
priorityClassName: ""

# At debug, every verdict is logged; at info, those with findings, except dry runs and retries.
logLevel: info

# Where KubeVirt runs: harvester-system on Harvester, usually kubevirt elsewhere.
kubevirtNamespace: harvester-system

# How long a reservation holds a disk or quota for a request that was admitted but never stored.
reservationSeconds: 60

# How often stored objects are audited. 0 switches that off.
auditIntervalSeconds: 300

webhook:
  # Fail refuses new and larger VMs while no replica answers; starts still pass. Ignore admits them unchecked.
  failurePolicy: Fail
  # How long an API server waits for a verdict.
  timeoutSeconds: 10

certificates:
  # With self, the replicas keep a CA in a Secret and rotate it. The others are cert-manager and openshift.
  provider: self
  # For cert-manager, as {name, kind, group}. Empty means a private CA that the chart sets up.
  issuerRef: {}

flowControl:
  # Gives the server API seats of its own, so that it never queues behind the requests that wait for it.
  enabled: true

monitoring:
  # Installs a ServiceMonitor. auto means true where its CRD exists.
  serviceMonitor: auto
  # Installs a PrometheusRule. auto means true where its CRD exists, unless serviceMonitor is false.
  alerts: auto
  # The label namespace of every alert. Empty means the add-on's own. A receiver from Harvester's UI must be in that namespace.
  alertNamespace: ""
  # Where your copy of this repository can be browsed, such as https://git.example.com/guardrails/blob/main. Alerts then carry a runbook_url.
  runbookBaseURL: ""
  # Further labels on the ServiceMonitor and the PrometheusRule, for a Prometheus that selects by label. Harvester's does not.
  labels: {}
  # Installs the dashboards. auto means true where dashboardNamespace exists; under Argo CD, write true.
  dashboards: auto
  # Where Grafana looks for dashboards.
  dashboardNamespace: cattle-dashboards

# Your own ValidatingAdmissionPolicy and binding manifests, installed and removed with the add-on.
extraPolicies: []
