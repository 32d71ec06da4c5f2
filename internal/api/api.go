// Package api has the add-on's own Kubernetes objects as they are stored. Their specs are the types of pkg/config,
// and the chart's CRDs are generated from them.
package api

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
)

const (
	// KindProfile is the kind that the server writes into each namespace.
	KindProfile = "GuardrailProfile"
	// ProfileName is the name of each namespace's one profile.
	ProfileName = "effective"
)

// Resource returns where the API server keeps one of the four kinds.
func Resource(kind string) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: config.Group, Version: config.Version, Resource: strings.ToLower(kind) + "s"}
}

// Object is an object of one of the kinds. A GuardrailProfile has no status.
type Object[Spec any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status,omitzero"`
}

// Profile is a GuardrailProfile.
type Profile = Object[config.Effective]

// Status is what the server makes of a GuardrailRule, GuardrailTenant or GuardrailException.
type Status struct {
	Conditions     []metav1.Condition `json:"conditions,omitempty" doc:"Ready is false if the object is invalid, and therefore ignored. Its reason is Active, Expired or Invalid."`
	NamespaceCount int64              `json:"namespaceCount" doc:"The number of namespaces in which the object is in force."`
	Namespaces     []string           `json:"namespaces,omitempty" doc:"The first 100 of those namespaces, by name."`
	Warnings       []string           `json:"warnings,omitempty" doc:"What is probably a mistake, although the object is valid."`
}

// MaxListed bounds Status.Namespaces and Status.Warnings.
const MaxListed = 100

// The one condition, and its reasons.
const (
	Ready = "Ready"

	Active  = "Active"
	Expired = "Expired"
	Invalid = "Invalid"
)
