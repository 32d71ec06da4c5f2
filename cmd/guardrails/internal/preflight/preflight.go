// Package preflight says what is in the way of an upgrade, or of draining one node. docs/preflight.md has the sources
// of its checks.
package preflight

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/placement"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/snapshot"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// Preflight collects a cluster's objects through Observe, and then answers once.
type Preflight struct {
	snapshot  *snapshot.Snapshot
	placement *placement.Cluster
	storage   storage
	platform  map[schema.GroupKind][]*platformObject

	cluster *state.Cluster
	// version is Harvester's, or nil if the Setting does not say.
	version *version.Version
	// node is nil for an upgrade.
	node   *placement.Node
	report *Report
}

// New has the snapshot, which must be empty, show its objects to a new Preflight.
func New(s *snapshot.Snapshot) *Preflight {
	p := &Preflight{snapshot: s, placement: placement.New(), storage: newStorage(), platform: map[schema.GroupKind][]*platformObject{}}
	s.Observe = func(o *snapshot.Object) error {
		return cmp.Or(p.placement.Observe(o), p.storage.observe(o), p.observe(o))
	}
	return p
}

// Kinds lists what has to be read besides the kinds that the rules consult.
func Kinds(upgrade bool) []schema.GroupKind {
	kinds := []schema.GroupKind{placement.NodeKind, placement.VolumeKind, volumeKind, replicaKind, longhornSettingKind}
	for _, check := range platformChecks {
		if upgrade {
			kinds = append(kinds, check.kind)
		}
	}
	return kinds
}

// Run answers for one node, or for an upgrade if node is empty. incomplete says what could not be read.
func (p *Preflight) Run(node string, incomplete []string, now time.Time) (*Report, error) {
	p.placement.Settle(p.snapshot)
	p.snapshot.Store.Read("", func(view *state.View) { p.cluster = view.Cluster() })
	p.report = &Report{
		Time: now, Node: node, Incomplete: incomplete,
		Blockers: []Blocker{}, Notes: []string{}, Moves: []Move{}, Nodes: p.placement.Rooms(nil),
	}
	if p.node = p.placement.Node(node); node != "" && p.node == nil && len(p.placement.Nodes) > 0 {
		return nil, fmt.Errorf("node %q was not found", node)
	}
	p.noteUnknowns()
	switch {
	case p.cluster.PlainKubeVirt:
	case node == "":
		p.checkPlatform()
	case p.node != nil:
		p.checkControlPlane()
	}
	p.checkStorage()
	p.checkVMs()

	slices.SortStableFunc(p.report.Blockers, func(a, b Blocker) int {
		return cmp.Or(cmp.Compare(a.Tenant, b.Tenant), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Check, b.Check))
	})
	switch {
	case len(p.report.Blockers) > 0:
		p.report.Verdict = Blocked
	case len(incomplete) > 0 || slices.ContainsFunc(p.report.NotChecked, func(g Gap) bool { return g.Decisive }):
		p.report.Verdict = Unknown
	default:
		p.report.Verdict = NoneFound
	}
	return p.report, nil
}

func (p *Preflight) upgrade() bool { return p.report.Node == "" }

// since reports whether Harvester is at least a version. One that is unknown is taken to be the newest.
func (p *Preflight) since(minor, patch uint) bool {
	if p.version != nil {
		return p.version.AtLeast(version.MajorMinor(1, minor).WithPatch(patch))
	}
	return !p.cluster.HarvesterBefore(minor)
}

func (p *Preflight) block(b Blocker) {
	b.Tenant = p.snapshot.Tenant(b.Namespace)
	p.report.Blockers = append(p.report.Blockers, b)
}

func (p *Preflight) note(format string, args ...any) {
	p.report.Notes = append(p.report.Notes, fmt.Sprintf(format, args...))
}

func (p *Preflight) skip(what, why string) {
	p.report.NotChecked = append(p.report.NotChecked, Gap{What: what, Why: why})
}

// lack notes a check that an answer cannot do without.
func (p *Preflight) lack(what, why string) {
	if gap := (Gap{what, why, true}); !slices.Contains(p.report.NotChecked, gap) {
		p.report.NotChecked = append(p.report.NotChecked, gap)
	}
}

func (p *Preflight) noteUnknowns() {
	if len(p.placement.Nodes) == 0 {
		p.lack("the nodes, and whether the VMs fit on the others", "no Node is known")
	} else if !p.snapshot.Knows(placement.VolumeKind) {
		p.lack("whether a volume ties a VM to some nodes", "the PersistentVolumes are unknown")
	}
	p.snapshot.Store.Read("", func(view *state.View) {
		for _, need := range []struct {
			kind object.Kind
			what string
		}{
			{object.KindVMI, "which VMs run, and where"},
			{object.KindPod, "the room that other pods take"},
			{object.KindPVC, "whether the VMs' disks can move"},
			{object.KindQuota, "whether quotas let the VMs migrate"},
		} {
			if !view.Knows(need.kind) {
				p.lack(need.what, "the "+string(need.kind)+"s are unknown")
			}
		}
	})
	if !p.cluster.PlainKubeVirt && p.cluster.HarvesterMinor == 0 {
		p.skip("which checks this release of Harvester makes", "its version is unknown, so those of every release were applied")
	}
	p.skip("other pods", "their disruption budgets, and whether they find another node, are not looked at")
	p.skip("how long migrations take", "a guest that changes its memory quickly may never finish one")
}
