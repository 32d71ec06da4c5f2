// Package events turns warn and audit findings into Events, since the Harvester UI drops the warnings of its actions.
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
	limiters    [allowances]flowcontrol.PassiveRateLimiter
}

// New returns a Recorder that writes nothing until it is started.
func New(sink record.EventSink) *Recorder {
	r := &Recorder{sink: sink, broadcaster: record.NewBroadcaster(record.WithCorrelatorOptions(record.CorrelatorOptions{LRUCacheSize: 256}))}
	r.recorder = r.broadcaster.NewRecorder(runtime.NewScheme(), corev1.EventSource{Component: "harvester-guardrails"})
	for i := range r.limiters {
		r.limiters[i] = flowcontrol.NewTokenBucketPassiveRateLimiter(perSecond, burst)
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

// Decision queues an Event for each rule that an admitted request broke. A denial needs none: its caller was told.
func (r *Recorder) Decision(d admission.Decision) {
	if d.DryRun || d.Outcome != admission.Allowed {
		return
	}
	for rest := d.Verdict.Violations; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Rule == rest[0].Rule {
			n++
		}
		if rest[0].Exception == nil && r.limiters[crc32.ChecksumIEEE([]byte(d.Object.Namespace))%allowances].TryAccept() {
			r.record(d, rest[:n])
		}
		rest = rest[n:]
	}
}

func (r *Recorder) record(d admission.Decision, ofOneRule []engine.Violation) {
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
	r.recorder.Event(&corev1.ObjectReference{
		APIVersion: rules.TypeOf(d.Object.Kind).Resource.GroupVersion().String(), Kind: string(d.Object.Kind),
		Namespace: d.Object.Namespace, Name: d.Object.Name, UID: types.UID(d.UID),
	}, eventType, reason, message)
}
