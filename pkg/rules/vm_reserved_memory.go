package rules

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/launcher"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

var vmReservedMemory = &Rule{
	ID:       "vm-reserved-memory",
	Summary:  "A VM's memory limit leaves room for the hypervisor beside the guest.",
	Default:  Deny,
	NoValues: true,
	Judges:   machines,
	Reads:    []string{"spec", reservedField, object.AnnotationField(object.AnnotationHotplug)},
	checker:  onMachines(checkReservedMemory),
}

var reservedField = object.AnnotationField(object.AnnotationReservedMemory)

type reservedMemorySettings struct {
	Min               object.Quantity `json:"min" doc:"Least reserved memory, such as 256Mi."`
	MinPercent        float64         `json:"minPercent" doc:"Least reserved memory, as a percentage of the memory limit."`
	RequireAnnotation bool            `json:"requireAnnotation" doc:"Refuse a VM with a memory limit that does not state its reserved memory."`
}

func (s *reservedMemorySettings) Validate() error {
	if _, err := s.Min.Value(); err != nil {
		return fmt.Errorf("min: %s %w", quote(string(s.Min)), err)
	}
	if s.MinPercent < 0 || s.MinPercent >= 100 {
		return errors.New("minPercent: must be at least 0 and below 100")
	}
	return nil
}

func checkReservedMemory(in Input, m *object.Machine, s *reservedMemorySettings) []Finding {
	// Harvester reads the annotation on VMs only.
	var annotation object.Quantity
	if m.Kind == object.KindVM {
		annotation = object.Quantity(m.Annotations[object.AnnotationReservedMemory])
	}
	reserved, err := annotation.Value()
	if err != nil {
		return []Finding{malformedQuantity(reservedField, annotation, err, "256Mi")}
	}
	resources, memory := &m.Spec.Domain.Resources, m.Spec.Domain.GuestMemory()
	limit := resources.Limits["memory"].OrZero()
	if limit == 0 {
		return nil
	}
	guest := memory.Guest.OrZero()
	findings := checkReservedRange(annotation != "", reserved, guest, limit)

	// The guest can grow to its hotplug maximum; without a size of its own it gets the request.
	largest := cmp.Or(max(guest, memory.MaxGuest.OrZero()), resources.Requests["memory"].OrZero(), limit)
	if annotation == "" {
		reserved = max(limit-largest, 0)
	}
	findings = append(findings, checkReservedMinimum(m, s, annotation != "", reserved, limit)...)
	if len(findings) == 0 && !in.Cluster().PlainKubeVirt && m.Kind == object.KindVM {
		return checkHeadroom(in, m, reserved, limit)
	}
	return findings
}

func checkReservedRange(annotated bool, reserved, guest, limit int64) []Finding {
	finding := Finding{Field: reservedField, Key: "over limit", Excess: guest + reserved - limit}
	switch size := object.FormatBytes; {
	case !annotated:
		return nil
	case reserved >= limit:
		finding.Problem = fmt.Sprintf("%s leaves the guest nothing of the memory limit of %s", size(reserved), size(limit))
		finding.Remedy = "reserve less than the limit, or raise the limit"
	case guest+reserved > limit:
		finding.Problem = fmt.Sprintf("%s plus %s of guest memory is above the memory limit of %s", size(reserved), size(guest), size(limit))
		finding.Remedy = fmt.Sprintf("lower guest memory to %s, or raise the limit to %s", size(limit-reserved), size(guest+reserved))
	default:
		return nil
	}
	return []Finding{finding}
}

func checkReservedMinimum(m *object.Machine, s *reservedMemorySettings, annotated bool, reserved, limit int64) []Finding {
	least, why := s.Min.OrZero(), ""
	if share := int64(float64(limit) * s.MinPercent / 100); share > least {
		least, why = share, fmt.Sprintf(" (%g%% of the limit of %s)", s.MinPercent, object.FormatBytes(limit))
	}
	var findings []Finding
	if s.RequireAnnotation && !annotated && m.Kind == object.KindVM {
		findings = append(findings, Finding{
			Field: reservedField, Key: "required",
			Problem: "is required in this namespace",
			Remedy:  fmt.Sprintf("set Reserved Memory, for example to %s", wholeMi(max(least, 256*object.Mi))),
		})
	}
	if reserved < least {
		finding := Finding{
			Field: reservedField, Key: "below minimum", Excess: least - reserved,
			Problem: fmt.Sprintf("%s reserved is below the minimum of %s%s", object.FormatBytes(reserved), object.FormatBytes(least), why),
			Remedy:  "set Reserved Memory to at least " + wholeMi(least),
		}
		if reserved == 0 {
			finding.Problem = fmt.Sprintf("no memory is reserved, which is below the minimum of %s%s", object.FormatBytes(least), why)
		}
		if m.Kind == object.KindVMI {
			finding.Field, finding.Remedy = "spec.domain.memory.guest", "keep guest memory at least "+wholeMi(least)+" below the memory limit"
		}
		findings = append(findings, finding)
	}
	return findings
}

// checkHeadroom looks at what the hypervisor has beyond KubeVirt's bare estimate. The need
// grows with the guest, and what Harvester's default ratio gives is always taken as enough.
func checkHeadroom(in Input, m *object.Machine, reserved, limit int64) []Finding {
	ratio := in.Cluster().OverheadRatio
	if ratio >= launcher.DefaultRatio {
		return nil
	}
	bare, overhead := in.Overhead(m, 1), in.Overhead(m, ratio)
	wanted := min(in.Overhead(m, launcher.DefaultRatio)-bare, limit/256)
	missing := wanted - (reserved + overhead - bare)
	if missing <= 0 {
		return nil
	}
	return []Finding{{
		Severity: Advice, Field: reservedField, Key: "headroom", Excess: missing,
		Problem: fmt.Sprintf("this %s VM has only %s of headroom (%s reserved plus %s of launcher overhead), so it may be killed for lack of memory",
			object.FormatBytes(limit), object.FormatBytes(reserved+overhead), object.FormatBytes(reserved), object.FormatBytes(overhead)),
		Remedy: "set Reserved Memory to at least " + wholeMi(reserved+missing),
	}}
}

// wholeMi rounds up to a value that can be typed in.
func wholeMi(bytes int64) string {
	return object.FormatBytes((bytes + object.Mi - 1) / object.Mi * object.Mi)
}
