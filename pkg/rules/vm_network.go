package rules

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/wildcard"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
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
	Networks   []string `json:"networks" doc:"Networks of other namespaces that may be used, as namespace/name; * matches any text."`
	SameTenant bool     `json:"sameTenant" doc:"Also allow the networks of the tenant's other namespaces."`
}

func (s *networkSettings) Validate() error { return validateQualified("networks", s.Networks) }

var infrastructureNetworks = []string{
	object.SystemNamespace + "/storagenetwork-*",
	object.SystemNamespace + "/vm-migration-network-*",
	object.SystemNamespace + "/rwx-network-*",
}

// IsInfrastructureNetwork reports whether a namespace/name carries the cluster's storage or migration traffic.
func IsInfrastructureNetwork(cluster *state.Cluster, network string) bool {
	return wildcard.MatchAny(infrastructureNetworks, network) || network == cluster.MigrationNetwork
}

// multusNamespace is where Multus looks for a default network that names no namespace.
const multusNamespace = "kube-system"

// eachSelection visits each place where a machine selects Multus networks, with the namespace of a name that has none.
func eachSelection(m *object.Machine, visit func(field, selection, namespace string)) {
	for i, network := range m.Spec.Networks {
		// KubeVirt hands the name of a default network to Multus as it is, so it is read in the same way.
		if network.Multus != nil {
			namespace := m.Namespace
			if network.Multus.Default {
				namespace = multusNamespace
			}
			visit(object.Indexed(m.SpecField+".networks", i)+".multus.networkName", network.Multus.NetworkName, namespace)
		}
	}
	// KubeVirt copies annotations to the launcher pod, where Multus obeys them.
	visit(m.PodAnnotationField(object.AnnotationNetworks), m.PodAnnotations[object.AnnotationNetworks], m.Namespace)
	visit(m.PodAnnotationField(object.AnnotationDefaultNetwork), m.PodAnnotations[object.AnnotationDefaultNetwork], multusNamespace)
}

// networksOf lists a machine's Multus networks as namespace/name. Multus gives no pod to a machine with a malformed selection.
func networksOf(m *object.Machine) (all []string) {
	eachSelection(m, func(_, selection, namespace string) {
		networks, _ := parseMultusSelection(selection, namespace)
		all = append(all, networks...)
	})
	return all
}

func checkNetwork(in Input, m *object.Machine, s *networkSettings) []Finding {
	var findings []Finding
	eachSelection(m, func(field, selection, namespace string) {
		networks, ok := parseMultusSelection(selection, namespace)
		if !ok {
			findings = append(findings, Finding{
				Field: field, Key: "malformed", Problem: "is not a list of networks", Remedy: "write each network as namespace/name",
			})
		}
		for _, network := range networks {
			findings = append(findings, judgeNetwork(in, m, s, field, network)...)
		}
	})
	return findings
}

func judgeNetwork(in Input, m *object.Machine, s *networkSettings, field, network string) []Finding {
	finding := Finding{Field: field, Key: network, Value: network, Remedy: "use a network of this namespace"}
	if IsInfrastructureNetwork(in.Cluster(), network) {
		finding.Problem = fmt.Sprintf("network %s carries the cluster's storage or migration traffic", quote(network))
		return []Finding{finding}
	}
	if strings.HasPrefix(network, m.Namespace+"/") || wildcard.MatchAny(s.Networks, network) {
		return nil
	}
	finding.Problem = fmt.Sprintf("network %s belongs to another namespace", quote(network))
	sameTenant := s.SameTenant && in.Tenant != ""
	if sameTenant {
		finding.Remedy = "use a network of this tenant"
	}
	if len(s.Networks) > 0 {
		finding.Remedy += " or one of " + quoteAll(s.Networks)
	}
	if sameTenant {
		return unlessSameTenant(in, finding)
	}
	return []Finding{finding}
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
