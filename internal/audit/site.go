package audit

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// The resources that a Site is made of.
var (
	Nodes           = schema.GroupVersionResource{Version: "v1", Resource: "nodes"}
	LonghornVolumes = schema.GroupVersionResource{Group: "longhorn.io", Version: "v1beta2", Resource: "volumes"}
)

const witnessLabel = "node-role.harvesterhci.io/witness"

// A Site holds the nodes and Longhorn's volumes, which only the upgrade answer reads. In the zero value both are unknown.
type Site struct {
	// workers are the nodes that can run VMs.
	workers []*corev1.Node
	// replicas has the number of copies of each PVC that Longhorn provides.
	replicas map[object.Ref]int
}

// Add takes in a node or a Longhorn volume, given as JSON, and ignores other kinds.
func (s *Site) Add(kind schema.GroupKind, data []byte) error {
	switch kind {
	case schema.GroupKind{Kind: "Node"}:
		return s.addNode(data)
	case schema.GroupKind{Group: LonghornVolumes.Group, Kind: "Volume"}:
		return s.addVolume(data)
	}
	return nil
}

func (s *Site) addNode(data []byte) error {
	var node struct {
		Meta object.Meta `json:"metadata"`
		Spec struct {
			Unschedulable bool `json:"unschedulable"`
		} `json:"spec"`
	}
	if err := object.Unmarshal(data, &node); err != nil {
		return err
	}
	s.workers = slices.DeleteFunc(s.workers, func(known *corev1.Node) bool { return known.Name == node.Meta.Name })
	if _, witness := node.Meta.Labels[witnessLabel]; !witness {
		s.workers = append(s.workers, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: node.Meta.Name, Labels: node.Meta.Labels},
			Spec:       corev1.NodeSpec{Unschedulable: node.Spec.Unschedulable},
		})
	}
	return nil
}

func (s *Site) addVolume(data []byte) error {
	var volume struct {
		Meta object.Meta `json:"metadata"`
		Spec struct {
			Replicas int `json:"numberOfReplicas"`
		} `json:"spec"`
		Status struct {
			PVC struct {
				Namespace string `json:"namespace"`
				Name      string `json:"pvcName"`
			} `json:"kubernetesStatus"`
		} `json:"status"`
	}
	if err := object.Unmarshal(data, &volume); err != nil {
		return err
	}
	pvc := object.Ref{Kind: object.KindPVC, Namespace: volume.Status.PVC.Namespace, Name: volume.Status.PVC.Name}
	if pvc.Name == "" {
		pvc.Namespace, pvc.Name = volume.Meta.Namespace, volume.Meta.Name
	}
	if s.replicas == nil {
		s.replicas = map[object.Ref]int{}
	}
	s.replicas[pvc] = volume.Spec.Replicas
	return nil
}

// Only forgets the volumes of the namespaces that are not wanted.
func (s *Site) Only(wanted func(namespace string) bool) {
	maps.DeleteFunc(s.replicas, func(pvc object.Ref, _ int) bool { return !wanted(pvc.Namespace) })
}

// hasTarget reports whether a schedulable node other than the present one satisfies a required node affinity.
func (s *Site) hasTarget(present string, terms []object.NodeTerm) bool {
	var required corev1.NodeSelector
	for _, term := range terms {
		required.NodeSelectorTerms = append(required.NodeSelectorTerms,
			corev1.NodeSelectorTerm{MatchExpressions: requirements(term.MatchExpressions), MatchFields: requirements(term.MatchFields)})
	}
	affinity, matching := nodeaffinity.NewLazyErrorNodeSelector(&required), 0
	for _, node := range s.workers {
		// A term that cannot be parsed matches no node, as in the scheduler.
		if matches, _ := affinity.Match(node); (matches || len(terms) == 0) && !node.Spec.Unschedulable && node.Name != present {
			matching++
		}
	}
	// A VM that has no node yet will take one of them.
	return matching > 1 || matching == 1 && present != ""
}

func requirements(written []object.NodeRequirement) []corev1.NodeSelectorRequirement {
	converted := make([]corev1.NodeSelectorRequirement, len(written))
	for i, r := range written {
		converted[i] = corev1.NodeSelectorRequirement{Key: r.Key, Operator: corev1.NodeSelectorOperator(r.Operator), Values: r.Values}
	}
	return converted
}
