package config

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

const nameLabel = "kubernetes.io/metadata.name"

// ProjectLabel names a namespace's Rancher project. Rancher copies it from the annotation of the same name.
const ProjectLabel = "field.cattle.io/projectId"

// Tenant is a group of namespaces whose settings overlay the top level's.
type Tenant struct {
	Name               string                `json:"name,omitempty" doc:"Name shown in metrics and reports."`
	Namespaces         []string              `json:"namespaces,omitempty" doc:"Names of the tenant's namespaces."`
	NamespaceSelector  *metav1.LabelSelector `json:"namespaceSelector,omitempty" doc:"Selects the tenant's namespaces by label."`
	Mode               rules.Mode            `json:"mode,omitempty" doc:"Mode of every rule that has none of its own in this tenant."`
	Rules              RuleSections          `json:"rules,omitempty" doc:"Mode and settings by rule ID, over the top level's."`
	CPURequestOverride object.Quantity       `json:"cpuRequestOverride,omitempty" doc:"Lowers the CPU request of each container in the tenant's new pods to this value, such as 10m."`
	Projects           []string              `json:"projects,omitempty" doc:"IDs of the Rancher projects whose namespaces are the tenant's, such as p-x7k2p."`
	MaxMode            rules.Mode            `json:"maxMode,omitempty" doc:"No rule is stricter than this in this tenant, opt-in and own rules included. In an API object it does not reach the CEL rules, such as deletion-protection."`
	ExtendLists        bool                  `json:"extendLists,omitempty" doc:"The lists in the tenant's rules add to the top level's instead of replacing them."`
}

// tenant is a Tenant that has been checked.
type tenant struct {
	namespaces, projects []string
	// selector is nil if there is none.
	selector labels.Selector
	// required is a label that every namespace has which the selector matches. Its key is empty if there is no such label.
	required label
	profile  *Profile
}

type label struct{ key, value string }

// newTenant checks a tenant against the rules and the top level of c.
func (c *Config) newTenant(written *Tenant, l layer) (*tenant, error) {
	t := &tenant{namespaces: written.Namespaces, projects: written.Projects}
	l.mode, l.maxMode, l.rules, l.extendLists = written.Mode, written.MaxMode, written.Rules, written.ExtendLists
	var profileErr, overrideErr error
	t.profile, profileErr = c.resolve(written.Name, l)
	if t.profile.CPURequestOverride = written.CPURequestOverride.MilliOrZero(); t.profile.CPURequestOverride == 0 && written.CPURequestOverride != "" {
		overrideErr = fmt.Errorf("%scpuRequestOverride: %.64q is not a positive quantity such as 10m", l.path, written.CPURequestOverride)
	}
	return t, errors.Join(t.setMembers(written, l.path), profileErr, overrideErr)
}

func (t *tenant) setMembers(written *Tenant, path string) (err error) {
	if written.Name == "" {
		return fmt.Errorf("%sname: is required", path)
	}
	if len(written.Namespaces)+len(written.Projects) == 0 && written.NamespaceSelector == nil {
		return fmt.Errorf("%snamespaces: is required unless there is a namespaceSelector or there are projects", path)
	}
	for i, name := range written.Namespaces {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return fmt.Errorf("%snamespaces[%d]: %q is not a namespace name; to match several, use namespaceSelector", path, i, name)
		}
	}
	for i, id := range written.Projects {
		if len(validation.IsDNS1123Label(id)) > 0 {
			return fmt.Errorf("%sprojects[%d]: %.80q is not a project's ID; write one such as p-x7k2p, without the cluster's ID", path, i, id)
		}
	}
	if selector := written.NamespaceSelector; selector != nil {
		if t.selector, err = metav1.LabelSelectorAsSelector(selector); err != nil {
			return fmt.Errorf("%snamespaceSelector: %w", path, err)
		}
		if len(selector.MatchLabels) > 0 {
			key := slices.Min(slices.Collect(maps.Keys(selector.MatchLabels)))
			t.required = label{key, selector.MatchLabels[key]}
		}
	}
	return nil
}

// matchedBy returns the key of the tenant that takes in a namespace, or "". The labels include the namespace's name.
func (t *tenant) matchedBy(namespaceLabels map[string]string) string {
	switch {
	case slices.Contains(t.namespaces, namespaceLabels[nameLabel]):
		return "namespaces"
	case slices.Contains(t.projects, namespaceLabels[ProjectLabel]):
		return "projects"
	case t.selector != nil && t.selector.Matches(labels.Set(namespaceLabels)):
		return "namespaceSelector"
	}
	return ""
}

// tenants finds a namespace's tenant without trying each.
type tenants struct {
	// all is in order of precedence, and the other fields hold positions in it.
	all     []*tenant
	byName  map[string]int
	byLabel map[label][]int
	// unindexed are those that no single label leads to.
	unindexed      []int
	selectsByLabel bool
}

func (ts *tenants) add(t *tenant) {
	if ts.byName == nil {
		ts.byName, ts.byLabel = map[string]int{}, map[label][]int{}
	}
	position := len(ts.all)
	ts.all, ts.byName[t.profile.Tenant] = append(ts.all, t), position
	index := func(l label) { ts.byLabel[l] = append(ts.byLabel[l], position) }
	for _, name := range t.namespaces {
		index(label{nameLabel, name})
	}
	for _, id := range t.projects {
		index(label{ProjectLabel, id})
	}
	if t.required.key != "" {
		index(t.required)
	} else if t.selector != nil {
		ts.unindexed = append(ts.unindexed, position)
	}
	ts.selectsByLabel = ts.selectsByLabel || t.selector != nil || len(t.projects) > 0
}

func (ts *tenants) named(name string) *tenant {
	if position, ok := ts.byName[name]; ok {
		return ts.all[position]
	}
	return nil
}

func (ts *tenants) first(namespace string, namespaceLabels map[string]string) *tenant {
	if len(ts.all) == 0 {
		return nil
	}
	namespaceLabels = withName(namespace, namespaceLabels)
	best := len(ts.all)
	try := func(positions []int) {
		for _, position := range positions {
			if position >= best {
				return
			} else if ts.all[position].matchedBy(namespaceLabels) != "" {
				best = position
			}
		}
	}
	for key, value := range namespaceLabels {
		try(ts.byLabel[label{key, value}])
	}
	if try(ts.unindexed); best == len(ts.all) {
		return nil
	}
	return ts.all[best]
}

// withName adds the label that Kubernetes gives every namespace, and that a manifest may lack.
func withName(namespace string, namespaceLabels map[string]string) map[string]string {
	if namespaceLabels[nameLabel] != namespace {
		return labels.Merge(namespaceLabels, labels.Set{nameLabel: namespace})
	}
	return namespaceLabels
}

// SelectsByLabel reports whether a namespace's tenant can depend on its labels.
func (c *Config) SelectsByLabel() bool { return c.tenants.selectsByLabel }

// TenantsMatching names every tenant that matches a namespace. The namespace belongs to the first.
func (c *Config) TenantsMatching(namespace string, namespaceLabels map[string]string) (names []string) {
	namespaceLabels = withName(namespace, namespaceLabels)
	for _, t := range c.tenants.all {
		if t.matchedBy(namespaceLabels) != "" {
			names = append(names, t.profile.Tenant)
		}
	}
	return names
}
