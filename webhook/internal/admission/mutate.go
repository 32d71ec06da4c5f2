package admission

import (
	"cmp"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// operation is one step of a JSON Patch. Patches are written by hand: a
// round trip through our partial types would drop every field that they lack.
type operation[T any] struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value T      `json:"value"`
}

func add[T any](path string, value T) operation[T] { return operation[T]{"add", path, value} }

func patch[T any](operations ...operation[T]) response {
	encoded, err := json.Marshal(operations)
	if err != nil || len(operations) == 0 {
		return response{Allowed: true}
	}
	return response{Allowed: true, PatchType: "JSONPatch", Patch: encoded}
}

// mutator leaves alone whatever it does not understand.
func mutator[T any](s *Server, kind object.Kind, mutate func(*http.Request, *request[*T]) response) http.Handler {
	return handle(string(kind), nil, func(r *http.Request, req *request[*T]) response {
		if req.Object == nil {
			return response{Allowed: true}
		} else if err := s.Available(); err != nil {
			return response{unavailable: err}
		}
		return mutate(r, req)
	}, func(*http.Request, []byte) response { return response{Allowed: true} })
}

// readNamespace is Read, after giving a namespace that was just created time to reach the cache.
func (s *Server) readNamespace(r *http.Request, namespace string, read func(*state.View)) {
	var known bool
	s.Cache.Read(namespace, func(view *state.View) { _, _, known = view.Namespace() })
	if !known {
		ctx, cancel := withCallerDeadline(r)
		defer cancel()
		if s.Cache.Confirm(ctx, object.Ref{Kind: object.KindNamespace, Name: namespace}) != nil {
			return
		}
	}
	s.Cache.Read(namespace, read)
}

func (s *Server) fillGracePeriod(r *http.Request, req *request[*object.VM]) response {
	vm := req.Object
	vm.Namespace = cmp.Or(vm.Namespace, req.Namespace)
	answered := response{Allowed: true}
	s.readNamespace(r, vm.Namespace, func(view *state.View) {
		if seconds, fill := engine.GracePeriodToFill(s.Config(), view, vm, req.OldObject); fill {
			answered = patch(add("/spec/template/spec/terminationGracePeriodSeconds", seconds))
		}
	})
	return answered
}
