// Package events turns findings into Events: the Harvester UI drops the warnings of its actions, and only its caller sees a denial.
package events

import (
	"context"
	"fmt"
	"hash/crc32"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/admission"
)

// Namespaces share a fixed number of allowances, so that a noisy one silences
// few others, and neither memory nor the total rate grows with their number.
const (
	allowances = 64
	burst      = 25
	perSecond  = 0.2
)

// Recorder writes Events in the background, and drops what it cannot keep up with.
type Recorder struct {
	sink        record.EventSink
	broadcaster record.EventBroadcaster
	recorder    record.EventRecorder
	// Denials have allowances of their own, so that the findings of a roll-out cannot crowd them out.
	findings, denials limiters
}

type limiters [allowances]flowcontrol.PassiveRateLimiter

func (l *limiters) allow(namespace string) bool {
	return l[crc32.ChecksumIEEE([]byte(namespace))%allowances].TryAccept()
}

// New returns a Recorder that writes nothing until it is started.
func New(sink record.EventSink) *Recorder {
	r := &Recorder{sink: sink, broadcaster: record.NewBroadcaster(record.WithCorrelatorOptions(record.CorrelatorOptions{LRUCacheSize: 256}))}
	r.recorder = r.broadcaster.NewRecorder(runtime.NewScheme(), corev1.EventSource{Component: "harvester-guardrails"})
	for i := range allowances {
		r.findings[i] = flowcontrol.NewTokenBucketPassiveRateLimiter(perSecond, burst)
		r.denials[i] = flowcontrol.NewTokenBucketPassiveRateLimiter(perSecond, burst)
	}
	return r
}

// Start writes Events until the context ends.
func (r *Recorder) Start(ctx context.Context) error {
	r.broadcaster.StartRecordingToSink(r.sink)
	<-ctx.Done()
	r.broadcaster.Shutdown()
	return nil
}

// Decision queues one Event for a denial, and one for each rule that an admitted request broke.
func (r *Recorder) Decision(d admission.Decision) {
	if d.Object.Kind == object.KindNamespace {
		// Its Events would otherwise land in the namespace "default".
		d.Object.Namespace = d.Object.Name
	}
	switch {
	case d.DryRun:
	case d.Outcome == admission.Denied && r.denials.allow(d.Object.Namespace):
		r.recordDenial(d)
	case d.Outcome == admission.Allowed:
		for rest := d.Verdict.Violations; len(rest) > 0; {
			n := 1
			for n < len(rest) && rest[n].Rule == rest[0].Rule {
				n++
			}
			if rest[0].Exception == nil && r.findings.allow(d.Object.Namespace) {
				r.recordFindings(d, rest[:n])
			}
			rest = rest[n:]
		}
	}
}

func (r *Recorder) recordDenial(d admission.Decision) {
	why := d.Verdict.Message()
	if d.Err != nil {
		why = d.Err.Error()
	}
	if d.Object.Namespace == "" {
		why = "the server's log says why"
	}
	if d.Operation == rules.Create {
		// Each attempt has a UID of its own. Without it, repeats raise the count of one Event.
		d.UID = ""
	}
	r.recorder.Eventf(reference(d), corev1.EventTypeWarning, "GuardrailDenied", "%s by %.253q was denied: %.2000s", d.Operation, d.User, why)
}

func (r *Recorder) recordFindings(d admission.Decision, ofOneRule []engine.Violation) {
	eventType, reason, message := corev1.EventTypeWarning, "GuardrailWarning", ofOneRule[0].String()
	if ofOneRule[0].Mode == rules.Audit {
		eventType, reason = corev1.EventTypeNormal, "GuardrailAudit"
	}
	if d.Object.Namespace == "" {
		// This Event lands in the namespace "default", whose users must not learn of the others.
		message = fmt.Sprintf("[%s] findings: %d; the server's log has them", ofOneRule[0].Rule, len(ofOneRule))
	} else if more := len(ofOneRule) - 1; more > 0 {
		message += fmt.Sprintf(" (and %d more)", more)
	}
	r.recorder.Event(reference(d), eventType, reason, message)
}

func reference(d admission.Decision) *corev1.ObjectReference {
	return &corev1.ObjectReference{
		APIVersion: rules.TypeOf(d.Object.Kind).Resource.GroupVersion().String(), Kind: string(d.Object.Kind),
		Namespace: d.Object.Namespace, Name: d.Object.Name, UID: types.UID(d.UID),
	}
}
