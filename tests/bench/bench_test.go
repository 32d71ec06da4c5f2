package main

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// This keeps the benchmark working. It asserts nothing about speed.
func TestBenchRuns(t *testing.T) {
	dir := t.TempDir()
	program, other := filepath.Join(dir, "bench"), filepath.Join(dir, "other")
	jsonFile, plotFile := filepath.Join(dir, "report.json"), filepath.Join(dir, "plot.svg")
	if err := os.WriteFile(other, []byte("#!/bin/sh\nexec '"+program+"' -serve floor\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	for _, command := range []*exec.Cmd{
		exec.Command("go", "build", "-o", program, "."),
		exec.Command(program, "-vms=1", "-repeats=1", "-reviews=200", "-writes=3", "-churn=1s", "-other", other, "-json", jsonFile, "-plot", plotFile),
	} {
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", command, err, output)
		}
	}
	var got report
	encoded, _ := os.ReadFile(jsonFile)
	if err := json.Unmarshal(encoded, &got); err != nil {
		t.Fatal(err)
	}
	// The other webhook has no conditions, which shows that the count can be more than zero.
	if mine, theirs := got.find(routineCalls, ours).Max, got.find(routineCalls, "other").Max; mine != 0 || theirs < 27 {
		t.Errorf("routine writes caused %v calls to us and %v to the other webhook, want 0 and at least 27", mine, theirs)
	}
	if got.find(createReserved, both) == nil || got.Estate == nil || got.Estate.IdleMiB == 0 || got.Estate.PeakMiB < got.Estate.IdleMiB/2 {
		t.Errorf("creates with both webhooks: %+v; estate: %+v", got.find(createReserved, both), got.Estate)
	}
	plot, _ := os.ReadFile(plotFile)
	if err := xml.Unmarshal(plot, &struct{}{}); err != nil || len(got.Ratios) == 0 {
		t.Errorf("plot: %v; ratios: %v", err, got.Ratios)
	}
}
