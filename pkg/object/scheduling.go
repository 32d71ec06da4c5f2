package object

// Scheduling is the part of a spec that pods and VMs share.
type Scheduling struct {
	PriorityClassName string            `json:"priorityClassName"`
	NodeSelector      map[string]string `json:"nodeSelector"`
	Affinity          struct {
		NodeAffinity struct {
			Required struct {
				Terms []NodeTerm `json:"nodeSelectorTerms"`
			} `json:"requiredDuringSchedulingIgnoredDuringExecution"`
		} `json:"nodeAffinity"`
		PodAffinity     PodAffinity `json:"podAffinity"`
		PodAntiAffinity PodAffinity `json:"podAntiAffinity"`
	} `json:"affinity"`
}

// NodeTerm is one alternative of a node affinity.
type NodeTerm struct {
	MatchExpressions []NodeRequirement `json:"matchExpressions"`
	MatchFields      []NodeRequirement `json:"matchFields"`
}

// NodeRequirement is one condition of a NodeTerm.
type NodeRequirement struct {
	Key      string   `json:"key"`
	Operator string   `json:"operator"`
	Values   []string `json:"values"`
}

// PodAffinity is a pod affinity or anti-affinity.
type PodAffinity struct {
	Required  []PodTerm `json:"requiredDuringSchedulingIgnoredDuringExecution"`
	Preferred []struct {
		Term PodTerm `json:"podAffinityTerm"`
	} `json:"preferredDuringSchedulingIgnoredDuringExecution"`
}

// PodTerm is one term of a PodAffinity.
type PodTerm struct {
	Namespaces        []string  `json:"namespaces"`
	NamespaceSelector *struct{} `json:"namespaceSelector"`
}

// CrossNamespaceAffinity is the test behind the quota scope CrossNamespacePodAffinity.
func (s *Scheduling) CrossNamespaceAffinity() bool {
	return s.Affinity.PodAffinity.crossNamespace() || s.Affinity.PodAntiAffinity.crossNamespace()
}

func (a *PodAffinity) crossNamespace() bool {
	for _, term := range a.Required {
		if term.crossNamespace() {
			return true
		}
	}
	for _, weighted := range a.Preferred {
		if weighted.Term.crossNamespace() {
			return true
		}
	}
	return false
}

func (t PodTerm) crossNamespace() bool { return len(t.Namespaces) > 0 || t.NamespaceSelector != nil }
