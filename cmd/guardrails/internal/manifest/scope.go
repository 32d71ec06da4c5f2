package manifest

import (
	"slices"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// Namespaced is the scope of the document's kind, as far as it can be told without a cluster.
func (d *Document) Namespaced() bool {
	if t, known := rules.TypeFor(d.APIVersion, d.Kind); known {
		return t.Namespaced
	}
	return !clusterScoped(d.Kind)
}

// clusterScoped is a guess. It matters only to administrators' own policies.
func clusterScoped(kind string) bool {
	return strings.HasPrefix(kind, "Cluster") && kind != "Cluster" || strings.HasSuffix(kind, "WebhookConfiguration") ||
		strings.Contains(kind, "AdmissionPolicy") || slices.Contains([]string{
		"APIService", "CSIDriver", "CSINode", "CertificateSigningRequest", "CustomResourceDefinition", "DeviceClass",
		config.KindException, config.KindRule, config.KindTenant,
		"FlowSchema", "GatewayClass", "IngressClass", "Node", "PersistentVolume", "PriorityClass",
		"PriorityLevelConfiguration", "RuntimeClass", "VolumeAttachment", "VolumeSnapshotClass", "VolumeSnapshotContent",
	}, kind)
}
