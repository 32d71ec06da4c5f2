package rules

import (
	"fmt"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// Owner knows which namespaces belong to the tenant of the object that is judged.
type Owner interface {
	// Owns takes a namespace's labels, if they are known. Without them the answer may be unknown too.
	Owns(namespace string, labels map[string]string, labelsKnown bool) (owns, known bool)
}

// unlessSameTenant drops a finding about a namespace/name if that namespace is the tenant's too.
func unlessSameTenant(in Input, finding Finding) []Finding {
	namespace, _, _ := strings.Cut(finding.Value, "/")
	labels, found := in.LabelsOf(namespace)
	if in.Owner != nil {
		if owns, known := in.Owner.Owns(namespace, labels, found); owns {
			return nil
		} else if !known && !in.Knows(object.KindNamespace) {
			return []Finding{unevaluated(fmt.Sprintf("Namespace %s is unknown, and may be this tenant's", quote(namespace)))}
		}
	}
	finding.Basis = append(finding.Basis, object.Ref{Kind: object.KindNamespace, Name: namespace})
	return []Finding{finding}
}
