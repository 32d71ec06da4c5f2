package state

import (
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// network is a stored NetworkAttachmentDefinition.
type network struct{ resource, segment string }

func (c *Cluster) readNetworks() {
	c.segments = new(map[string][]string)
	for name, record := range c.objects.records[object.KindNetwork] {
		n := record.value.(*network)
		if n.resource != "" {
			put(&c.launcher.NetworkResources, name, n.resource)
		}
		if n.segment != "" {
			link(c.segments, n.segment, name)
		}
	}
	for _, names := range *c.segments {
		slices.Sort(names)
	}
}

// SameSegment lists a network, given as namespace/name, and the others that are the same VLAN of the same bridge. Do not modify it.
func (c *Cluster) SameSegment(name string) []string {
	if n := lookup[network](c.objects, object.KindNetwork, name); n != nil && n.segment != "" {
		return (*c.segments)[n.segment]
	}
	return []string{name}
}
