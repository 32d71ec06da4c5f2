// Package platform names what Harvester, Rancher and Kubernetes bring with them.
package platform

// Namespaces run the platform's own pods, and those of Harvester's add-ons. make generate copies them to the chart
// and the workload policies.
var Namespaces = []string{
	"kube-system", "kube-public", "kube-node-lease", "harvester-system", "longhorn-system", "fleet-local",
	"cattle-system", "cattle-dashboards", "cattle-monitoring-system", "cattle-logging-system", "cattle-fleet-system",
	"cattle-fleet-local-system", "cattle-fleet-clusters-system", "cattle-provisioning-capi-system", "cattle-capi-system",
	"cattle-turtles-system", "cattle-ui-plugin-system", "forklift", "rancher-vcluster", "suse-observability",
}
