package policy

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
)

// Each trait runs from best to worst; the first two values comply.
var traits = [][]string{
	{"cpu: 1", "cpu: 2", "cpu: 3", "cpu: 4", "ephemeral-storage: 1"},
	{"memory: 1Gi", "memory: 2Gi", "memory: 3Gi", "memory: 4Gi", "memory: 0"},
	{"seccompProfile: {type: RuntimeDefault}", "seccompProfile: {type: Localhost}", "", "seccompProfile: {type: Unconfined}"},
}

type ranks [3]int

func podOf(containers []ranks, order []int) *unstructured.Unstructured {
	var specs []string
	for _, i := range order {
		r := containers[i]
		specs = append(specs, fmt.Sprintf("{name: c%d, resources: {limits: {%s, %s}}, securityContext: {%s}}", i, traits[0][r[0]], traits[1][r[1]], traits[2][r[2]]))
	}
	return objectOf(`{apiVersion: v1, kind: Pod, metadata: {namespace: a, name: p}, spec: {initContainers: [%s], containers: [%s]}}`,
		specs[0], strings.Join(specs[1:], ","))
}

func TestAnUpdateIsDeniedExactlyWhenItMakesSomethingWorse(t *testing.T) {
	config := toJSON(`rules: {workload-limits: {mode: deny, maxCPU: 2, maxMemory: 2Gi}, workload-seccomp: {mode: deny}}`)
	evaluator := must.Value(NewEvaluator(must.Value(Shipped(Values{Config: config}))))
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		before, after := make([]ranks, 3), make([]ranks, 3)
		worse := 0
		for i := range before {
			for trait, values := range traits {
				before[i][trait] = random.IntN(len(values))
				after[i][trait] = before[i][trait]
				if random.IntN(4) == 0 {
					after[i][trait] = random.IntN(len(values))
				}
				if after[i][trait] > max(before[i][trait], 1) {
					worse++
				}
			}
		}
		request := Request{OldObject: podOf(before, random.Perm(3)), Object: podOf(after, random.Perm(3))}
		got := OutcomeOf(must.Value(evaluator.Evaluate(t.Context(), request)))
		if strings.Count(got.Message, "[workload-") != worse || (got.Verdict == Allow) != (worse == 0) {
			t.Fatalf("%v to %v has %d new faults, got %v", before, after, worse, got)
		}
	}
}
