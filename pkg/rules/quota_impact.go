package rules

import (
	"cmp"
	"fmt"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

const kubevirtRatioField = "spec.configuration.additionalGuestMemoryOverheadRatio"

var quotaImpact = &Rule{
	ID:        "quota-impact",
	Summary:   "A new overhead ratio or a lower quota leaves running VMs the room to restart and to migrate.",
	Default:   Warn,
	Strictest: Warn,
	Judges: []Target{
		{object.KindSetting.Type(), []Operation{Update}},
		{object.KindKubeVirt.Type(), []Operation{Update}},
		{object.KindQuota.Type(), []Operation{Update}},
	},
	Reads:   []string{"value", kubevirtRatioField, "spec.hard", "spec.scopeSelector"},
	checker: onObjects(checkQuotaImpact),
}

func checkQuotaImpact(in Input, obj object.Object, _ *noSettings) (findings []Finding) {
	field, remedy := kubevirtRatioField, "raise that quota first, or use a lower ratio"
	if setting, isSetting := obj.(*object.Setting); isSetting {
		if setting.Name != object.SettingOverheadRatio {
			return nil
		}
		// Without a value, Harvester will copy the default over what KubeVirt has now.
		field, obj = "value", &object.Setting{Meta: setting.Meta, Value: cmp.Or(setting.Value, setting.Default)}
	}
	if !in.Knows(object.KindVM) || !in.Knows(object.KindQuota) && obj.Kind() != object.KindQuota {
		return []Finding{unevaluated("the VMs and quotas that it affects are unknown")}
	}
	for _, s := range in.Shortfalls(obj) {
		if obj.Kind() == object.KindQuota {
			field, remedy = "spec.hard["+s.Resource+"]", "allow at least "+enough(s)+", or stop some VMs"
		}
		consequence := "so not all of its VMs could restart or migrate"
		if s.Used <= s.Hard {
			consequence = "so its largest VM would lack the " + s.Format(s.Migration) + " that it needs to migrate"
		}
		findings = append(findings, Finding{
			Field: field, Remedy: remedy, Value: s.Namespace,
			Problem: fmt.Sprintf("namespace %s would use %s of %s, where quota %s allows %s, %s",
				quote(s.Namespace), s.Format(s.Used), s.Resource, quote(s.Quota), s.Format(s.Hard), consequence),
			// A namespace that could not migrate before is named again only once its VMs do not fit either.
			Key: s.Namespace + "/" + s.Quota + "/" + s.Resource, Excess: max(s.Used-s.Hard, 0),
		})
	}
	return findings
}

// enough rounds memory up to whole MiB, so that the amount can be copied into the quota.
func enough(s state.Shortfall) string {
	needed := s.Used + s.Migration
	if s.IsMemory() {
		needed = (needed + object.Mi - 1) / object.Mi * object.Mi
	}
	return s.Format(needed)
}
