package admission

import (
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// failureDelay, in seconds, lets client-go's ten retries last until a replica that is cut off has noticed.
const failureDelay = 2

func respond(d Decision) response {
	answered := response{Allowed: d.Outcome == Allowed}
	switch d.Outcome {
	case Failed:
		if d.Unavailable {
			return response{unavailable: d.Err}
		}
		delay := max(d.Wait.RetryAfter(d.Wait.Lifetime-d.Wait.Age), failureDelay)
		answered.Status = tryAgain("the guardrails cannot check this request just now: "+d.Err.Error()+"; try again shortly", delay)
	case Retry:
		message := d.Verdict.Message()
		if d.Wait.Yields {
			message += " | an earlier write of this VM was admitted but not stored, so those who waited for it go first"
		}
		answered.Status = tryAgain(message, d.Wait.RetryAfter(d.Verdict.RetryAfter()))
	case Exists:
		answered.Status = &apierrors.NewAlreadyExists(rules.TypeOf(d.Object.Kind).Resource.GroupResource(), d.Object.Name).ErrStatus
	case Denied:
		if d.Err != nil {
			answered.Status = refuse("[too-large] " + d.Err.Error() + "; use fewer of them, or shorter names")
			break
		}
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
		Details: &metav1.StatusDetails{Group: rules.TypeOf(ref.Kind).Resource.Group, Kind: string(ref.Kind), Name: ref.Name},
	}
}

// tryAgain is retried by client-go without its caller noticing.
func tryAgain(message string, seconds int32) *metav1.Status {
	return &metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusTooManyRequests, Reason: metav1.StatusReasonTooManyRequests, Message: message,
		Details: &metav1.StatusDetails{RetryAfterSeconds: seconds},
	}
}

// refuse is a denial that comes from no rule. It has no details, or kubectl would show those instead of the message.
func refuse(message string) *metav1.Status {
	return &metav1.Status{Status: metav1.StatusFailure, Code: http.StatusUnprocessableEntity, Reason: metav1.StatusReasonInvalid, Message: message}
}

func refuseMalformed(err error) response {
	return response{Status: refuse("[malformed] " + err.Error() + "; correct the value")}
}

// noteUnchecked says that a request was admitted without a full check, as loudly as the mode allows.
func (r *response) noteUnchecked(why error, mode rules.Mode) {
	if mode == rules.Disabled {
		return
	}
	if r.AuditAnnotations == nil {
		r.AuditAnnotations = map[string]string{}
	}
	r.AuditAnnotations["unchecked"] = why.Error()
	if mode != rules.Audit {
		r.Warnings = append(r.Warnings, "the guardrails could not fully check this request: "+why.Error())
	}
}
