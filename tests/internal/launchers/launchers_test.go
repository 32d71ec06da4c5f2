package launchers

import (
	"testing"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
)

func TestRecordedPodsArePredicted(t *testing.T) {
	for name, count := range map[string]int{"features": 203, "random-v1.4.1": 300, "random-v1.6.6": 300, "random-v1.8.4": 300} {
		t.Run(name, func(t *testing.T) {
			records := must.Value(Read("testdata/" + name + ".jsonl.gz"))
			if len(records) < count {
				t.Errorf("%d records, want %d or more", len(records), count)
			}
			for _, record := range records {
				if err := record.Check(); err != nil {
					t.Error(err)
				}
			}
		})
	}
}

func TestOneByteMakesADifference(t *testing.T) {
	record := must.Value(Read("testdata/features.jsonl.gz"))[0]
	record.Charge["requests.memory"]++
	if record.Check() == nil {
		t.Error("a wrong charge passed")
	}
}
