package snapshot

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// resizesEveryPod reports whether a change to an object can bear on the quota of every namespace.
func resizesEveryPod(o *Object) bool {
	return o.SetsOverheadRatio() || o.Typed != nil && o.Typed.Kind() == object.KindKubeVirt
}

// loadMACHolders reads the machines of all namespaces, if one of the objects runs with an address that they could have.
func (l *loader) loadMACHolders(ctx context.Context, loaded []string, objects []*Object) error {
	if slices.Contains(loaded, "") || !l.enabled(rules.VMMACAddressID) || !slices.ContainsFunc(objects, holdsKeys) {
		return nil
	}
	const why = "the VMs of other namespaces may not be read, so they were not compared"
	return l.listFor(ctx, rules.VMMACAddressID, why, "", object.KindVM.Type(), object.KindVMI.Type())
}

func holdsKeys(o *Object) bool {
	m := object.NewMachine(o.Typed)
	return m != nil && len(m.Exclusive()) > 0
}

// loadJudgedOnly reads the kinds that an audit judges and that no rule consults.
func (l *loader) loadJudgedOnly(ctx context.Context, namespace string) error {
	for _, rule := range rules.All() {
		for _, target := range rule.Judges {
			if target.Kind.Type().New != nil || !rule.Applies(target.Kind, rules.Create) || !l.enabled(rule.ID) {
				continue
			}
			scope := namespace
			if !target.Namespaced {
				scope = ""
			}
			if err := l.listFor(ctx, rule.ID, target.Resource.GroupResource().String()+" may not be read", scope, target.Type); err != nil {
				return err
			}
		}
	}
	return nil
}

// listFor reads what only one rule needs. If that is forbidden, the rule is reported as not evaluated, and the rest stands.
func (l *loader) listFor(ctx context.Context, rule, why, namespace string, types ...object.Type) error {
	for _, t := range types {
		err := l.list(ctx, t.Resource, namespace)
		if apierrors.IsForbidden(err) {
			l.unread = append(l.unread, audit.Unevaluated{Rule: rule, Reason: why})
			return nil
		}
		if _, err := l.outcome(err); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) enabled(rule string) bool {
	return slices.ContainsFunc(l.Config.Profiles(), func(p *config.Profile) bool { return p.Rule(rule).Mode != rules.Disabled })
}
