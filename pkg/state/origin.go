package state

import (
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// Origin is what is known of how a PVC came to be.
type Origin struct {
	// Owner is the VM that the PVC names as its owner, if any.
	Owner string
	// Restored says that a restore made it.
	Restored bool
	created  int64
}

// Origin reports false for a PVC that does not exist or is being deleted.
func (v *View) Origin(claim string) (Origin, bool) {
	stored := lookup[pvc](v.ns, object.KindPVC, claim)
	if stored == nil || stored.terminating {
		return Origin{}, false
	}
	return Origin{stored.owner, stored.restored, stored.created}, true
}

// Predates reports whether the PVC is known to be older than an object.
func (o Origin) Predates(meta *object.Meta) bool {
	return o.created != 0 && o.created < unixSeconds(meta.CreationTimestamp)
}

func unixSeconds(timestamp string) int64 {
	parsed, err := time.Parse(time.RFC3339, timestamp)
	if err != nil {
		return 0
	}
	return parsed.Unix()
}

// TemplateSize is the largest size that a stored VM's template gives a claim, or 0.
func (v *View) TemplateSize(claim string) (size int64) {
	for _, template := range v.ns.templates(claim, "") {
		size = max(size, template.Size)
	}
	return size
}
