package state

import (
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// Claims is all that a machine takes from what a namespace shares. Ledgers store it as JSON.
type Claims struct {
	Uses      []object.Use     `json:"uses,omitempty"`
	Templates []object.Storage `json:"templates,omitempty"`
	Pods      []Charge         `json:"pods,omitempty"`
}

type reservation struct {
	Claims
	kind object.Kind
}

// Claims leaves out what no quota of the namespace bounds.
func (v *View) Claims(m *object.Machine) Claims {
	var claims Claims
	for _, disk := range m.Disks {
		claims.Uses = append(claims.Uses, disk.Use)
	}
	if len(v.ns.accounts) > 0 {
		claims.Templates, claims.Pods = templatesOf(m), v.ns.predict(runningOf(m))
	}
	return claims
}

// Assume makes the view count claims that were admitted and are not stored yet.
// It changes nothing in the store.
func (v *View) Assume(kind object.Kind, name string, claims Claims) {
	put(&v.reserved, name, append(v.reserved[name], reservation{claims, kind}))
}

// Exceeds reports whether c takes anything that old does not.
func (c Claims) Exceeds(old Claims) bool {
	return uncovered(c.Uses, old.Uses, object.Use.Covers) ||
		uncovered(c.Templates, old.Templates, coversTemplate) ||
		uncovered(c.Pods, old.Pods, Charge.covers)
}

func uncovered[T any](wanted, held []T, covers func(held, wanted T) bool) bool {
	return slices.ContainsFunc(wanted, func(w T) bool {
		return !slices.ContainsFunc(held, func(h T) bool { return covers(h, w) })
	})
}

func coversTemplate(held, wanted object.Storage) bool {
	return held.Claim == wanted.Claim && held.Class == wanted.Class && held.DefaultClass == wanted.DefaultClass && held.Size >= wanted.Size
}

func (c Charge) covers(wanted Charge) bool {
	for resource, value := range wanted.Resources {
		if value > c.Resources[resource] {
			return false
		}
	}
	return c.Role == wanted.Role && c.Scope == wanted.Scope
}
