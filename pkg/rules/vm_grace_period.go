package rules

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// VMGracePeriodID is the rule's ID, for code that refers to this rule.
const VMGracePeriodID = "vm-grace-period"

var vmGracePeriod = &Rule{
	ID:      VMGracePeriodID,
	Summary: "A VM gets time to shut down cleanly, and not so much that it stalls a node drain.",
	Default: Deny,
	Judges:  machines,
	Reads:   []string{"spec.template.spec.terminationGracePeriodSeconds", "spec.preference"},
	checker: onMachines(checkGracePeriod),
}

// kubevirtGracePeriod applies where nothing filled the field.
const kubevirtGracePeriod = 30

// GracePeriodSettings are the settings of vm-grace-period.
type GracePeriodSettings struct {
	MinSeconds int64  `json:"minSeconds" doc:"Shortest grace period allowed."`
	MaxSeconds *int64 `json:"maxSeconds" doc:"Longest grace period allowed. No limit if unset."`
}

// Validate implements Settings.
func (s *GracePeriodSettings) Validate() error {
	switch {
	case s.MinSeconds < 0:
		return errors.New("minSeconds: must not be negative")
	case s.MaxSeconds != nil && *s.MaxSeconds < s.MinSeconds:
		return fmt.Errorf("maxSeconds: %d is below minSeconds, %d", *s.MaxSeconds, s.MinSeconds)
	}
	return nil
}

// Clamp returns the allowed grace period that is nearest to seconds.
func (s *GracePeriodSettings) Clamp(seconds int64) int64 {
	if s.MaxSeconds != nil {
		seconds = min(seconds, *s.MaxSeconds)
	}
	return max(seconds, s.MinSeconds)
}

func checkGracePeriod(in Input, m *object.Machine, s *GracePeriodSettings) []Finding {
	given := m.Spec.TerminationGracePeriodSeconds
	if m.SpecMissing || given == nil && m.HasPreference {
		return nil
	}
	seconds, shown := int64(kubevirtGracePeriod), "unset, which means 30 seconds,"
	if given != nil {
		seconds, shown = *given, fmt.Sprintf("%d seconds", *given)
		// Harvester fills the field of an older VM on any update, a stop included.
		if old := in.Previous.Machine; old != nil && old.Spec.TerminationGracePeriodSeconds == nil && seconds == in.Cluster().GracePeriod {
			return nil
		}
	}
	finding := Finding{Field: m.SpecField + ".terminationGracePeriodSeconds", Value: strconv.FormatInt(seconds, 10)}
	switch allowed := s.Clamp(seconds); {
	case seconds < 0:
		finding.Key, finding.Excess = "short", allowed-max(seconds, -object.MaxAmount)
		finding.Problem = shown + " is negative"
		finding.Remedy = suggestGracePeriod(in, s)
	case seconds < allowed:
		finding.Key, finding.Excess = "short", allowed-seconds
		finding.Problem = fmt.Sprintf("%s is below the minimum of %d", shown, allowed)
		finding.Remedy = fmt.Sprintf("set at least %d, so that the guest can shut down cleanly", allowed)
	case seconds > allowed:
		finding.Key, finding.Excess = "long", seconds-allowed
		finding.Problem = fmt.Sprintf("%s is above the maximum of %d", shown, allowed)
		finding.Remedy = fmt.Sprintf("set at most %d, so that a hung guest cannot stall node maintenance", allowed)
	case seconds == 0 && s.Clamp(1) > 0:
		finding.Key, finding.Severity = "short", Advice
		finding.Problem = "0 seconds cuts the power at every stop, which can corrupt the guest's disks"
		finding.Remedy = suggestGracePeriod(in, s)
	default:
		return nil
	}
	return []Finding{finding}
}

func suggestGracePeriod(in Input, s *GracePeriodSettings) string {
	return fmt.Sprintf("set %d, or another time that lets the guest shut down", s.Clamp(max(in.Cluster().GracePeriod, kubevirtGracePeriod)))
}
