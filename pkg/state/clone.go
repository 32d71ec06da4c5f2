package state

import "slices"

// Clone returns a view of the same moment, on which Assume leaves v as it is.
func (v *View) Clone() *View {
	clone := *v
	clone.reserved = nil
	for name, reservations := range v.reserved {
		put(&clone.reserved, name, slices.Clip(reservations))
	}
	return &clone
}
