package policy

import (
	"slices"
	"testing"

	"github.com/harvester-guardrails/harvester-guardrails/internal/platform"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// A namespace that is added to the platform's list must be kept by the policy, or be named here.
func TestEachOfThePlatformsNamespacesIsKeptOrLeftOutOnPurpose(t *testing.T) {
	leftOut := slices.Concat(
		[]string{"kube-system", "kube-public", "kube-node-lease"},                                                             // Kubernetes keeps or recreates these
		[]string{"cattle-provisioning-capi-system", "cattle-capi-system", "cattle-turtles-system", "cattle-ui-plugin-system"}, // Rancher's optional charts
		[]string{"forklift", "rancher-vcluster", "suse-observability"},                                                        // optional add-ons
	)
	evaluator := must.Value(NewEvaluator(must.Value(Shipped(Values{}))))
	for _, name := range platform.Namespaces {
		deletion := Request{OldObject: objectOf("{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", name)}
		if kept := OutcomeOf(must.Value(evaluator.Evaluate(t.Context(), deletion))).Verdict == rules.Deny; kept == slices.Contains(leftOut, name) {
			t.Errorf("%s: kept = %t", name, kept)
		}
	}
}
