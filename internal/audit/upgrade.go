package audit

import (
	"github.com/harvester-guardrails/harvester-guardrails/pkg/engine"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// checkUpgrade ignores modes and exceptions, which do not help a VM off its node. Where there is an instance it goes
// by that, since an edit to the VM changes nothing until a restart.
func (a *Auditor) checkUpgrade(view *state.View, m *object.Machine) {
	if !m.Runs || m.Finished || m.Kind == object.KindVM && has(view, object.KindVMI, m.Meta) {
		return
	}
	rule := rules.Find("vm-migratable")
	var reasons []string
	unknown := false
	for _, finding := range rule.Check(rules.Input{View: view}, rules.Subject{Machine: m}, rule.NewSettings()) {
		if finding.Severity == rules.Unevaluated {
			unknown = true
		} else {
			reasons = append(reasons, finding.Problem)
		}
	}
	upgrade := &a.report.Upgrade
	upgrade.Running++
	switch {
	case len(reasons) > 0:
		upgrade.Blocked++
		if !a.full(len(upgrade.Blockers)) {
			upgrade.Blockers = append(upgrade.Blockers, Blocker{Reasons: reasons, Subject: Subject{
				Tenant:     engine.Profile(a.config, view, m.Namespace).Tenant,
				APIVersion: m.Kind.Type().Resource.GroupVersion().String(), Kind: string(m.Kind),
				Namespace: m.Namespace, Name: m.Name, UID: m.UID,
			}})
		}
	case unknown:
		upgrade.Unknown++
	}
}

// whyCannotTell goes by the instances, since one can run without a VM.
func (a *Auditor) whyCannotTell() (why string) {
	a.store.Read("", func(view *state.View) {
		switch {
		case a.report.Upgrade.Running > 0 || view.Knows(object.KindVMI):
		case view.Knows(object.KindVM):
			why = "the instances are unknown"
		default:
			why = "the VMs and instances are unknown"
		}
	})
	return why
}
