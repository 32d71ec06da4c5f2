package rules_test

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// TestServer sends every case through a real API server, to the add-on as Helm installs it.
func TestServer(t *testing.T) {
	cluster := sandbox.New(t, sandbox.Options{})
	cases := All()
	// Much of what the cases start from breaks a rule, so it is stored first.
	storeAll(t, cluster, cases)
	must.Succeed(t, cluster.Apply(t.Context(), celObjects))
	config := strings.Replace(Config(cases...), "tenants: [", "tenants: ["+celTenant+", ", 1)
	addon := sandbox.NewAddon(t, cluster, sandbox.AddonOptions{Replicas: 1, Release: sandbox.Release{Values: "config: " + config}})

	var golden golden
	pending := slices.Clone(cases)
	for settings := (Settings{}); ; {
		for _, c := range pending {
			if c.Cluster == settings {
				t.Run(c.String(), func(t *testing.T) {
					got := must.Value(requestOf(c).send(t.Context(), cluster))
					verify(t, c, got)
					message := got.status.Message
					if rules.Find(c.Rule).Strictest == rules.Warn {
						message = strings.Join(got.warnings, "\n")
					}
					golden.add(c.Rule, c.Name, strings.ReplaceAll(message, c.Namespace, "tenant"))
				})
			}
		}
		if pending = slices.DeleteFunc(pending, func(c Case) bool { return c.Cluster == settings }); len(pending) == 0 {
			break
		}
		// A replica that has just started is sure to know the Settings, even those that change no verdict.
		settings = pending[0].Cluster
		addon.Replicas[0].Kill()
		applySettings(t, cluster, settings)
		must.Succeed(t, addon.Start(t.Context()))
	}
	addCELDenials(t, cluster, &golden)
	golden.compare(t)
}

var webhookPrefix = regexp.MustCompile(`^admission webhook "[a-z.-]+" denied the request: `)

func verify(t *testing.T, c Case, got reply) {
	verdict, lines := Allow, got.warnings
	switch {
	case got.status.Code == http.StatusTooManyRequests:
		verdict = Retry
	case got.status.Code != 0:
		verdict = Deny
	case len(got.warnings) > 0:
		verdict = Warn
	}
	if !verdict.Admits() {
		lines = strings.Split(webhookPrefix.ReplaceAllString(got.status.Message, ""), " | ")
		verifyStatus(t, verdict, got.status, lines)
		if len(got.warnings) > 0 {
			t.Errorf("warnings beside the denial: %q", got.warnings)
		}
	}
	want, exact := c.Want, must.Value(c.Judge()).Lines
	if want.Verdict == Audit {
		want, exact = Want{Verdict: Allow}, nil
	}
	must.Succeed(t, want.Check(verdict, lines))
	if !slices.Equal(lines, exact) {
		t.Errorf("the server says %q, and the engine %q", lines, exact)
	}
	if c.Grace != nil {
		vm := must.Value(object.KindVM.Type().Decode(got.body))
		if seconds := *cmp.Or(object.NewMachine(vm).Spec.TerminationGracePeriodSeconds, new(Unset)); seconds != *c.Grace {
			t.Errorf("the stored grace period is %d, want %d", seconds, *c.Grace)
		}
	}
}

// kubectl shows only the causes, so each must be a whole line of the message.
func verifyStatus(t *testing.T, verdict Verdict, status metav1.Status, lines []string) {
	details := cmp.Or(status.Details, &metav1.StatusDetails{})
	if verdict == Retry {
		if status.Reason != metav1.StatusReasonTooManyRequests || details.RetryAfterSeconds < 1 {
			t.Errorf("no client would retry: %+v", status)
		}
		return
	}
	standsAlone := func(cause metav1.StatusCause, line string) bool {
		return cause.Type == metav1.CauseTypeFieldValueInvalid && cause.Message == line && strings.Contains(line, fmt.Sprintf("] %s: ", cause.Field))
	}
	if status.Code != http.StatusUnprocessableEntity || status.Reason != metav1.StatusReasonInvalid || !slices.EqualFunc(details.Causes, lines, standsAlone) {
		t.Errorf("want 422 Invalid with one cause per line, got %d %s with %+v", status.Code, status.Reason, details.Causes)
	}
}
