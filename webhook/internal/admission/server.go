package admission

import (
	"net/http"
	"time"

	"github.com/go-logr/logr"

	"github.com/harvester-guardrails/harvester-guardrails/internal/cluster"
	"github.com/harvester-guardrails/harvester-guardrails/internal/ledger"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// Server holds what the handlers depend on. All fields are required.
type Server struct {
	// Config returns nil until a configuration has been loaded.
	Config func() *config.Config
	Cache  *cluster.Cache
	Ledger *ledger.Ledger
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
	// Failed is a 429 because no safe verdict could be reached.
	Failed Outcome = "error"
)

// Decision describes one validation.
type Decision struct {
	Object          object.Ref
	UID             string
	Operation, User string
	DryRun          bool
	// Reserved says that the request went through the ledger.
	Reserved bool
	Outcome  Outcome
	// Verdict is final only if Outcome is Allowed or Denied.
	Verdict  engine.Verdict
	Err      error
	Duration time.Duration
}

// Ready reports whether verdicts can be given.
func (s *Server) Ready() bool { return s.Cache.Synced() && s.Config() != nil }

// Handler serves every admission route. It must get no request until Ready.
func (s *Server) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("POST /validate/virtualmachines", validator[object.VM](s))
	mux.Handle("POST /validate/virtualmachineinstances", validator[object.VMI](s))
	mux.Handle("POST /validate/virtualmachineimages", validator[object.Image](s))
	mux.Handle("POST /mutate/grace-period", handle(string(object.KindVM), s.fillGracePeriod, leaveAlone))
	mux.Handle("POST /mutate/cpu-request", handle(string(object.KindPod), s.lowerCPURequests, leaveAlone))
	return mux
}
