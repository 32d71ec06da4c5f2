package admission

import (
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

func respond(d Decision) response {
	answered := response{Allowed: d.Outcome == Allowed}
	switch d.Outcome {
	case Failed:
		answered.Status = tryAgain("the guardrails cannot check this request just now: " + d.Err.Error() + "; try again shortly")
	case Retry:
		answered.Status = tryAgain(d.Verdict.Message())
	case Denied:
		answered.Status = invalid(d.Verdict.Message(), d.Object)
		denials := d.Verdict.In(rules.Deny)
		for i, line := range d.Verdict.Lines(rules.Deny) {
			answered.Status.Details.Causes = append(answered.Status.Details.Causes,
				metav1.StatusCause{Type: metav1.CauseTypeFieldValueInvalid, Field: denials[i].Field, Message: line})
		}
		fallthrough
	case Allowed:
		answered.Warnings, answered.AuditAnnotations = d.Verdict.Lines(rules.Warn), auditAnnotations(d.Verdict)
	}
	return answered
}

func auditAnnotations(verdict engine.Verdict) map[string]string {
	if len(verdict.Violations) == 0 {
		return nil
	}
	annotations := map[string]string{}
	for _, mode := range []rules.Mode{rules.Deny, rules.Warn, rules.Audit} {
		if lines := verdict.Lines(mode); len(lines) > 0 {
			annotations[string(mode)] = strings.Join(lines, " | ")
		}
	}
	var excepted []string
	for _, violation := range verdict.Violations {
		if violation.Exception != nil {
			if line := "[" + violation.Rule + "] " + violation.Exception.Reason; len(excepted) == 0 || excepted[len(excepted)-1] != line {
				excepted = append(excepted, line)
			}
		}
	}
	if len(excepted) > 0 {
		annotations["excepted"] = strings.Join(excepted, " | ")
	}
	return annotations
}

func invalid(message string, ref object.Ref) *metav1.Status {
	return &metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusUnprocessableEntity, Reason: metav1.StatusReasonInvalid, Message: message,
		Details: &metav1.StatusDetails{Group: ref.Kind.Type().Resource.Group, Kind: string(ref.Kind), Name: ref.Name},
	}
}

// tryAgain is retried by client-go without its caller noticing.
func tryAgain(message string) *metav1.Status {
	return &metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusTooManyRequests, Reason: metav1.StatusReasonTooManyRequests, Message: message,
		Details: &metav1.StatusDetails{RetryAfterSeconds: 1},
	}
}

func refuseMalformed(err error) response {
	status := invalid("[malformed] "+err.Error()+"; correct the value", object.Ref{})
	status.Details = nil
	return response{Status: status}
}
