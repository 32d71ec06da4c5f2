package preflight

import (
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/placement"
	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
)

// A Verdict is the answer in a word.
type Verdict string

// The verdicts.
const (
	Blocked Verdict = "blocked"
	// Unknown says that no blocker was found, and that objects were lacking which could show one.
	Unknown Verdict = "unknown"
	// NoneFound is not "fine": Report.NotChecked is never empty.
	NoneFound Verdict = "none-found"
)

// An Effect is what Harvester does about a blocker.
type Effect string

// The effects.
const (
	Refuse   Effect = "refuse"
	Wait     Effect = "wait"
	PowerOff Effect = "power-off"
)

// A Report is the output of `guardrails preflight -o json`.
type Report struct {
	Time   time.Time    `json:"time"`
	Source audit.Source `json:"source"`
	// Node is empty for an upgrade.
	Node    string  `json:"node,omitempty"`
	Verdict Verdict `json:"verdict"`
	// Running counts the VMs that would have to move.
	Running    int       `json:"running"`
	Blockers   []Blocker `json:"blockers"`
	Notes      []string  `json:"notes"`
	NotChecked []Gap     `json:"notChecked"`
	// Drained is the node that Moves and Nodes are about. For an upgrade it is the hardest to drain.
	Drained    string           `json:"drained,omitempty"`
	Moves      []Move           `json:"moves"`
	Nodes      []placement.Room `json:"nodes"`
	Incomplete []string         `json:"incomplete,omitempty"`
}

// A Blocker is one thing in the way.
type Blocker struct {
	Check     string `json:"check"`
	Tenant    string `json:"tenant"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	// Node is the one whose drain it holds up, if it is about one.
	Node   string `json:"node,omitempty"`
	Reason string `json:"reason"`
	Effect Effect `json:"effect"`
	Remedy string `json:"remedy"`
}

// A Gap is something that was not checked.
type Gap struct {
	What string `json:"what"`
	Why  string `json:"why"`
	// Decisive says that no answer can be given without it.
	Decisive bool `json:"decisive,omitempty"`
}

// A Move is a node that has room for a VM, once the moves before it are made.
type Move struct {
	Tenant    string `json:"tenant"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	To        string `json:"to"`
}
