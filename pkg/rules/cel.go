package rules

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// The rules below are ValidatingAdmissionPolicies, each in its folder of policies/.
// They are listed here so that their configuration is checked and explained like any other.

var promoteCIDR = &Rule{
	ID:      "promote-cidr",
	Summary: "The pod CIDR, service CIDR and cluster DNS that promoted nodes receive stay fixed.",
	Default: Deny,
	checker: inCEL(none),
}

var platformNamespaces = &Rule{
	ID:      "platform-namespaces",
	Summary: "A namespace that Harvester cannot run without cannot be deleted.",
	Default: Deny,
	checker: inCEL(func() platformNamespacesSettings { return platformNamespacesSettings{} }),
}

type platformNamespacesSettings struct {
	Namespaces []string `json:"namespaces" doc:"Further namespaces to keep, besides the platform's own."`
}

func (s *platformNamespacesSettings) Validate() error {
	for i, name := range s.Namespaces {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return fmt.Errorf("namespaces[%d]: %s is not a namespace name", i, quote(name))
		}
	}
	return nil
}

var vmimageProvisioners = &Rule{
	ID:      "vmimage-provisioners",
	Summary: "Images keep to the tenant's image-backend lists, enforced without the webhook.",
	Default: Disabled,
	checker: inCEL(none),
}

var workloadLimits = &Rule{
	ID:      "workload-limits",
	Summary: "Every container has CPU and memory limits.",
	Default: Disabled,
	checker: inCEL(func() workloadLimitsSettings { return workloadLimitsSettings{} }),
}

type workloadLimitsSettings struct {
	MaxCPU    object.Quantity `json:"maxCPU" doc:"Largest CPU limit of a container. No ceiling if unset."`
	MaxMemory object.Quantity `json:"maxMemory" doc:"Largest memory limit of a container. No ceiling if unset."`
}

func (s *workloadLimitsSettings) Validate() error {
	if s.MaxCPU != "" && s.MaxCPU.MilliOrZero() == 0 {
		return fmt.Errorf("maxCPU: %s is not a positive quantity such as 2", quote(string(s.MaxCPU)))
	}
	if s.MaxMemory != "" && s.MaxMemory.OrZero() == 0 {
		return fmt.Errorf("maxMemory: %s is not a positive quantity such as 4Gi", quote(string(s.MaxMemory)))
	}
	return nil
}

var workloadLabels = &Rule{
	ID:      "workload-labels",
	Summary: "Every pod carries the required labels.",
	Default: Disabled,
	checker: inCEL(func() workloadLabelsSettings { return workloadLabelsSettings{Labels: []string{"team"}} }),
}

type workloadLabelsSettings struct {
	Labels []string `json:"labels" doc:"Label keys that every pod must have."`
}

func (s *workloadLabelsSettings) Validate() error {
	for i, key := range s.Labels {
		if problems := validation.IsQualifiedName(key); len(problems) > 0 {
			return fmt.Errorf("labels[%d]: %s is not a label key: %s", i, quote(key), strings.Join(problems, "; "))
		}
	}
	return nil
}

var workloadSeccomp = &Rule{
	ID:      "workload-seccomp",
	Summary: "Every container runs under a RuntimeDefault or Localhost seccomp profile.",
	Default: Disabled,
	checker: inCEL(none),
}
