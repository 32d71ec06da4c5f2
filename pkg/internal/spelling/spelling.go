// Package spelling finds what a mistyped name was meant to be.
package spelling

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	// longest bounds the work and the message, whatever was written.
	longest = 100
	// mostListed keeps a message short where there are hundreds of names.
	mostListed = 40
)

// closest returns the known name that the fewest edits lead to, and their number. There must be a known name.
func closest(written string, known []string) (nearest string, edits int) {
	written = strings.ToLower(written[:min(len(written), longest)])
	distance := func(to string) int { return levenshtein.ComputeDistance(written, strings.ToLower(to)) }
	nearest = slices.MinFunc(known, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
	return nearest, distance(nearest)
}

// Hint names the nearest known name, and lists the others if none is near.
func Hint(written string, known []string) string {
	switch nearest, edits := closest(written, known); {
	case edits <= len(nearest)/2:
		return fmt.Sprintf("did you mean %q?", nearest)
	case len(known) > mostListed:
		return fmt.Sprintf("the nearest is %q", nearest)
	default:
		return fmt.Sprintf("the nearest is %q, of: %s", nearest, strings.Join(known, ", "))
	}
}

// Unknown is the error for a name at a path that is not among the known ones. what is a noun such as "key".
func Unknown(path, what, written string, known []string) error {
	return fmt.Errorf("%s: unknown %s %q; %s", path, what, written[:min(len(written), longest)], Hint(written, known))
}
