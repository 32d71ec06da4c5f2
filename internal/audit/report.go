package audit

import (
	"slices"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// A Report is the outcome of an audit. Its JSON form is the output of `guardrails audit -o json`.
type Report struct {
	Time time.Time `json:"time"`
	// Source is for the caller to set.
	Source Source `json:"source,omitzero"`
	// Objects counts what was audited.
	Objects  map[object.Kind]int `json:"objects"`
	Counts   []Count             `json:"counts"`
	Findings []Finding           `json:"findings"`
	// Omitted is the number of findings past Auditor.MaxFindings.
	Omitted     int           `json:"omitted,omitempty"`
	Unevaluated []Unevaluated `json:"notEvaluated"`
	Quotas      []QuotaUse    `json:"quotas"`
	Upgrade     Upgrade       `json:"upgrade"`
	// Incomplete is for the caller to say what could not be read.
	Incomplete []string `json:"incomplete,omitempty"`
}

// Source says what a report is about.
type Source struct {
	// Cluster is a context with its server, or the files of a dump.
	Cluster       string `json:"cluster"`
	Configuration string `json:"configuration"`
	// Preview says that files took the place of the installed configuration.
	Preview bool `json:"preview,omitempty"`
	// Tenant and Namespace are set if the report covers only that one.
	Tenant    string `json:"tenant,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

// Denied reports whether something exists that would be denied if it were created now.
func (r *Report) Denied() bool {
	return slices.ContainsFunc(r.Counts, func(c Count) bool { return c.Mode == rules.Deny && !c.Excepted })
}

// A Subject is an audited object. Tenant is empty for a namespace that belongs to none.
type Subject struct {
	Tenant     string `json:"tenant"`
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	UID        string `json:"uid,omitempty"`
}

// A Finding is one way in which an object breaks a rule.
type Finding struct {
	Subject
	Rule    string     `json:"rule"`
	Mode    rules.Mode `json:"mode"`
	Field   string     `json:"field,omitempty"`
	Message string     `json:"message"`
	// Value is the network, PVC, class, device or image that the finding is about, if there is one.
	Value string `json:"value,omitempty"`
	// Excepted says that an exception lifts the rule, for Reason.
	Excepted bool   `json:"excepted,omitempty"`
	Reason   string `json:"reason,omitempty"`
	// AfterRollout says that this would be denied once no mode holds the rule back in audit or warn.
	AfterRollout bool `json:"deniedAfterRollout,omitempty"`
	// Key names the fault apart from its numbers, and Excess says how bad it is. Both are unset for a CEL policy.
	Key    string `json:"-"`
	Excess int64  `json:"-"`
}

// A Count is the number of a tenant's objects that break a rule.
type Count struct {
	Tenant   string     `json:"tenant"`
	Rule     string     `json:"rule"`
	Mode     rules.Mode `json:"mode"`
	Excepted bool       `json:"excepted,omitempty"`
	Objects  int        `json:"objects"`
	// AfterRollout is how many of them would be denied once no mode holds the rule back.
	AfterRollout int `json:"deniedAfterRollout,omitempty"`
}

// Unevaluated is the number of objects for which a rule lacked state.
type Unevaluated struct {
	Rule    string `json:"rule"`
	Reason  string `json:"reason"`
	Objects int    `json:"objects"`
}

// QuotaUse is one bound of a ResourceQuota. Used includes VMs whose pods and claims do not exist yet.
type QuotaUse struct {
	Tenant    string `json:"tenant"`
	Namespace string `json:"namespace"`
	Quota     string `json:"quota"`
	Resource  string `json:"resource"`
	Used      string `json:"used"`
	Hard      string `json:"hard"`
	Percent   int    `json:"percent"`
	Exceeded  bool   `json:"exceeded"`
	// Line has the amounts as numbers.
	Line state.Line `json:"-"`
}

// Upgrade says which running VMs and volumes are in the way of an upgrade.
type Upgrade struct {
	Running int `json:"running"`
	Blocked int `json:"blocked"`
	// Unknown counts the running VMs, other than blocked ones, that cannot be judged without what Lacking names.
	Unknown  int       `json:"unknown"`
	Lacking  []string  `json:"lacking,omitempty"`
	Blockers []Blocker `json:"blockers"`
	// Volumes are the PVCs with one replica, as namespace/name. Stopping their VMs does not help.
	Volumes []string `json:"volumes,omitempty"`
	// Stops says that Harvester is set to stop the VMs that cannot migrate, instead of refusing the upgrade.
	Stops bool `json:"stops,omitempty"`
	// SingleNode says that there is nowhere to migrate to, so that an upgrade stops every VM.
	SingleNode bool `json:"singleNode,omitempty"`
	// CannotTell says why finding no running VM does not mean that there is none.
	CannotTell string `json:"cannotTell,omitempty"`
}

// A Blocker is a running VM that is in the way of an upgrade.
type Blocker struct {
	Subject
	Reasons []string `json:"reasons"`
}
