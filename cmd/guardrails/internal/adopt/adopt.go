// Package adopt proposes the tenants that describe how a cluster is used today.
package adopt

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/snapshot"
	"github.com/harvester-guardrails/harvester-guardrails/internal/platform"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// A Proposal is the outcome.
type Proposal struct {
	Tenants []*Tenant
	// Notes are about the whole.
	Notes []string
}

// A Tenant is one object to propose.
type Tenant struct {
	Name string
	Spec Spec
	// SecondLook has what is allowed and may be unwanted, and NotProposed what will remain a finding.
	SecondLook, NotProposed []string

	project    string
	namespaces []string
	use        use
}

// Spec is the part of a GuardrailTenant that is proposed.
type Spec struct {
	Projects    []string `json:"projects,omitempty" yaml:"projects,omitempty,flow"`
	Namespaces  []string `json:"namespaces,omitempty" yaml:"namespaces,omitempty,flow"`
	MaxMode     string   `json:"maxMode" yaml:"maxMode"`
	ExtendLists bool     `json:"extendLists" yaml:"extendLists"`
	// Rules are by ID.
	Rules map[string]Section `json:"rules" yaml:"rules"`
}

// A Section has the settings of any of the proposed rules.
type Section struct {
	Mode           string   `json:"mode" yaml:"mode"`
	SameTenant     bool     `json:"sameTenant,omitempty" yaml:"sameTenant,omitempty"`
	Networks       []string `json:"networks,omitempty" yaml:"networks,omitempty"`
	StorageClasses []string `json:"storageClasses,omitempty" yaml:"storageClasses,omitempty"`
	Images         []string `json:"images,omitempty" yaml:"images,omitempty"`
	Devices        []string `json:"devices,omitempty" yaml:"devices,omitempty"`
	HostDiskPaths  []string `json:"hostDiskPaths,omitempty" yaml:"hostDiskPaths,omitempty"`
	HookSidecars   bool     `json:"hookSidecars,omitempty" yaml:"hookSidecars,omitempty"`
	MaxCPUs        int64    `json:"maxCPUs,omitempty" yaml:"maxCPUs,omitempty"`
	MaxMemory      string   `json:"maxMemory,omitempty" yaml:"maxMemory,omitempty"`
	MaxDiskSize    string   `json:"maxDiskSize,omitempty" yaml:"maxDiskSize,omitempty"`
	MaxDisks       int64    `json:"maxDisks,omitempty" yaml:"maxDisks,omitempty"`
}

// allowNothing makes each rule name all that a VM uses. The proposal thus sees a VM exactly as the rules will.
const allowNothing = `
mode: disabled
rules:
  vm-network: {mode: deny}
  vm-storage-class: {mode: deny, storageClasses: ["/"]}
  vm-host-access: {mode: deny}
  vm-size: {mode: deny, maxCPUs: 1, maxMemory: "1", maxDiskSize: "1", maxDisks: 1}
`

type adoption struct {
	*snapshot.Snapshot
	Proposal
	byNamespace map[string]*Tenant
}

// Propose leaves alone the platform's namespaces, and those that have a tenant already.
func Propose(s *snapshot.Snapshot, now time.Time) (*Proposal, error) {
	probe, err := config.Parse([]byte(allowNothing))
	if err != nil {
		return nil, err
	}
	a := &adoption{Snapshot: s, byNamespace: map[string]*Tenant{}}
	machines := s.Existing(object.KindVM, object.KindVMI)
	a.group(machines)
	unknown := map[string]int{}
	for i, obj := range machines {
		meta := obj.Metadata()
		t := a.byNamespace[meta.Namespace]
		// As in an audit, a VM speaks for its instance, which is next in the list.
		if t == nil || i > 0 && machines[i-1].Metadata().Namespace == meta.Namespace && machines[i-1].Metadata().Name == meta.Name {
			continue
		}
		if request := engine.NewRequest(obj, nil); !request.Machine().Finished {
			s.Store.Read(meta.Namespace, func(view *state.View) {
				verdict := engine.Judge(probe, view, request, now)
				t.use.add(meta.Namespace+"/"+meta.Name, verdict.Violations)
				for _, skipped := range verdict.Unevaluated {
					unknown[skipped.Rule]++
				}
			})
		}
	}
	s.Store.Read("", func(view *state.View) {
		for _, t := range a.Tenants {
			a.describe(view, t)
		}
		if !view.Knows(object.KindNamespace) {
			a.note("The Namespaces are unknown, and so are their Rancher projects.")
		}
		if !view.Knows(object.KindVM) {
			a.note("The VMs are unknown, so the lists may be too short.")
		}
	})
	for _, rule := range slices.Sorted(maps.Keys(unknown)) {
		a.note("The settings of %s may be too narrow: some PVCs, images, classes or instancetypes are unknown.", rule)
	}
	return &a.Proposal, nil
}

func (a *adoption) note(format string, args ...any) {
	a.Notes = append(a.Notes, fmt.Sprintf(format, args...))
}

func (a *adoption) isPlatform(namespace string) bool {
	return slices.Contains(platform.Namespaces, namespace) ||
		slices.Contains([]string{object.PublicNamespace, cmp.Or(a.Config.Values.Namespace, "harvester-guardrails"), a.Config.Values.KubevirtNamespace}, namespace)
}

// group makes a tenant of each project, and of each other namespace that has VMs.
func (a *adoption) group(machines []object.Object) {
	labels, hasVMs := a.Store.Namespaces(), map[string]bool{}
	for _, obj := range machines {
		namespace := obj.Metadata().Namespace
		if hasVMs[namespace] = true; labels[namespace] == nil {
			labels[namespace] = map[string]string{}
		}
	}
	projects, divided := map[string]*Tenant{}, map[string]bool{}
	var adopted, idle []string
	for _, namespace := range slices.Sorted(maps.Keys(labels)) {
		project := labels[namespace][config.ProjectLabel]
		if len(validation.IsDNS1123Label(project)) > 0 {
			project = ""
		}
		t := projects[project]
		switch {
		case a.isPlatform(namespace):
			divided[project] = true
			continue
		case a.Tenant(namespace) != "":
			divided[project], adopted = true, append(adopted, namespace)
			continue
		case project == "" && !hasVMs[namespace]:
			idle = append(idle, namespace)
			continue
		case t == nil || project == "":
			t = &Tenant{Name: cmp.Or(project, namespace), project: project}
			projects[project], a.Tenants = t, append(a.Tenants, t)
		}
		t.namespaces, a.byNamespace[namespace] = append(t.namespaces, namespace), t
	}
	taken := map[string]bool{}
	for _, profile := range a.Config.Profiles() {
		taken[profile.Tenant] = true
	}
	for _, t := range a.Tenants {
		for n, name := 2, t.Name; taken[t.Name]; n++ {
			t.Name = fmt.Sprintf("%s-%d", name, n)
		}
		// Naming the project would take in its other namespaces too.
		if taken[t.Name] = true; t.project == "" || divided[t.project] {
			t.Spec.Namespaces = t.namespaces
		} else {
			t.Spec.Projects = []string{t.project}
		}
	}
	if len(adopted) > 0 {
		a.note("Left out, because they have a tenant already: %s.", some(adopted))
	}
	if len(idle) > 0 {
		a.note("Left out, because they have neither a project nor a VM: %s.", some(idle))
	}
}

// Members names a tenant's namespaces for a reader.
func (t *Tenant) Members() string { return some(t.namespaces) }

func some(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
