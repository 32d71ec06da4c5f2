package admission

import (
	"cmp"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/ledger"
)

// typedObject decodes an object whose type is chosen at run time. It stays empty for a null.
type typedObject struct {
	create func() object.Object
	value  object.Object
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (o *typedObject) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() == 'n' {
		return decoder.SkipValue()
	}
	o.value = o.create()
	return json.UnmarshalDecode(decoder, o.value)
}

func (s *Server) validator(t object.Type) http.Handler {
	return handle(string(t.Kind), typedObject{create: t.New}, func(r *http.Request, req *request[typedObject]) response {
		return validate(s, r, req, req.Object.value, req.OldObject.value)
	}, func(r *http.Request, body []byte) response { return s.validateMalformed(r, t, body) })
}

// validate takes a nil old for a create, and a nil obj for a deletion.
func validate[T any](s *Server, r *http.Request, req *request[T], obj, old object.Object) response {
	setRawSpecs(req, obj, old)
	operation := rules.Update
	if old == nil {
		operation = rules.Create
	} else if obj == nil {
		operation, obj = rules.Delete, old
	}
	if obj == nil || !rules.Judged(obj.Kind(), operation) {
		return response{Allowed: true}
	}
	started, meta := time.Now(), obj.Metadata()
	if obj.Kind() != object.KindNamespace {
		meta.Namespace = cmp.Or(meta.Namespace, req.Namespace)
	}
	write := ledger.Write{Kind: obj.Kind(), Name: meta.Name, UID: meta.UID, GenerateName: meta.GenerateName}
	if old != nil {
		write.UID, write.Base, write.GenerateName = old.Metadata().UID, old.Metadata().Version(), ""
	}
	decision := Decision{
		Object: object.Ref{Kind: obj.Kind(), Namespace: meta.Namespace, Name: meta.Name}, UID: write.UID,
		Operation: operation, User: req.UserInfo.Username, DryRun: req.DryRun, Outcome: Allowed,
	}
	if operation == rules.Delete {
		s.decide(r, &decision, engine.NewDeletion(obj), write)
	} else if !s.madeForVM(req.UserInfo.Username, obj) {
		s.decide(r, &decision, engine.NewRequest(obj, old), write)
	}
	decision.Duration = time.Since(started)
	s.log(decision)
	s.Observe(decision)
	answered := respond(decision)
	if decision.Outcome == Allowed && decision.Err != nil {
		answered.noteUnchecked(decision.Err, s.strictestMode(req.Namespace))
	}
	return answered
}

// validateMalformed is for a cluster whose CRDs let a value of the wrong type through.
func (s *Server) validateMalformed(r *http.Request, t object.Type, body []byte) response {
	raw, err := decodeReview[*jsontext.Value](body, string(t.Kind), nil)
	if err != nil {
		return refuseMalformed(err)
	}
	// The stored version counts as far as it can be read, as it does in the cache, so that it can be mended or deleted.
	var obj, old object.Object
	if raw.OldObject != nil {
		old, _ = t.Decode(*raw.OldObject)
	}
	if raw.Object != nil {
		obj, err = t.Decode(*raw.Object)
	}
	if err != nil {
		mode := s.strictestMode(raw.Namespace)
		if !rules.Deniable(t.Kind) {
			mode = mode.AtMost(rules.Warn)
		}
		if mode != rules.Deny {
			answered := response{Allowed: true}
			answered.noteUnchecked(err, mode)
			return answered
		}
		if unavailable := s.Available(); unavailable != nil {
			return response{unavailable: unavailable}
		}
		return refuseMalformed(err)
	}
	return validate(s, r, raw, obj, old)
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
	if d.Err == nil && (d.DryRun || d.Outcome == Retry || len(d.Verdict.Violations) == 0) {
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
