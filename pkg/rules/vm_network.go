package rules

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/wildcard"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

var vmNetwork = &Rule{
	ID:      "vm-network",
	Summary: "A VM joins only the tenant's networks, and never the storage or migration network.",
	Default: Disabled,
	checker: onMachines(checkNetwork),
}

type networkSettings struct {
	Networks []string `json:"networks" doc:"Networks of other namespaces that may be used, as namespace/name; * matches any text."`
}

func (s *networkSettings) Validate() error { return validateQualified("networks", s.Networks) }

var infrastructureNetworks = []string{
	object.SystemNamespace + "/storagenetwork-*",
	object.SystemNamespace + "/vm-migration-network-*",
	object.SystemNamespace + "/rwx-network-*",
}

func checkNetwork(in Input, m *object.Machine, s *networkSettings) []Finding {
	var findings []Finding
	check := func(field, network string) {
		if !strings.Contains(network, "/") {
			network = m.Namespace + "/" + network
		}
		finding := Finding{Field: field, Key: network, Remedy: "use a network of this namespace"}
		if len(s.Networks) > 0 {
			finding.Remedy += " or one of " + quoteAll(s.Networks)
		}
		switch {
		case wildcard.MatchAny(infrastructureNetworks, network), network == in.Cluster().MigrationNetwork:
			finding.Problem = fmt.Sprintf("network %s carries the cluster's storage or migration traffic", quote(network))
		case !strings.HasPrefix(network, m.Namespace+"/") && !wildcard.MatchAny(s.Networks, network):
			finding.Problem = fmt.Sprintf("network %s belongs to another namespace", quote(network))
		default:
			return
		}
		findings = append(findings, finding)
	}
	for i, network := range m.Spec.Networks {
		if network.Multus != nil {
			check(object.Indexed(m.SpecField+".networks", i)+".multus.networkName", network.Multus.NetworkName)
		}
	}
	// KubeVirt copies annotations to the launcher pod, where Multus obeys them.
	for _, annotation := range []string{object.AnnotationNetworks, object.AnnotationDefaultNetwork} {
		networks, ok := parseMultusAnnotation(m.PodAnnotations[annotation], m.Namespace)
		if !ok {
			findings = append(findings, Finding{
				Field: m.PodAnnotationField(annotation), Key: annotation,
				Problem: "is not a list of networks", Remedy: "remove it and use " + m.SpecField + ".networks",
			})
		}
		for _, network := range networks {
			check(m.PodAnnotationField(annotation), network)
		}
	}
	return occurrences(findings)
}

// parseMultusAnnotation reads "namespace/name@interface, ..." or its JSON form.
func parseMultusAnnotation(value, namespace string) (networks []string, ok bool) {
	if !strings.ContainsAny(value, `[{"`) {
		for item := range strings.SplitSeq(value, ",") {
			if network, _, _ := strings.Cut(item, "@"); strings.TrimSpace(network) != "" {
				networks = append(networks, strings.Join(strings.Fields(network), ""))
			}
		}
		return networks, true
	}
	var selections []struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
	}
	// Multus ignores letter case. A name given twice could be read two ways, so it is refused.
	if json.Unmarshal([]byte(value), &selections, json.MatchCaseInsensitiveNames(true), jsontext.AllowDuplicateNames(false)) != nil {
		return nil, false
	}
	for _, selection := range selections {
		networks = append(networks, cmp.Or(selection.Namespace, namespace)+"/"+selection.Name)
	}
	return networks, true
}
