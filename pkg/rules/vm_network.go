package rules

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/wildcard"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

var vmNetwork = &Rule{
	ID:      "vm-network",
	Summary: "A VM joins only the tenant's networks, and never the storage or migration network.",
	Default: Disabled,
	Judges:  machines,
	Reads:   []string{"spec.template.spec.networks", podAnnotation(object.AnnotationNetworks), podAnnotation(object.AnnotationDefaultNetwork)},
	checker: onMachines(counted(checkNetwork)),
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

// multusNamespace is where Multus looks for a default network that names no namespace.
const multusNamespace = "kube-system"

func checkNetwork(in Input, m *object.Machine, s *networkSettings) []Finding {
	var findings []Finding
	check := func(field, selection, namespace string) {
		networks, ok := parseMultusSelection(selection, namespace)
		if !ok {
			findings = append(findings, Finding{
				Field: field, Key: "malformed", Problem: "is not a list of networks", Remedy: "write each network as namespace/name",
			})
		}
		for _, network := range networks {
			if problem, remedy := judgeNetwork(in, m, s, network); problem != "" {
				findings = append(findings, Finding{Field: field, Key: network, Value: network, Problem: problem, Remedy: remedy})
			}
		}
	}
	for i, network := range m.Spec.Networks {
		// KubeVirt hands the name of a default network to Multus as it is, so it is read in the same way.
		if network.Multus != nil {
			namespace := m.Namespace
			if network.Multus.Default {
				namespace = multusNamespace
			}
			check(object.Indexed(m.SpecField+".networks", i)+".multus.networkName", network.Multus.NetworkName, namespace)
		}
	}
	// KubeVirt copies annotations to the launcher pod, where Multus obeys them.
	check(m.PodAnnotationField(object.AnnotationNetworks), m.PodAnnotations[object.AnnotationNetworks], m.Namespace)
	check(m.PodAnnotationField(object.AnnotationDefaultNetwork), m.PodAnnotations[object.AnnotationDefaultNetwork], multusNamespace)
	return findings
}

func judgeNetwork(in Input, m *object.Machine, s *networkSettings, network string) (problem, remedy string) {
	remedy = "use a network of this namespace"
	switch {
	case wildcard.MatchAny(infrastructureNetworks, network), network == in.Cluster().MigrationNetwork:
		return fmt.Sprintf("network %s carries the cluster's storage or migration traffic", quote(network)), remedy
	case !strings.HasPrefix(network, m.Namespace+"/") && !wildcard.MatchAny(s.Networks, network):
		if len(s.Networks) > 0 {
			remedy += " or one of " + quoteAll(s.Networks)
		}
		return fmt.Sprintf("network %s belongs to another namespace", quote(network)), remedy
	}
	return "", ""
}

// parseMultusSelection reads "namespace/name@interface, ..." or its JSON form,
// and returns each network as "namespace/name".
func parseMultusSelection(value, namespace string) (networks []string, ok bool) {
	type selection struct{ Namespace, Name string }
	var selections []selection
	if strings.ContainsAny(value, `[{"`) {
		// Multus' own decoder, so that odd letter case and repeated keys mean the same here.
		if json.Unmarshal([]byte(value), &selections) != nil {
			return nil, false
		}
	} else {
		for item := range strings.SplitSeq(value, ",") {
			qualifier, name, qualified := strings.Cut(item, "/")
			if !qualified {
				qualifier, name = "", item
			}
			name, _, _ = strings.Cut(name, "@")
			if name = strings.TrimSpace(name); name != "" {
				selections = append(selections, selection{strings.TrimSpace(qualifier), name})
			}
		}
	}
	for _, s := range selections {
		if strings.Contains(s.Namespace+s.Name, "/") {
			return nil, false
		}
		networks = append(networks, cmp.Or(s.Namespace, namespace)+"/"+s.Name)
	}
	return networks, true
}
