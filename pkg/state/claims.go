package state

import (
	"slices"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// Claims is all that a machine takes from what a namespace shares. Ledgers store it as JSON.
// Uses and Templates are sorted by claim.
type Claims struct {
	Uses      []object.Use     `json:"uses,omitempty"`
	Templates []object.Storage `json:"templates,omitempty"`
	Pods      []Charge         `json:"pods,omitempty"`
	// Exclusive holds keys of any type, so that a new exclusive resource needs no new field.
	Exclusive []object.Exclusive `json:"exclusive,omitempty"`
}

type reservation struct {
	Claims
	kind object.Kind
	// left is how long it can still last, or 0 if that is not known.
	left time.Duration
}

// Claims returns the disks, storage, pods and exclusive keys that a machine needs.
// Pods are left out if the namespace has no quota.
func (v *View) Claims(m *object.Machine) Claims {
	claims := Claims{Uses: usesOf(m.Disks), Templates: m.Planned, Exclusive: m.Exclusive()}
	if len(v.ns.accounts) > 0 {
		claims.Pods = v.ns.predict(m.Kind, m.Name, runningOf(m))
	}
	return claims
}

// Assume makes the view count claims that were admitted and are not stored yet.
// It changes nothing in the store.
func (v *View) Assume(kind object.Kind, name string, claims Claims) {
	v.AssumeFor(kind, name, claims, 0)
}

// AssumeFor is Assume for a reservation that ends within a known time, which findings then state.
func (v *View) AssumeFor(kind object.Kind, name string, claims Claims, left time.Duration) {
	put(&v.reserved, name, append(v.reserved[name], reservation{claims, kind, left}))
}

// Exceeds reports whether c takes anything that old does not.
func (c Claims) Exceeds(old Claims) bool {
	return slices.ContainsFunc(c.Uses, func(use object.Use) bool {
		return !covered(use, usesFor(old.Uses, use.Claim), object.Use.Covers)
	}) || slices.ContainsFunc(c.Templates, func(template object.Storage) bool {
		return !covered(template, templatesFor(old.Templates, template.Claim), coversTemplate)
	}) || slices.ContainsFunc(c.Pods, func(pod Charge) bool {
		return !covered(pod, old.Pods, Charge.covers)
	}) || slices.ContainsFunc(c.Exclusive, func(key object.Exclusive) bool {
		return !slices.Contains(old.Exclusive, key)
	})
}

func covered[T any](wanted T, held []T, covers func(held, wanted T) bool) bool {
	return slices.ContainsFunc(held, func(h T) bool { return covers(h, wanted) })
}

func coversTemplate(held, wanted object.Storage) bool {
	return held.Class == wanted.Class && held.DefaultClass == wanted.DefaultClass && held.Size >= wanted.Size
}

func (c Charge) covers(wanted Charge) bool {
	for resource, value := range wanted.Resources {
		if value > c.Resources[resource] {
			return false
		}
	}
	return c.Role == wanted.Role && c.Scope == wanted.Scope && c.Class == wanted.Class
}
