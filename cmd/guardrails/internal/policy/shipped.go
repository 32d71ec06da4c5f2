package policy

import "github.com/harvester-guardrails/harvester-guardrails/internal/values"

// Values are the chart values that shape the policies.
type Values = values.Values

// Shipped returns the policies and bindings that the chart installs.
func Shipped(values Values) (Set, error) {
	manifests, err := values.Policies()
	if err != nil {
		return Set{}, err
	}
	var set Set
	if err := set.AddYAML("rendered policies", []byte(manifests)); err != nil {
		return Set{}, err
	}
	return set, nil
}
