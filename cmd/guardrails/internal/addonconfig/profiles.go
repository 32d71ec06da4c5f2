package addonconfig

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/kubeclient"
	"github.com/harvester-guardrails/harvester-guardrails/internal/api"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

const unreadable = "neither the add-on's configuration nor a GuardrailProfile for this object can be read"

// FromProfiles is for a caller who may not read the whole configuration. It reads what is in force in some
// namespaces, and returns an error for each in which it cannot.
func FromProfiles(ctx context.Context, cluster *kubeclient.Client, namespaces []string) (c *Config, gaps []error, err error) {
	c = &Config{Described: map[string]config.Effective{}}
	for _, namespace := range namespaces {
		set, err := cluster.Get(ctx, api.Resource(api.KindProfile), namespace, api.ProfileName)
		if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			gaps = append(gaps, fmt.Errorf("namespace %q is not evaluated, for want of --config and of its GuardrailProfile: %w", namespace, err))
			continue
		} else if err != nil {
			return nil, nil, fmt.Errorf("reading the cluster: %w", err)
		}
		var profile api.Profile
		if len(set.Documents) != 1 || json.Unmarshal(set.Documents[0].JSON, &profile) != nil || len(profile.Spec.Rules) == 0 {
			gaps = append(gaps, fmt.Errorf("namespace %q is not evaluated: its GuardrailProfile is malformed", namespace))
			continue
		}
		c.Described[namespace] = profile.Spec
	}
	c.Config = config.FromEffective(c.Described, unreadable)
	c.Values.Config, err = json.Marshal(policyDocument(c.Described))
	return c, gaps, err
}

// Unknown says why the configuration of a namespace is not known, or returns "" if it is.
func (c *Config) Unknown(namespace string) (why string) {
	if _, read := c.Described[namespace]; read || c.Described == nil {
		return ""
	}
	return unreadable
}

// policyDocument has the chart render the CEL policies as they are in each namespace, and switches them off elsewhere.
func policyDocument(profiles map[string]config.Effective) config.Document {
	document := config.Document{Mode: rules.Disabled}
	for _, namespace := range slices.Sorted(maps.Keys(profiles)) {
		tenant := config.Tenant{Name: namespace, Namespaces: []string{namespace}, Rules: config.RuleSections{}}
		for _, rule := range profiles[namespace].Rules {
			tenant.Rules[rule.ID] = rule.Section()
		}
		document.Tenants = append(document.Tenants, tenant)
		for _, e := range profiles[namespace].Exceptions {
			if rule := rules.Find(e.Rule); rule != nil && rule.IsCEL() {
				document.Exceptions = append(document.Exceptions, config.Exception{Rule: e.Rule, Namespace: namespace, Name: e.Name, Reason: e.Reason})
			}
		}
	}
	return document
}
