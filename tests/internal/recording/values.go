package recording

import "github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"

// Values are the chart's while flows are recorded and replayed. Every rule denies, but where a flow breaks one on purpose.
func Values() string {
	return build.EveryRuleDenying() + `  exceptions: []
`
}
