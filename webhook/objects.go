package webhook

import (
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/scope"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/status"
)

// addObjects follows the tenants, exceptions and own rules that are API objects, and reports back on them.
func (c *components) addObjects() error {
	for _, kind := range config.Kinds() {
		c.cache.AddFeed(kind, c.config.Feed(kind))
	}
	// Only a server that keeps its own CA has the right to change the webhook configurations.
	scopes := c.options.CertDir == ""
	err := c.addToEveryReplica(&status.Controller{
		Client: c.dynamic, Source: c.config, Cache: c.cache, Available: c.available, ScopesWebhooks: scopes, Log: c.log.WithName("status"),
	})
	if err != nil || !scopes {
		return err
	}
	return c.addToEveryReplica(&scope.Controller{
		Client: c.clientset.AdmissionregistrationV1(), Config: c.config.Current, Available: c.available, Namespaces: c.cache.Namespaces,
		Log: c.log.WithName("scope"),
	})
}
