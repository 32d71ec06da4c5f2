package admission

import (
	"context"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// strictestMode is the most that any rule could do to a request in a namespace. A request that cannot be
// judged is refused only if that is Deny.
func (s *Server) strictestMode(namespace string) (mode rules.Mode) {
	cfg := s.Config()
	if cfg == nil {
		return rules.Deny
	}
	s.Cache.Read(namespace, func(view *state.View) {
		if _, labels, known := view.Namespace(); known {
			mode = strictestOf(cfg.For(namespace, labels))
		} else {
			mode = strictestOf(cfg.Profiles()...)
		}
	})
	return mode
}

// strictestOf leaves out the rules that the API server enforces by itself.
func strictestOf(profiles ...*config.Profile) rules.Mode {
	strictest := rules.Disabled
	for _, profile := range profiles {
		for _, rule := range profile.Rules {
			if !rule.IsCEL() && strictest.AtMost(rule.Mode) == strictest {
				strictest = rule.Mode
			}
		}
	}
	return strictest
}

// isLenient asks the API server about a namespace that the cache lacks, and reports whether no rule denies there.
func (s *Server) isLenient(ctx context.Context, namespace string) bool {
	live, err := s.Cache.Client.Get(ctx, object.Ref{Kind: object.KindNamespace, Name: namespace})
	return err == nil && live != nil && strictestOf(s.Config().For(namespace, live.Metadata().Labels)) != rules.Deny
}
