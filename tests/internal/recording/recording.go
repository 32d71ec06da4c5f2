// Package recording holds what was written to a cluster while flows ran beside the real KubeVirt. tests/platform makes
// recordings, and tests/e2e/replay replays them without KubeVirt.
package recording

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"os"
)

// A Recording is one run of the flows.
type Recording struct {
	KubeVirt string `json:"kubevirt"`
	// Configuration is KubeVirt's spec.configuration.
	Configuration json.RawMessage `json:"configuration"`
	// Harvester says whether Harvester's webhook ran too.
	Harvester bool   `json:"harvester"`
	Flows     []Flow `json:"flows"`
}

// A Flow is what happened in the namespace of that name.
type Flow struct {
	Name  string `json:"name"`
	Steps []Step `json:"steps"`
}

// A Step has one of its fields.
type Step struct {
	Write      *Write      `json:"write,omitempty"`
	Checkpoint *Checkpoint `json:"checkpoint,omitempty"`
	Check      *Check      `json:"check,omitempty"`
}

// A Write is a request as the mutating webhooks left it.
type Write struct {
	User string `json:"user"`
	// Method is POST, PATCH or DELETE. Every update is recorded as a merge patch.
	Method string          `json:"method"`
	Path   string          `json:"path"`
	Body   json.RawMessage `json:"body,omitempty"`
	// UID is the one that a created object got, by which later writes refer to it.
	UID string `json:"uid,omitempty"`
	// Refusal has parts of the add-on's message, if it refused the write.
	Refusal []string `json:"refusal,omitempty"`
}

// A Check is a run of guardrails check --cluster.
type Check struct {
	Manifest json.RawMessage `json:"manifest"`
	// Refusal has parts of the output, if the manifest is denied.
	Refusal []string `json:"refusal,omitempty"`
}

// Read reads a file that Save wrote.
func Read(path string) (*Recording, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var r Recording
	unzipped, err := gzip.NewReader(bytes.NewReader(content))
	if err == nil {
		err = json.NewDecoder(unzipped).Decode(&r)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return &r, nil
}

// Save writes compressed JSON.
func (r *Recording) Save(path string) error {
	var content bytes.Buffer
	zipped := gzip.NewWriter(&content)
	if err := errors.Join(json.NewEncoder(zipped).Encode(r), zipped.Close()); err != nil {
		return err
	}
	return os.WriteFile(path, content.Bytes(), 0o644)
}
