package engine

import (
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// Claims returns what the object would hold, and whether that is more than it
// holds now. Only then can the request lose a race.
func (r *Request) Claims(view *state.View) (claims state.Claims, grown bool) {
	claims, held := r.claims(view)
	return claims, claims.Exceeds(held)
}

// Stakes returns what the object would hold, and the strictest mode among the rules that guard what it newly takes.
// That is Disabled for a request that needs no reservation.
func (r *Request) Stakes(view *state.View, profile *config.Profile) (claims state.Claims, strictest rules.Mode) {
	claims, held := r.claims(view)
	withoutKeys := claims
	withoutKeys.Exclusive = nil
	grows := withoutKeys.Exceeds(held)
	strictest = rules.Disabled
	for _, rule := range profile.Rules {
		if !rule.Reserves || strictest.AtMost(rule.Mode) == rule.Mode {
			continue
		}
		if rule.Exclusive == "" && grows || slices.ContainsFunc(claims.Exclusive, func(key object.Exclusive) bool {
			return key.Type == rule.Exclusive && !slices.Contains(held.Exclusive, key)
		}) {
			strictest = rule.Mode
		}
	}
	return claims, strictest
}

func (r *Request) claims(view *state.View) (claims, held state.Claims) {
	if r.subject.Machine == nil || r.exempt() || r.operation == rules.Delete {
		return claims, held
	}
	if r.old.Machine != nil {
		held = view.Claims(r.old.Machine)
	}
	return view.Claims(r.subject.Machine), held
}
