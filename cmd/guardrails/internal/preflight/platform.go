package preflight

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/snapshot"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// platformObject has the fields that Harvester's checks read, of all the kinds below.
type platformObject struct {
	object.Meta `json:"metadata"`
	Spec        struct {
		Enabled bool `json:"enabled"`
	} `json:"spec"`
	Status struct {
		Phase      string             `json:"phase"`
		Status     string             `json:"status"`
		Conditions []object.Condition `json:"conditions"`
		ReadyToUse bool               `json:"readyToUse"`
		Error      *struct{}          `json:"error"`
		Suspended  bool               `json:"suspended"`
		NodeRef    struct {
			Name string `json:"name"`
		} `json:"nodeRef"`
	} `json:"status"`
}

const localCluster = "fleet-local"

var machineKind = schema.GroupKind{Group: "cluster.x-k8s.io", Kind: "Machine"}

// platformChecks are those that Harvester's webhook makes of one object at a time when an Upgrade is created.
var platformChecks = []struct {
	name  string
	kind  schema.GroupKind
	since uint
	// fault returns the reason, or "".
	fault  func(*platformObject) string
	remedy string
}{
	{"previous-upgrade", schema.GroupKind{Group: "harvesterhci.io", Kind: "Upgrade"}, 0, func(o *platformObject) string {
		if state := o.Labels["harvesterhci.io/upgradeState"]; state != "Succeeded" && state != "Failed" {
			return "it has not ended"
		}
		return when(o.Labels["harvesterhci.io/upgradeCleanup"] == "Pending", "it is still cleaning up")
	}, "wait for it"},
	{"backup", schema.GroupKind{Group: "harvesterhci.io", Kind: "VirtualMachineBackup"}, 0, func(o *platformObject) string {
		return when(!o.Status.ReadyToUse && o.Status.Error == nil, "it is under way")
	}, "wait for it, or delete it if it is stuck"},
	{"backup-schedule", schema.GroupKind{Group: "harvesterhci.io", Kind: "ScheduleVMBackup"}, 0, func(o *platformObject) string {
		return when(!o.Status.Suspended, "it could start a backup at any time")
	}, "suspend it until the upgrade is over"},
	{"managed-chart", schema.GroupKind{Group: "management.cattle.io", Kind: "ManagedChart"}, 0, func(o *platformObject) string {
		return when(o.Namespace == localCluster && slices.ContainsFunc(o.Status.Conditions, func(c object.Condition) bool {
			return c.Type == "Ready" && c.Status != "True"
		}), "it is not ready")
	}, "undo the change that its Ready condition names"},
	{"add-on", schema.GroupKind{Group: "harvesterhci.io", Kind: "Addon"}, 7, func(o *platformObject) string {
		if o.Spec.Enabled {
			return when(o.Status.Status != "AddonDeploySuccessful", fmt.Sprintf("it is enabled, and its status is %q", o.Status.Status))
		}
		return when(o.Status.Status != "" && o.Status.Status != "AddonDisabled", fmt.Sprintf("it is disabled, and its status is %q", o.Status.Status))
	}, "wait for it, or repair or disable it"},
	{"cluster", schema.GroupKind{Group: machineKind.Group, Kind: "Cluster"}, 0, func(o *platformObject) string {
		return when(o.Namespace == localCluster && o.Status.Phase != "Provisioned", fmt.Sprintf("its phase is %q", o.Status.Phase))
	}, "wait until it is provisioned"},
	{"machine", machineKind, 0, func(o *platformObject) string {
		return when(o.Namespace == localCluster && o.Status.Phase != "Running", fmt.Sprintf("its phase is %q", o.Status.Phase))
	}, "repair its node, or delete the machine if the node is gone"},
}

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

func (p *Preflight) observe(o *snapshot.Object) error {
	if setting, ok := o.Typed.(*object.Setting); ok && o.Name == "server-version" {
		p.version, _ = version.ParseGeneric(cmp.Or(setting.Value, setting.Default))
	}
	for _, check := range platformChecks {
		if check.kind == o.GroupVersionKind().GroupKind() {
			decoded := &platformObject{}
			p.platform[check.kind] = append(p.platform[check.kind], decoded)
			return object.Unmarshal(o.JSON, decoded)
		}
	}
	return nil
}

func (p *Preflight) checkPlatform() {
	for _, check := range platformChecks {
		if !p.since(check.since, 0) {
			continue
		} else if !p.snapshot.Knows(check.kind) {
			p.lack("Harvester's check of each "+check.kind.Kind, "the objects of kind "+check.kind.String()+" are unknown")
		}
		for _, o := range p.platform[check.kind] {
			if reason := check.fault(o); reason != "" {
				p.block(Blocker{Check: check.name, Kind: check.kind.Kind, Namespace: o.Namespace, Name: o.Name, Reason: reason, Effect: Refuse, Remedy: check.remedy})
			}
		}
	}
	for _, n := range p.placement.Nodes {
		if !n.Ready() {
			p.refuseFor(n.Name, "node", "it is not ready", "repair it, or remove it from the cluster")
		} else if n.Spec.Unschedulable {
			p.refuseFor(n.Name, "node", "it is cordoned", "uncordon it, or end its maintenance")
		}
	}
	p.checkMachines()
	p.skip("free space on the nodes' system disks", "only their kubelets know; Harvester refuses if 13 GiB of images would pass the collection threshold")
	p.skip("the API servers' certificates", "Harvester refuses if one expires within seven days")
}

func (p *Preflight) refuseFor(node, check, reason, remedy string) {
	p.block(Blocker{Check: check, Kind: "Node", Name: node, Reason: reason, Effect: Refuse, Remedy: remedy})
}

// checkMachines holds the nodes against Cluster API's record of them.
func (p *Preflight) checkMachines() {
	machines := slices.DeleteFunc(slices.Clone(p.platform[machineKind]), func(o *platformObject) bool { return o.Namespace != localCluster })
	if len(machines) == 0 && p.snapshot.Knows(machineKind) {
		p.skip("whether each node has its machine", "no Machine was found, although Harvester has one for each node")
	}
	if len(machines) == 0 || len(p.placement.Nodes) == 0 || !p.since(5, 1) {
		return
	}
	for _, n := range p.placement.Nodes {
		if !slices.ContainsFunc(machines, func(o *platformObject) bool { return o.Status.NodeRef.Name == n.Name }) {
			p.refuseFor(n.Name, "machine", "no Machine refers to it", "wait until it has joined, or add it anew")
		}
	}
	for _, o := range machines {
		if p.placement.Node(o.Status.NodeRef.Name) == nil && o.Status.Phase == "Running" {
			p.block(Blocker{Check: "machine", Kind: "Machine", Namespace: o.Namespace, Name: o.Name, Reason: "it has no node", Effect: Refuse, Remedy: "delete it"})
		}
	}
}

// checkControlPlane is Harvester's condition for maintenance mode on a node that runs etcd.
func (p *Preflight) checkControlPlane() {
	manages := func(n *corev1.Node) bool {
		_, controlPlane := n.Labels["node-role.kubernetes.io/control-plane"]
		_, etcd := n.Labels["node-role.kubernetes.io/etcd"]
		return controlPlane || etcd
	}
	available := 0
	for _, n := range p.placement.Nodes {
		if _, inMaintenance := n.Annotations["harvesterhci.io/maintain-status"]; manages(n.Node) && (!inMaintenance || n == p.node) {
			available++
		}
	}
	if manages(p.node.Node) && available != 3 {
		p.refuseFor(p.node.Name, "control-plane", fmt.Sprintf("it is a management node, and Harvester wants three of those out of maintenance, not %d", available),
			"end the other's maintenance or add management nodes; else stop the VMs and shut the node down without maintenance mode")
	}
}
