package events

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/flowcontrol"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/admission"
)

func finding(rule string, mode rules.Mode) engine.Violation {
	return engine.Violation{Rule: rule, Mode: mode, Finding: rules.Finding{Field: "f", Problem: "p", Remedy: "r"}}
}

func admitted(namespace string, violations ...engine.Violation) admission.Decision {
	return admission.Decision{
		Object: object.Ref{Kind: object.KindVM, Namespace: namespace, Name: "vm"}, Outcome: admission.Allowed,
		Verdict: engine.Verdict{Violations: violations},
	}
}

func denied(namespace, user string) admission.Decision {
	d := admitted(namespace, finding("a", rules.Warn), finding("d", rules.Deny))
	d.Outcome, d.Operation, d.User = admission.Denied, rules.Create, user
	return d
}

// recorded runs the decisions through a Recorder whose clock stands still.
func recorded(t *testing.T, decisions ...admission.Decision) (events []string) {
	r, fake := New(nil), record.NewFakeRecorder(10*len(decisions))
	t.Cleanup(r.broadcaster.Shutdown)
	r.recorder = fake
	for i := range allowances {
		r.findings[i] = flowcontrol.NewTokenBucketPassiveRateLimiterWithClock(perSecond, burst, &clocktesting.FakePassiveClock{})
		r.denials[i] = flowcontrol.NewTokenBucketPassiveRateLimiterWithClock(perSecond, burst, &clocktesting.FakePassiveClock{})
	}
	for _, d := range decisions {
		r.Decision(d)
	}
	close(fake.Events)
	for event := range fake.Events {
		events = append(events, event)
	}
	return events
}

func TestWhichFindingsBecomeEvents(t *testing.T) {
	warned, excepted := finding("a", rules.Warn), finding("c", rules.Warn)
	excepted.Exception = &config.Exception{}
	dryRun, deniedDryRun := admitted("n", warned), denied("n", "ann")
	dryRun.DryRun, deniedDryRun.DryRun = true, true

	got := recorded(t, dryRun, deniedDryRun, denied("n", "ann\n%s"), admitted("n", warned, warned, finding("b", rules.Audit), excepted), admitted("", warned, warned))
	want := []string{
		`Warning GuardrailDenied CREATE by "ann\n%s" was denied: [d] f: p; r`,
		"Warning GuardrailWarning [a] f: p; r (and 1 more)", "Normal GuardrailAudit [b] f: p; r", "Warning GuardrailWarning [a] findings: 2; the server's log has them",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("events (-want +got):\n%s", diff)
	}
}

func TestANoisyNamespaceUsesUpOnlyItsOwnAllowance(t *testing.T) {
	var decisions []admission.Decision
	for range 4 * burst {
		decisions = append(decisions, admitted("noisy", finding("a", rules.Warn)))
	}
	got := recorded(t, append(decisions, admitted("quiet", finding("b", rules.Audit)))...)
	if len(got) != burst+1 || got[burst] != "Normal GuardrailAudit [b] f: p; r" {
		t.Errorf("got %q, want %d of the noisy namespace and then the quiet one's", got, burst)
	}
}

func TestDenialsHaveALimitOfTheirOwn(t *testing.T) {
	warnings := slices.Repeat([]admission.Decision{admitted("n", finding("a", rules.Warn))}, 2*burst)
	got := recorded(t, slices.Concat(warnings, slices.Repeat([]admission.Decision{denied("n", "ann")}, 2*burst))...)
	if len(got) != 2*burst || !strings.Contains(got[burst], "GuardrailDenied") {
		t.Errorf("got %q, want %d warnings and as many denials", got, burst)
	}
}
