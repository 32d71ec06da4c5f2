# Modes, rule settings, tenants and exceptions. Empty means every rule's default.
# The server reloads this without a restart.
config: {}

image:
  # Set this to the registry that you pushed the image to.
  repository: harvester-guardrails
  # Empty means the chart's appVersion.
  tag: ""
  # A digest such as sha256:... takes the place of the tag.
  digest: ""
  pullPolicy: IfNotPresent

# Secrets for a private registry, each as {name: ...}.
imagePullSecrets: []

# With two, one can restart while the other answers. They share a node if there is only one.
replicas: 2

# There is no CPU limit, because a throttled replica delays every request that waits for it.
resources:
  requests:
    cpu: 100m
    memory: 128Mi
  limits:
    memory: 1Gi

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

# debug, info, warn or error.
logLevel: info

# Where KubeVirt runs: harvester-system on Harvester, usually kubevirt elsewhere.
kubevirtNamespace: harvester-system

# How long a reservation holds a disk or quota for a request that was admitted but never stored.
reservationSeconds: 60

# How often stored objects are audited.
auditIntervalSeconds: 300

webhook:
  # Fail makes new and larger claims wait while no replica answers. Ignore admits them unchecked.
  failurePolicy: Fail
  timeoutSeconds: 10

certificates:
  # self: the replicas keep a CA in a Secret and rotate it. The others are cert-manager and openshift.
  provider: self
  # For cert-manager, as {name, kind, group}. Empty means a private CA that the chart sets up.
  issuerRef: {}

flowControl:
  # Gives the server API seats of its own, so that it never queues behind the requests that wait for it.
  enabled: true

# Each switch is auto, true or false. auto means true where the CRD or the namespace exists.
monitoring:
  serviceMonitor: auto
  alerts: auto
  dashboards: auto
  # Where Grafana looks for dashboards.
  dashboardNamespace: cattle-dashboards

# Your own ValidatingAdmissionPolicy and binding manifests, installed and removed with the add-on.
extraPolicies: []
