package admission

import (
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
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
