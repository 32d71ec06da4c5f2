package admission

import (
	"context"
	"net/http"
	"time"

	"github.com/go-logr/logr"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/cache"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/ledger"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/liveconfig"
)

// Server holds what the handlers depend on. All fields are required.
type Server struct {
	// Config returns nil until a configuration has been loaded.
	Config func() *config.Config
	// Review judges a tenant, exception or own rule that is about to be saved.
	Review func(context.Context, *config.Object) (liveconfig.Review, error)
	Cache  *cache.Cache
	Ledger *ledger.Manager
	// Available says why no verdict can be given, or returns nil. Then Config must not return nil.
	Available func() error
	// Namespace is the server's own, and KubeVirtNamespace that of KubeVirt's accounts.
	Namespace, KubeVirtNamespace string
	// Observe hears of every validation. It must not block.
	Observe func(Decision)
	Log     logr.Logger
}

// Outcome is how a validation ended.
type Outcome string

// The outcomes.
const (
	Allowed Outcome = "allowed"
	Denied  Outcome = "denied"
	// Retry is a 429 for a conflict that should pass by itself.
	Retry Outcome = "retry"
	// Exists is a 409 for a create whose name is taken.
	Exists Outcome = "exists"
	// Failed means that no safe verdict could be reached. It is a 429, or a 503 from a replica that is unavailable.
	Failed Outcome = "error"
)

// Decision describes one validation.
type Decision struct {
	Object    object.Ref
	UID, User string
	Operation rules.Operation
	DryRun    bool
	// Reserved says that the request went through the ledger.
	Reserved bool
	// Wait is what the ledger said of a request that it did not admit.
	Wait    ledger.Wait
	Outcome Outcome
	// Unavailable says that the request failed because this replica can judge none.
	Unavailable bool
	// Verdict is final only if Outcome is Allowed or Denied.
	Verdict  engine.Verdict
	Err      error
	Duration time.Duration
}

// Handler serves every admission route.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	for _, target := range rules.Targets() {
		mux.Handle("POST /validate/"+target.Resource.Resource, s.validator(target.Type))
	}
	mux.Handle("POST /mutate/grace-period", mutator(s, object.KindVM, s.fillGracePeriod))
	mux.Handle("POST /mutate/cpu-request", mutator(s, object.KindPod, s.lowerCPURequests))
	s.addSettingsRoutes(mux)
	return mux
}
