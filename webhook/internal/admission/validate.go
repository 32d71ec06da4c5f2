package admission

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/harvester-guardrails/harvester-guardrails/internal/ledger"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

func validator[T any, P interface {
	*T
	object.Object
}](s *Server) http.Handler {
	kind := P(nil).Kind()
	answer := func(r *http.Request, req *request[T]) response {
		started := time.Now()
		obj, meta := P(req.Object), P(req.Object).Metadata()
		meta.Namespace = cmp.Or(meta.Namespace, req.Namespace)
		write := ledger.Write{Kind: kind, Name: meta.Name, UID: meta.UID}
		var old object.Object
		if req.OldObject != nil {
			old = P(req.OldObject)
			write.UID, write.Base = old.Metadata().UID, old.Metadata().Version()
		}
		decision := Decision{
			Object: object.Ref{Kind: kind, Namespace: meta.Namespace, Name: meta.Name}, UID: write.UID,
			Operation: req.Operation, User: req.UserInfo.Username, DryRun: req.DryRun, Outcome: Allowed,
		}
		if !s.madeForVM(req.UserInfo.Username, obj) {
			s.decide(r, &decision, engine.NewRequest(obj, old), write)
		}
		decision.Duration = time.Since(started)
		s.log(decision)
		s.Observe(decision)
		return respond(decision)
	}
	return handle(string(kind), answer, func(body []byte) response { return refuseMalformed(kind, body) })
}

// madeForVM covers the VMIs that KubeVirt derives from a VM, which was judged
// already. The chart keeps them away; anyone can forge the owner, but not the account.
func (s *Server) madeForVM(user string, obj object.Object) bool {
	return obj.Kind() == object.KindVMI && obj.Metadata().OwnerOfKind(object.KindVM) != "" && user == s.kubevirtController()
}

func (s *Server) kubevirtController() string {
	return "system:serviceaccount:" + s.KubeVirtNamespace + ":kubevirt-controller"
}

func (s *Server) log(d Decision) {
	log := s.Log
	if d.Outcome != Failed && (d.DryRun || d.Outcome == Retry || len(d.Verdict.Violations) == 0) {
		log = log.V(1)
	}
	if !log.Enabled() {
		return
	}
	log = log.WithValues("kind", d.Object.Kind, "namespace", d.Object.Namespace, "name", d.Object.Name,
		"operation", d.Operation, "user", d.User, "dryRun", d.DryRun, "outcome", d.Outcome)
	if d.Err != nil {
		log.Error(d.Err, "No verdict")
		return
	}
	log.Info("Verdict", "violations", auditAnnotations(d.Verdict))
}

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

// refuseMalformed is for a cluster whose CRDs let a value of the wrong type through.
func refuseMalformed(kind object.Kind, body []byte) response {
	raw, err := decodeReview[jsontext.Value](body, string(kind))
	if err == nil && raw.Object != nil {
		_, err = kind.Type().Decode(*raw.Object)
	}
	if err == nil {
		// Only the stored version is malformed, and this update mends it.
		return response{Allowed: true}
	}
	status := invalid("[malformed] "+err.Error()+"; correct the value", object.Ref{})
	status.Details = nil
	return response{Status: status}
}
