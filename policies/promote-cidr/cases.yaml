files: [policy.yaml, binding.yaml, helpers-policy.yaml, helpers-binding.yaml]
manifests:
  chart:
    apiVersion: management.cattle.io/v3
    kind: ManagedChart
    metadata: {name: harvester, namespace: fleet-local}
    spec:
      chart: harvester
      version: 1.6.0
      values:
        promote: {clusterPodCIDR: 10.52.0.0/16, clusterServiceCIDR: 10.53.0.0/16, clusterDNS: 10.53.0.10}
  helpers:
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: harvester-helpers, namespace: harvester-system}
    data:
      promote.sh: |
        cat > /host/etc/rancher/rke2/config.yaml.d/90-harvester-server.yaml <<EOF
        cluster-cidr: 10.52.0.0/16
        service-cidr: 10.53.0.0/16
        cluster-dns: 10.53.0.10
        EOF
cases:
  - name: change the pod CIDR
    base: chart
    operation: UPDATE
    edits:
      - {op: add, path: /spec/values/promote/clusterPodCIDR, value: 172.16.0.0/16}
    verdict: deny
    message: >-
      [promote-cidr] spec.values.promote.clusterPodCIDR: would change from "10.52.0.0/16" to "172.16.0.0/16", and a node
      promoted later would not match the cluster; keep "10.52.0.0/16"
  - name: change the service CIDR and DNS
    base: chart
    operation: UPDATE
    edits:
      - {op: add, path: /spec/values/promote/clusterServiceCIDR, value: 10.99.0.0/16}
      - {op: add, path: /spec/values/promote/clusterDNS, value: 10.99.0.10}
    verdict: deny
    message: >-
      [promote-cidr] spec.values.promote.clusterServiceCIDR: would change from "10.53.0.0/16" to "10.99.0.0/16", and a node
      promoted later would not match the cluster; keep "10.53.0.0/16" | [promote-cidr] spec.values.promote.clusterDNS: would
      change from "10.53.0.10" to "10.99.0.10", and a node promoted later would not match the cluster; keep "10.53.0.10"
  - name: remove a key that has the default
    base: chart
    operation: UPDATE
    edits:
      - {op: remove, path: /spec/values/promote/clusterDNS}
    verdict: allow
  - name: remove promote that has the defaults
    base: chart
    operation: UPDATE
    edits:
      - {op: remove, path: /spec/values/promote}
    verdict: allow
  - name: remove values that have the defaults
    base: chart
    operation: UPDATE
    edits:
      - {op: remove, path: /spec/values}
    verdict: allow
  - name: remove a custom key
    base: chart
    operation: UPDATE
    old:
      - {op: add, path: /spec/values/promote/clusterPodCIDR, value: 172.16.0.0/16}
    edits:
      - {op: remove, path: /spec/values/promote/clusterPodCIDR}
    verdict: deny
    message: >-
      [promote-cidr] spec.values.promote.clusterPodCIDR: would change from "172.16.0.0/16" to "10.52.0.0/16" (the default of a
      missing key), and a node promoted later would not match the cluster; keep "172.16.0.0/16"
  - name: remove a custom promote
    base: chart
    operation: UPDATE
    old:
      - {op: add, path: /spec/values/promote/clusterPodCIDR, value: 172.16.0.0/16}
    edits:
      - {op: remove, path: /spec/values/promote}
    verdict: deny
    message: >-
      [promote-cidr] spec.values.promote.clusterPodCIDR: would change from "172.16.0.0/16" to "10.52.0.0/16" (the default of a
      missing key), and a node promoted later would not match the cluster; keep "172.16.0.0/16"
  - name: remove custom values
    base: chart
    operation: UPDATE
    old:
      - {op: add, path: /spec/values/promote/clusterPodCIDR, value: 172.16.0.0/16}
    edits:
      - {op: remove, path: /spec/values}
    verdict: deny
    message: >-
      [promote-cidr] spec.values.promote.clusterPodCIDR: would change from "172.16.0.0/16" to "10.52.0.0/16" (the default of a
      missing key), and a node promoted later would not match the cluster; keep "172.16.0.0/16"
  - name: remove a custom spec
    base: chart
    operation: UPDATE
    old:
      - {op: add, path: /spec/values/promote/clusterPodCIDR, value: 172.16.0.0/16}
    edits:
      - {op: remove, path: /spec}
    verdict: deny
    message: >-
      [promote-cidr] spec.values.promote.clusterPodCIDR: would change from "172.16.0.0/16" to "10.52.0.0/16" (the default of a
      missing key), and a node promoted later would not match the cluster; keep "172.16.0.0/16"
  - name: null custom values
    base: chart
    operation: UPDATE
    old:
      - {op: add, path: /spec/values/promote/clusterPodCIDR, value: 172.16.0.0/16}
    edits:
      - {op: add, path: /spec/values, value: null}
    verdict: deny
    message: >-
      [promote-cidr] spec.values.promote.clusterPodCIDR: would change from "172.16.0.0/16" to "10.52.0.0/16" (the default of a
      missing key), and a node promoted later would not match the cluster; keep "172.16.0.0/16"
  - name: replace a custom promote with a list
    base: chart
    operation: UPDATE
    old:
      - {op: add, path: /spec/values/promote/clusterPodCIDR, value: 172.16.0.0/16}
    edits:
      - {op: add, path: /spec/values/promote, value: [a]}
    verdict: deny
    message: >-
      [promote-cidr] spec.values.promote.clusterPodCIDR: would change from "172.16.0.0/16" to "10.52.0.0/16" (the default of a
      missing key), and a node promoted later would not match the cluster; keep "172.16.0.0/16"
  - name: first set a key to its default
    base: chart
    operation: UPDATE
    old:
      - {op: remove, path: /spec/values/promote}
    edits:
      - {op: add, path: /spec/values/promote/clusterPodCIDR, value: 10.52.0.0/16}
    verdict: allow
  - name: first set a key to another value
    base: chart
    operation: UPDATE
    old:
      - {op: remove, path: /spec/values}
    edits:
      - {op: add, path: /spec/values/promote/clusterPodCIDR, value: 172.16.0.0/16}
    verdict: deny
    message: >-
      [promote-cidr] spec.values.promote.clusterPodCIDR: would change from "10.52.0.0/16" to "172.16.0.0/16", and a node
      promoted later would not match the cluster; keep "10.52.0.0/16"
  - name: null a key, which Helm renders as empty
    base: chart
    operation: UPDATE
    edits:
      - {op: add, path: /spec/values/promote/clusterDNS, value: null}
    verdict: deny
    message: >-
      [promote-cidr] spec.values.promote.clusterDNS: would change from "10.53.0.10" to null, and a node promoted later would
      not match the cluster; keep "10.53.0.10"
  - name: set a key to a number
    base: chart
    operation: UPDATE
    edits:
      - {op: add, path: /spec/values/promote/clusterDNS, value: 10}
    verdict: deny
    message: >-
      [promote-cidr] spec.values.promote.clusterDNS: would change from "10.53.0.10" to a value that is not text, and a node
      promoted later would not match the cluster; keep "10.53.0.10"
  - name: a line break in a value stays on one line
    base: chart
    operation: UPDATE
    edits:
      - {op: add, path: /spec/values/promote/clusterDNS, value: "a\nb"}
    verdict: deny
    message: >-
      [promote-cidr] spec.values.promote.clusterDNS: would change from "10.53.0.10" to "a\nb", and a node promoted later would
      not match the cluster; keep "10.53.0.10"
  - name: repair an empty value
    base: chart
    operation: UPDATE
    old:
      - {op: add, path: /spec/values/promote/clusterDNS, value: ""}
    edits:
      - {op: add, path: /spec/values/promote/clusterDNS, value: 10.99.0.10}
    verdict: allow
  - name: an upgrade re-applies custom values
    base: chart
    operation: UPDATE
    user: system:serviceaccount:harvester-system:harvester
    old:
      - {op: add, path: /spec/values/promote/clusterPodCIDR, value: 172.16.0.0/16}
    edits:
      - {op: add, path: /spec/version, value: 1.7.0}
      - {op: add, path: /spec/paused, value: true}
      - {op: add, path: /spec/values/replicas, value: 2}
    verdict: allow
  - name: edit a chart that has no values
    base: chart
    operation: UPDATE
    old:
      - {op: remove, path: /spec/values}
    edits:
      - {op: add, path: /spec/paused, value: true}
    verdict: allow
  - name: change another chart
    base: chart
    operation: UPDATE
    old:
      - {op: add, path: /metadata/name, value: harvester-crd}
    edits:
      - {op: add, path: /spec/values/promote/clusterPodCIDR, value: 172.16.0.0/16}
    verdict: allow
  - name: install with custom values
    base: chart
    edits:
      - {op: add, path: /spec/values/promote/clusterPodCIDR, value: 172.16.0.0/16}
    verdict: allow
  - name: deletion is left to Harvester
    base: chart
    operation: DELETE
    verdict: allow
  - name: change lines of the script
    base: helpers
    operation: UPDATE
    edits:
      - {op: add, path: /data/promote.sh, value: "cluster-cidr: 172.16.0.0/16\nservice-cidr: 10.53.0.0/16\n"}
    verdict: warn
    message: >-
      [promote-cidr] data[promote.sh]: cluster-cidr changes from "10.52.0.0/16" to "172.16.0.0/16", and a node promoted later
      would not match the cluster; restore "10.52.0.0/16" | [promote-cidr] data[promote.sh]: cluster-dns changes from
      "10.53.0.10" to "", and a node promoted later would not match the cluster; restore "10.53.0.10"
  - name: change the rest of the script
    base: helpers
    operation: UPDATE
    edits:
      - {op: add, path: /data/promote.sh, value: "set -e\n  cluster-cidr: 10.52.0.0/16\nservice-cidr: 10.53.0.0/16\ncluster-dns: 10.53.0.10\n"}
    verdict: allow
  - name: first write the script
    base: helpers
    operation: UPDATE
    old:
      - {op: remove, path: /data}
    edits:
      - {op: add, path: /data/promote.sh, value: "cluster-cidr: 10.52.0.0/16\nservice-cidr: 10.53.0.0/16\ncluster-dns: 10.53.0.10\n"}
    verdict: allow
