package admission

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/internal/ledger"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// maxBases bounds the live reads that the findings of one request can cause.
const maxBases = 8

// pauses come before a 429, which costs the client a whole second. Most reservations land within them.
var pauses = []time.Duration{10 * time.Millisecond, 40 * time.Millisecond, 150 * time.Millisecond}

var errNoNamespace = errors.New("its namespace does not exist")

// sharingRules judge what a namespace shares, and so can lose a race.
var sharingRules = []string{"pvc-single-writer", "vm-quota"}

// trial is one request on its way to a verdict.
type trial struct {
	config    *config.Config
	request   *engine.Request
	namespace string
	dryRun    bool
	// confirmed are the objects on which the cache has been checked against the API server.
	confirmed []object.Ref
}

// judgement is what one look at the state made of a request.
type judgement struct {
	verdict      engine.Verdict
	namespaceUID string
	claims       state.Claims
	// reserve says that the request takes more than its object held.
	reserve bool
	// strict says that a lost race would have to be denied.
	strict bool
	// doubts must be confirmed before the verdict stands.
	doubts []object.Ref
}

func (j judgement) admits() bool { return len(j.doubts) == 0 && j.verdict.Allowed() }

func (s *Server) decide(r *http.Request, d *Decision, request *engine.Request, write ledger.Write) {
	t := &trial{config: s.Config(), request: request, namespace: d.Object.Namespace, dryRun: d.DryRun}
	j := s.judgeCached(t)
	// Most requests end here, having waited for nothing.
	if !j.admits() || j.reserve {
		ctx, cancel := withCallerDeadline(r)
		defer cancel()
		j, d.Err = s.settle(ctx, t, j, write, &d.Reserved)
	}
	switch d.Verdict = j.verdict; {
	case d.Err != nil && (j.strict || !j.verdict.Allowed()):
		d.Outcome = Failed
	case j.verdict.Retryable():
		d.Outcome = Retry
	case !j.verdict.Allowed():
		d.Outcome = Denied
	}
}

// settle confirms doubts, takes the reservation and waits out passing conflicts.
// With an error it returns the last judgement that was made of the cache.
func (s *Server) settle(ctx context.Context, t *trial, j judgement, write ledger.Write, reserved *bool) (judgement, error) {
	for paused := 0; ; j = s.judgeCached(t) {
		if j.admits() && j.reserve {
			if j.namespaceUID == "" {
				return j, errNoNamespace
			}
			*reserved = true
			var last judgement
			err := s.Ledger.Reserve(ctx, t.namespace, j.namespaceUID, write, func(view *state.View, live bool) (state.Claims, bool) {
				last = t.judge(view, live)
				return last.claims, last.admits()
			})
			if err != nil {
				return j, err
			}
			j = last
		}
		switch {
		case len(j.doubts) > 0:
			if err := s.Cache.Confirm(ctx, j.doubts...); err != nil {
				return j, err
			}
			t.confirmed = append(t.confirmed, j.doubts...)
		case j.verdict.Retryable() && paused < len(pauses) && !t.dryRun && ctx.Err() == nil:
			time.Sleep(pauses[paused])
			paused++
		default:
			return j, nil
		}
	}
}

func (s *Server) judgeCached(t *trial) (j judgement) {
	s.Cache.Read(t.namespace, func(view *state.View) { j = t.judge(view, false) })
	return j
}

func (t *trial) judge(view *state.View, live bool) judgement {
	j := judgement{verdict: engine.Judge(t.config, view, t.request, time.Now())}
	doubt := func(refs ...object.Ref) {
		for _, ref := range refs {
			if !slices.Contains(t.confirmed, ref) && !slices.Contains(j.doubts, ref) {
				j.doubts = append(j.doubts, ref)
			}
		}
	}
	var known bool
	if j.namespaceUID, _, known = view.Namespace(); !known {
		// Without its labels, the namespace's tenant and so every mode is unknown.
		j.strict = true
		doubt(object.Ref{Kind: object.KindNamespace, Name: t.namespace})
	}
	if !t.dryRun {
		profile := engine.Profile(t.config, view, t.namespace)
		var grown bool
		j.claims, grown = t.request.Claims(view)
		for _, id := range sharingRules {
			mode := profile.Rule(id).Mode
			j.reserve = j.reserve || grown && mode != rules.Disabled
			j.strict = j.strict || grown && mode == rules.Deny
		}
	}
	if live {
		return j
	}
	for i, violation := range slices.Concat(j.verdict.In(rules.Deny), j.verdict.In(rules.Warn)) {
		if i < maxBases {
			doubt(violation.Basis...)
		}
	}
	if j.reserve {
		for _, use := range j.claims.Uses {
			doubt(view.RecentHolders(use.Claim)...)
		}
	}
	return j
}
