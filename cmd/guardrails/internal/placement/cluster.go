// Package placement knows the nodes and what runs on them, and says where the VMs of one node could go.
package placement

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/snapshot"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// The kinds that are read besides pods and instances.
var (
	NodeKind   = schema.GroupKind{Kind: "Node"}
	VolumeKind = schema.GroupKind{Kind: "PersistentVolume"}
)

// Resources has millicores, bytes and counts under Kubernetes' names, such as cpu.
type Resources map[string]int64

func (r Resources) add(other Resources, sign int64) {
	for name, amount := range other {
		r[name] += sign * amount
	}
}

// requestsOf picks out of a quota's charge what the scheduler counts.
func requestsOf(charge map[string]int64) Resources {
	requests := Resources{"pods": charge["pods"]}
	for name, amount := range charge {
		if resource, ok := strings.CutPrefix(name, "requests."); ok && amount > 0 {
			requests[resource] = amount
		}
	}
	return requests
}

// Node is a node with what is requested of it.
type Node struct {
	// Node has the metadata, the spec and the conditions.
	*corev1.Node
	Allocatable, Requested Resources
	// evicted are the pods other than VMs' that a drain would send elsewhere.
	evicted []*pod
}

// Ready reports whether the node's kubelet is well.
func (n *Node) Ready() bool {
	return slices.ContainsFunc(n.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

// Witness reports whether the node runs only etcd.
func (n *Node) Witness() bool {
	_, witness := n.Labels["node-role.harvesterhci.io/witness"]
	return witness
}

// constraints is the part of a spec that limits a pod to some nodes. Instances and pods share it.
type constraints struct {
	NodeSelector map[string]string                 `json:"nodeSelector"`
	Tolerations  []corev1.Toleration               `json:"tolerations"`
	Spread       []corev1.TopologySpreadConstraint `json:"topologySpreadConstraints"`
	Claims       []struct{}                        `json:"resourceClaims"`
	Scheduler    string                            `json:"schedulerName"`
	Affinity     struct {
		Node struct {
			Required *corev1.NodeSelector `json:"requiredDuringSchedulingIgnoredDuringExecution"`
		} `json:"nodeAffinity"`
		With  podTerms `json:"podAffinity"`
		Apart podTerms `json:"podAntiAffinity"`
	} `json:"affinity"`
}

type podTerms struct {
	Required []corev1.PodAffinityTerm `json:"requiredDuringSchedulingIgnoredDuringExecution"`
}

// pod is one that is bound to a node and has not ended.
type pod struct {
	*object.Meta
	node     string
	requests Resources
	// apart is its required anti-affinity, which also keeps other pods away from it.
	apart []podTerm
	// constraints are kept only of a launcher.
	constraints *constraints
}

type instanceSpec struct {
	constraints
	Eviction string `json:"evictionStrategy"`
	Domain   struct {
		CPU struct {
			Model string `json:"model"`
		} `json:"cpu"`
	} `json:"domain"`
}

type name struct{ namespace, name string }

// Cluster collects objects through Observe. Settle completes it.
type Cluster struct {
	// Nodes are sorted by name.
	Nodes []*Node
	// VMs are those that run or are about to, by namespace and name.
	VMs []*VM

	nodes     map[string]*Node
	pods      map[name]*pod
	instances map[name]*instanceSpec
	// volumes has the node affinity of the volume behind a PVC, where there is one.
	volumes    map[name]*corev1.NodeSelector
	namespaces map[string]map[string]string
	// byLabel finds the pods that have a label key, and wary are those with an anti-affinity.
	byLabel map[string][]*pod
	wary    []*pod
}

// New returns an empty Cluster.
func New() *Cluster {
	return &Cluster{nodes: map[string]*Node{}, pods: map[name]*pod{}, instances: map[name]*instanceSpec{}, volumes: map[name]*corev1.NodeSelector{}}
}

// Node returns nil if there is none of that name.
func (c *Cluster) Node(name string) *Node { return c.nodes[name] }

// Observe takes in one existing object.
func (c *Cluster) Observe(o *snapshot.Object) error {
	switch typed := o.Typed.(type) {
	case *object.Pod:
		return c.addPod(typed, o.JSON)
	case *object.VMI:
		var vmi struct {
			Spec instanceSpec `json:"spec"`
		}
		c.instances[name{o.Namespace, o.Name}] = &vmi.Spec
		return object.Unmarshal(o.JSON, &vmi)
	}
	switch o.GroupVersionKind().GroupKind() {
	case NodeKind:
		return c.addNode(o.JSON)
	case VolumeKind:
		return c.addVolume(o.JSON)
	}
	return nil
}

func (c *Cluster) addNode(data []byte) error {
	var node struct {
		Meta   object.Meta     `json:"metadata"`
		Spec   corev1.NodeSpec `json:"spec"`
		Status struct {
			Allocatable map[string]object.Quantity `json:"allocatable"`
			Conditions  []corev1.NodeCondition     `json:"conditions"`
		} `json:"status"`
	}
	if err := object.Unmarshal(data, &node); err != nil {
		return err
	}
	allocatable := Resources{}
	for resource, quantity := range node.Status.Allocatable {
		if allocatable[resource] = quantity.OrZero(); resource == "cpu" {
			allocatable[resource] = quantity.MilliOrZero()
		}
	}
	c.nodes[node.Meta.Name] = &Node{Allocatable: allocatable, Node: &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: node.Meta.Name, Labels: node.Meta.Labels, Annotations: node.Meta.Annotations},
		Spec:       node.Spec, Status: corev1.NodeStatus{Conditions: node.Status.Conditions},
	}}
	return nil
}

func (c *Cluster) addPod(typed *object.Pod, data []byte) error {
	var written struct {
		Spec struct {
			constraints
			Node string `json:"nodeName"`
		} `json:"spec"`
	}
	if err := object.Unmarshal(data, &written); err != nil || written.Spec.Node == "" || typed.Finished() {
		return err
	}
	p := &pod{Meta: &typed.Meta, node: written.Spec.Node, requests: requestsOf(state.PodResources(typed))}
	p.apart = termsOf(written.Spec.Affinity.Apart.Required, typed.Namespace)
	if typed.OwnerOfKind(object.KindVMI) != "" {
		p.constraints = &written.Spec.constraints
	}
	c.pods[name{typed.Namespace, typed.Name}] = p
	return nil
}

func (c *Cluster) addVolume(data []byte) error {
	var volume struct {
		Spec struct {
			Claim    corev1.ObjectReference    `json:"claimRef"`
			Affinity corev1.VolumeNodeAffinity `json:"nodeAffinity"`
		} `json:"spec"`
	}
	err := object.Unmarshal(data, &volume)
	if claim := volume.Spec.Claim; volume.Spec.Affinity.Required != nil {
		c.volumes[name{claim.Namespace, claim.Name}] = volume.Spec.Affinity.Required
	}
	return err
}

// Settle adds up what each node runs, and predicts each VM's next pod.
func (c *Cluster) Settle(s *snapshot.Snapshot) {
	c.Nodes = slices.SortedFunc(maps.Values(c.nodes), func(a, b *Node) int { return cmp.Compare(a.Name, b.Name) })
	for _, n := range c.Nodes {
		n.Requested = Resources{}
	}
	c.namespaces, c.byLabel = s.Store.Namespaces(), map[string][]*pod{}
	launchers := map[name][]*pod{}
	for _, p := range c.pods {
		c.place(p)
		if vmi := p.OwnerOfKind(object.KindVMI); vmi != "" {
			launchers[name{p.Namespace, vmi}] = append(launchers[name{p.Namespace, vmi}], p)
		}
	}
	for _, obj := range s.Existing(object.KindVM, object.KindVMI) {
		key := name{obj.Metadata().Namespace, obj.Metadata().Name}
		// An edit to a VM changes nothing until a restart, so its instance counts.
		if obj.Kind() == object.KindVM && c.instances[key] != nil {
			continue
		}
		if m := object.NewMachine(obj); m.Runs && !m.Finished {
			s.Store.Read(m.Namespace, func(view *state.View) { c.VMs = append(c.VMs, c.newVM(view, m, launchers[key])) })
		}
	}
}

func (c *Cluster) place(p *pod) {
	n := c.nodes[p.node]
	if n == nil {
		return
	}
	n.Requested.add(p.requests, +1)
	if slices.ContainsFunc(p.OwnerReferences, func(o object.Owner) bool { return slices.Contains(replacingKinds, o.Kind) }) {
		n.evicted = append(n.evicted, p)
	}
	for key := range p.Labels {
		c.byLabel[key] = append(c.byLabel[key], p)
	}
	if len(p.apart) > 0 {
		c.wary = append(c.wary, p)
	}
}

// replacingKinds make a new pod for one that was evicted.
var replacingKinds = []string{"ReplicaSet", "ReplicationController", "StatefulSet", "Job"}
