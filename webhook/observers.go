package webhook

import (
	"github.com/harvester-guardrails/harvester-guardrails/internal/ledger"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/admission"
)

// observers are told what the request path does. They must not block it.
type observers struct {
	decision    func(admission.Decision)
	ledgerEvent func(ledger.Event)
}

func (c *components) addObservers() (observers, error) {
	return observers{decision: func(admission.Decision) {}, ledgerEvent: func(ledger.Event) {}}, nil
}
