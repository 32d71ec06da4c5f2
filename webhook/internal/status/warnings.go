package status

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/cache"
)

// An advisor finds the likely mistakes in valid objects, for one pass.
type advisor struct {
	snapshot
	controller *Controller
	// shadowed has, by tenant, a warning for each namespace that it matches and another tenant takes.
	shadowed func() map[string][]string
	// The cache keeps neither every network nor a namespace's annotations, so these are listed when first needed.
	// Each returns nil if that failed.
	networks, projectAnnotations func() map[string]string
	err                          error
}

func (c *Controller) newAdvisor(ctx context.Context, s snapshot) *advisor {
	a := &advisor{snapshot: s, controller: c}
	list := func(kind object.Kind) func() map[string]string {
		return sync.OnceValue(func() map[string]string {
			found := map[string]string{}
			_, err := c.Cache.Client.List(ctx, kind.Type(), "", func(obj object.Object) {
				meta := obj.Metadata()
				found[strings.TrimPrefix(meta.Namespace+"/"+meta.Name, "/")] = meta.Annotations[config.ProjectLabel]
			})
			if err != nil && !errors.Is(err, cache.ErrNotServed) {
				keepFirst(&a.err, err)
				return nil
			}
			return found
		})
	}
	a.networks, a.projectAnnotations = list(object.KindNetwork), list(object.KindNamespace)
	a.shadowed = sync.OnceValue(func() map[string][]string {
		shadowed := map[string][]string{}
		for _, namespace := range slices.Sorted(maps.Keys(s.namespaces)) {
			tenants := s.config.TenantsMatching(namespace, s.namespaces[namespace])
			for _, loser := range tenants[min(1, len(tenants)):] {
				shadowed[loser] = append(shadowed[loser], fmt.Sprintf("namespace %q belongs to tenant %q, which comes first", namespace, tenants[0]))
			}
		}
		return shadowed
	})
	return a
}

// warnings takes the number of namespaces in which the object is in force.
func (a *advisor) warnings(result config.ObjectResult, inForce int) []string {
	switch exception := &result.Exception; {
	case result.Kind == config.KindTenant:
		return a.ofTenant(result)
	case a.config.UnknownTenant(exception) != "":
		return []string{a.config.UnknownTenant(exception)}
	case inForce == 0:
		return []string{"it applies in no namespace"}
	case exception.Values != nil && exception.Rule == "vm-network":
		return a.missingNetworks("spec.values", *exception.Values)
	}
	return nil
}

func (a *advisor) ofTenant(result config.ObjectResult) (warnings []string) {
	tenant := &result.Tenant
	if result.Dangling != nil {
		warnings = strings.Split(result.Dangling.Error(), "\n")
	}
	for _, name := range tenant.Namespaces {
		if _, exists := a.namespaces[name]; !exists {
			warnings = append(warnings, fmt.Sprintf("spec.namespaces: namespace %q does not exist", name))
		}
	}
	for _, id := range tenant.Projects {
		warnings = append(warnings, a.ofProject(id)...)
	}
	if tenant.NamespaceSelector != nil {
		if selector, err := metav1.LabelSelectorAsSelector(tenant.NamespaceSelector); err == nil && len(a.matching(selector)) == 0 {
			warnings = append(warnings, "spec.namespaceSelector: matches no namespace")
		}
	}
	if tenant.CPURequestOverride != "" && !a.controller.ScopesWebhooks {
		warnings = append(warnings, "spec.cpuRequestOverride: has no effect unless certificates.provider is self; move this tenant to the chart's config")
	}
	for _, id := range slices.Sorted(maps.Keys(tenant.Rules)) {
		list := func(key string) (path string, items []string) {
			// The object is valid, so the key is a list or is absent.
			_ = json.Unmarshal(tenant.Rules[id][key], &items)
			return "spec.rules." + id + "." + key, items
		}
		warnings = slices.Concat(warnings, a.missingClasses(list("storageClasses")), a.missingNetworks(list("networks")))
	}
	return append(warnings, a.shadowed()[result.Name]...)
}

func (a *advisor) matching(selector labels.Selector) (names []string) {
	for name, set := range a.namespaces {
		if selector.Matches(labels.Set(set)) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// ofProject points out a label without the annotation, which is all that Rancher's webhook guards.
func (a *advisor) ofProject(id string) (warnings []string) {
	members := a.matching(labels.SelectorFromValidatedSet(labels.Set{config.ProjectLabel: id}))
	if len(members) == 0 {
		return []string{fmt.Sprintf("spec.projects: project %q has no namespace", id)}
	}
	for _, name := range members {
		if annotation, listed := a.projectAnnotations()[name]; listed && !strings.HasSuffix(annotation, ":"+id) {
			warnings = append(warnings, fmt.Sprintf("spec.projects: namespace %q has the label of project %q but not Rancher's annotation, so Rancher did not put it there", name, id))
		}
	}
	return warnings
}

func (a *advisor) missingClasses(path string, names []string) (warnings []string) {
	a.controller.Cache.Read("", func(view *state.View) {
		for _, name := range names {
			if view.Cluster().Class(name) == nil {
				warnings = append(warnings, fmt.Sprintf("%s: storage class %.253q does not exist", path, name))
			}
		}
	})
	return warnings
}

// missingNetworks passes over patterns, which may be meant for networks to come.
func (a *advisor) missingNetworks(path string, names []string) (warnings []string) {
	for _, name := range names {
		if strings.Contains(name, "*") || a.networks() == nil {
			continue
		}
		if _, exists := a.networks()[name]; !exists {
			warnings = append(warnings, fmt.Sprintf("%s: network %.253q does not exist", path, name))
		}
	}
	return warnings
}
