package compat

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

// routes asks a replica for each path that the release's chart names.
func (s *site) routes(t *testing.T) (routes surface) {
	replica := s.Replicas[0]
	// The API server verifies the certificate all through the upgrade; here only the status matters.
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	ask := func(method, server string, paths ...string) {
		for _, path := range paths {
			response, err := client.Do(must.Value(http.NewRequestWithContext(t.Context(), method, server+path, nil)))
			must.Succeed(t, err)
			must.Succeed(t, response.Body.Close())
			routes.add("%s %s with no body: %d", method, path, response.StatusCode)
		}
	}
	ask(http.MethodPost, "https://"+replica.Address, "/validate/virtualmachines", "/validate/virtualmachineinstances",
		"/validate/virtualmachineimages", "/mutate/grace-period", "/mutate/cpu-request")
	ask(http.MethodGet, "http://"+replica.ProbeAddress, "/healthz", "/readyz")
	ask(http.MethodGet, "http://"+replica.MetricsAddress, "/metrics")
	return routes
}

// metrics waits for an audit, whose series only the leader has.
func (s *site) metrics(t *testing.T) (metrics surface) {
	sandbox.Await(t, func(ctx context.Context) error {
		audited := false
		for _, replica := range s.Replicas {
			page, err := replica.Metrics(ctx)
			if err != nil {
				return err
			}
			metrics.addMetrics(t, page)
			audited = audited || strings.Contains(page, "\nguardrails_audit_violating_objects{")
		}
		if !audited {
			return errors.New("no replica exports guardrails_audit_violating_objects")
		}
		return nil
	})
	return metrics
}

func (s *surface) addMetrics(t *testing.T, page string) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(page))
	must.Succeed(t, err)
	for name, family := range families {
		if strings.HasPrefix(name, "guardrails_") {
			s.add("%s %s", name, family.GetType())
			for _, label := range family.GetMetric()[0].GetLabel() {
				s.add("%s{%s}", name, label.GetName())
			}
		}
	}
}

// liveOutput covers the commands that need a cluster.
func (s *site) liveOutput(t *testing.T, root tree) (output surface) {
	cli := root.build(t, "guardrails")
	for _, commandLine := range []string{
		"can-i -f good.yaml", "can-i -f refused.yaml", "can-i -f good.yaml --as system:serviceaccount:harvester-system:harvester",
		"doctor", "doctor --intercepts virtualmachines", "doctor --intercepts virtualmachineimages",
	} {
		output.addOutput(t, cli, commandLine, "--kubeconfig", s.Kubeconfig)
	}
	return output
}
