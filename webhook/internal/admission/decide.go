package admission

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/ledger"
)

// maxBases bounds the live reads that the findings of one request can cause.
const maxBases = 8

// pauses come before a 429, which costs the client a whole second. Most reservations land within them.
var pauses = []time.Duration{10 * time.Millisecond, 40 * time.Millisecond, 150 * time.Millisecond}

var errNoNamespace = errors.New("its namespace does not exist")

// pendingRequest is one request on its way to a verdict.
type pendingRequest struct {
	config         *config.Config
	request        *engine.Request
	object         object.Ref
	write          ledger.Write
	create, dryRun bool
	// confirmed are the objects on which the cache has been checked against the API server.
	confirmed []object.Ref
}

// assessment is what one look at the state made of a request.
type assessment struct {
	verdict      engine.Verdict
	namespaceUID string
	claims       state.Claims
	// reserve says that the request takes more than its object held.
	reserve bool
	// strict says that a lost race would have to be denied.
	strict bool
	// nameTaken says that the request would reserve for a create that the API server is about to refuse.
	nameTaken bool
	// unconfirmed objects must be checked against the API server before the verdict stands.
	unconfirmed []object.Ref
}

func (j assessment) admits() bool {
	return len(j.unconfirmed) == 0 && j.verdict.Allowed() && !j.nameTaken
}

func (s *Server) decide(r *http.Request, d *Decision, request *engine.Request, write ledger.Write) {
	if d.Err = s.Available(); d.Err != nil {
		if s.strictestMode(request.Namespace()) == rules.Deny {
			d.Outcome, d.Unavailable = Failed, true
		}
		return
	}
	p := &pendingRequest{config: s.Config(), request: request, object: d.Object, write: write, create: d.Operation == rules.Create, dryRun: d.DryRun}
	j := s.judgeCached(p)
	// Most requests end here, having waited for nothing.
	if !j.admits() || j.reserve {
		ctx, cancel := withCallerDeadline(r)
		defer cancel()
		j, d.Err = s.settle(ctx, p, j, d)
		if d.Err != nil && j.namespaceUID == "" && s.isLenient(ctx, request.Namespace()) {
			return
		}
	}
	switch d.Verdict = j.verdict; {
	case d.Err != nil && !rules.Deniable(d.Object.Kind):
		// No verdict could have refused it.
	case errors.Is(d.Err, ledger.ErrTooLarge) && j.strict:
		d.Outcome = Denied
	case d.Err != nil && (j.strict || !j.verdict.Allowed()):
		d.Outcome, d.Unavailable = Failed, s.Available() != nil
	case j.nameTaken && j.strict:
		// Admitting it without a reservation would not be safe: the namesake could be deleted before this write.
		d.Outcome = Exists
	case j.verdict.Retryable():
		d.Outcome = Retry
	case !j.verdict.Allowed():
		d.Outcome = Denied
	}
}

// settle confirms what a verdict rests on, takes the reservation and waits out passing conflicts.
// With an error it returns the last assessment that was made of the cache.
func (s *Server) settle(ctx context.Context, p *pendingRequest, j assessment, d *Decision) (assessment, error) {
	for paused := 0; ; j = s.judgeCached(p) {
		lastTry := paused == len(pauses)
		if j.admits() && j.namespaceUID == "" && j.reserve {
			return j, errNoNamespace
		} else if j.admits() && j.reserve {
			d.Reserved = true
			var last assessment
			var err error
			d.Wait, err = s.Ledger.Reserve(ctx, p.request.Namespace(), j.namespaceUID, p.write, func(view *state.View, live bool) ledger.Ruling {
				last = p.judge(view, live)
				return ledger.Ruling{Claims: last.claims, Admit: last.admits(), WillRetry: lastTry && last.waitsForReservation()}
			})
			if err != nil {
				return j, err
			}
			j = last
		}
		switch {
		case len(j.unconfirmed) > 0:
			if err := s.Cache.Confirm(ctx, j.unconfirmed...); err != nil {
				return j, err
			}
			p.confirmed = append(p.confirmed, j.unconfirmed...)
		case j.verdict.Retryable() && !j.nameTaken && !lastTry && !p.dryRun && ctx.Err() == nil:
			time.Sleep(pauses[paused])
			paused++
		default:
			return j, nil
		}
	}
}

func (j assessment) waitsForReservation() bool {
	return j.verdict.Retryable() && j.verdict.RetryAfter() > 0 && !j.nameTaken
}

func (s *Server) judgeCached(p *pendingRequest) (j assessment) {
	s.Cache.Read(p.request.Namespace(), func(view *state.View) { j = p.judge(view, false) })
	return j
}

func (p *pendingRequest) judge(view *state.View, live bool) assessment {
	j := assessment{verdict: engine.Judge(p.config, view, p.request, time.Now())}
	confirm := func(refs ...object.Ref) {
		for _, ref := range refs {
			if !slices.Contains(p.confirmed, ref) && !slices.Contains(j.unconfirmed, ref) {
				j.unconfirmed = append(j.unconfirmed, ref)
			}
		}
	}
	var known bool
	if j.namespaceUID, _, known = view.Namespace(); !known && p.request.Namespace() != "" {
		// Without its labels, the namespace could belong to any tenant.
		j.strict = strictestOf(p.config.Profiles()...) == rules.Deny
		confirm(object.Ref{Kind: object.KindNamespace, Name: p.request.Namespace()})
	}
	if !p.dryRun {
		var mode rules.Mode
		j.claims, mode = p.request.Stakes(view, engine.Profile(p.config, view, p.request.Namespace()))
		j.reserve, j.strict = mode != rules.Disabled, j.strict || mode == rules.Deny
	}
	if p.create && j.reserve && (j.verdict.Allowed() || j.verdict.Retryable()) {
		_, _, j.nameTaken = view.Find(p.object)
	}
	if live {
		return j
	}
	if j.nameTaken {
		confirm(p.object)
		return j
	}
	for i, violation := range slices.Concat(j.verdict.In(rules.Deny), j.verdict.In(rules.Warn)) {
		if i < maxBases {
			confirm(violation.Basis...)
		}
	}
	if j.reserve {
		for _, use := range j.claims.Uses {
			confirm(view.RecentHolders(use.Claim)...)
		}
	}
	return j
}
