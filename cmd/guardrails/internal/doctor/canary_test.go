package doctor

import (
	"testing"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/harvester"
)

func TestHarvesterLetsTheCanaryReachUs(t *testing.T) {
	if err := harvester.Admit([]byte(canaryVM)); err != nil {
		t.Error(err)
	}
}
