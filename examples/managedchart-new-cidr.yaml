# managedchart.yaml with another pod CIDR, denied as an update of it. Never apply it to a real cluster.
apiVersion: management.cattle.io/v3
kind: ManagedChart
metadata:
  name: harvester
  namespace: fleet-local
spec:
  chart: harvester
  defaultNamespace: harvester-system
  releaseName: harvester
  repoName: harvester-charts
  version: 1.7.0
  values:
    promote:
      clusterPodCIDR: 172.16.0.0/16
      clusterServiceCIDR: 10.53.0.0/16
      clusterDNS: 10.53.0.10
