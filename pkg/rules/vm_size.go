package rules

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

const pvcSizeField = "spec.resources.requests.storage"

var vmSize = &Rule{
	ID:      "vm-size",
	Summary: "One VM has no more CPUs, memory and disks than its tenant allows, and no larger disks.",
	Default: Disabled,
	Judges:  slices.Concat(machines, []Target{{object.KindPVC.Type(), []Operation{Update}}}),
	Reads:   []string{"spec", claimTemplatesField, "status.volumeRequests"},
	checker: anyOf(onMachines(checkSize), onObjects(checkExpansion)),
}

type sizeSettings struct {
	MaxCPUs     int64           `json:"maxCPUs" doc:"Most CPUs that a VM may have, or grow to by hotplug. No limit if 0."`
	MaxMemory   object.Quantity `json:"maxMemory" doc:"Most memory that a VM may have, or grow to by hotplug. No limit if unset."`
	MaxDiskSize object.Quantity `json:"maxDiskSize" doc:"Largest size of one disk. No limit if unset."`
	MaxDisks    int64           `json:"maxDisks" doc:"Most disks that a VM may have. No limit if 0."`
}

func (s *sizeSettings) Validate() error {
	switch {
	case s.MaxCPUs < 0:
		return errors.New("maxCPUs: must not be negative")
	case s.MaxMemory != "" && s.MaxMemory.OrZero() == 0:
		return fmt.Errorf("maxMemory: %s is not a positive quantity such as 64Gi", quote(string(s.MaxMemory)))
	case s.MaxDiskSize != "" && s.MaxDiskSize.OrZero() == 0:
		return fmt.Errorf("maxDiskSize: %s is not a positive quantity such as 2Ti", quote(string(s.MaxDiskSize)))
	case s.MaxDisks < 0:
		return errors.New("maxDisks: must not be negative")
	}
	return nil
}

func checkSize(in Input, m *object.Machine, s *sizeSettings) (findings []Finding) {
	if s.MaxCPUs > 0 {
		findings = append(findings, cpuSize.check(in, m, product(s.MaxCPUs, 1000))...)
	}
	if s.MaxMemory != "" {
		findings = append(findings, memorySize.check(in, m, s.MaxMemory.OrZero())...)
	}
	if (s.MaxCPUs > 0 || s.MaxMemory != "") && m.Instancetype.Name != "" && in.InstancetypeOf(m) == nil {
		findings = append(findings, uncheckableInstancetype(in, m.Instancetype, "size"))
	}
	if s.MaxDiskSize != "" {
		findings = append(findings, checkDiskSizes(in, m, s.MaxDiskSize.OrZero())...)
	}
	if count := countDisks(m); s.MaxDisks > 0 && count > s.MaxDisks {
		findings = append(findings, Finding{
			Field: m.SpecField + ".volumes", Key: "disks", Excess: count,
			Problem: fmt.Sprintf("%d disks are above the maximum of %d for one VM", count, s.MaxDisks), Remedy: "use fewer disks",
		})
	}
	return findings
}

// amount is a size, and the field that sets it.
type amount struct {
	value int64
	field string
}

// largest prefers the earlier of two equal amounts.
func largest(amounts ...amount) amount {
	return slices.MaxFunc(amounts, func(a, b amount) int { return cmp.Compare(a.value, b.value) })
}

// product counts a factor below 1 as 1, as KubeVirt does, and stops at MaxAmount rather than overflow.
func product(factors ...int64) int64 {
	result := int64(1)
	for _, factor := range factors {
		if factor = max(factor, 1); factor > object.MaxAmount/result {
			return object.MaxAmount
		}
		result *= factor
	}
	return result
}

// A dimension is CPU or memory.
type dimension struct {
	key string
	// of returns what a machine starts with, and the most that it says hotplug may give it.
	of func(Input, *object.Machine) (now, ceiling amount)
	// describe writes an amount with its noun, and format without.
	describe, format func(int64) string
}

var (
	cpuSize    = dimension{"cpus", cpusOf, func(milli int64) string { return object.FormatMilli(milli) + " CPUs" }, object.FormatMilli}
	memorySize = dimension{"memory", memoryOf, func(bytes int64) string { return object.FormatBytes(bytes) + " of memory" }, object.FormatBytes}
)

func (d dimension) check(in Input, m *object.Machine, limit int64) (findings []Finding) {
	report := func(key, verb string, a amount) {
		remedy := "use at most " + d.format(limit)
		if a.field == instancetypeField {
			remedy = "choose a smaller instancetype"
		}
		findings = append(findings, Finding{
			Field: a.field, Key: key, Excess: a.value, Remedy: remedy,
			Problem: fmt.Sprintf("%s %s, and the maximum for one VM is %s", verb, d.describe(a.value), d.format(limit)),
		})
	}
	now, ceiling := d.of(in, m)
	if now.value > limit {
		report(d.key, "asks for", now)
	}
	// KubeVirt fills in every instance's maxima, and hotplugs only by way of a VM.
	if m.Kind == object.KindVMI || ceiling.value <= max(limit, now.value) {
		return findings
	}
	// A VM that shrinks below its own maximum shows that maximum for the first time.
	if old := in.Previous.Machine; old != nil && largest(d.of(in, old)).value >= ceiling.value {
		return findings
	}
	report(d.key+" by hotplug", "lets hotplug give it", ceiling)
	return findings
}

const instancetypeField = "spec.instancetype"

// cpusOf returns millicores. With room for hotplug, Harvester puts the maximum in the limit, and derives the request from that.
func cpusOf(in Input, m *object.Machine) (now, ceiling amount) {
	if size := in.InstancetypeOf(m); size != nil {
		now = amount{product(size.CPU.Guest, 1000), instancetypeField}
		if size.CPU.MaxSockets > 0 {
			ceiling = amount{product(size.CPU.MaxSockets, in.CPUsPerSocket(m), 1000), instancetypeField}
		}
		return now, ceiling
	}
	domain, field := &m.Spec.Domain, m.SpecField+".domain."
	cpu := domain.CPU
	now = amount{product(cpu.Sockets, cpu.Cores, cpu.Threads, 1000), field + "cpu"}
	pod := largest(
		amount{domain.Resources.Limits["cpu"].MilliOrZero(), field + "resources.limits.cpu"},
		amount{domain.Resources.Requests["cpu"].MilliOrZero(), field + "resources.requests.cpu"})
	if cpu.MaxSockets <= max(cpu.Sockets, 1) || m.Kind == object.KindVMI {
		return largest(now, pod), amount{}
	}
	return now, largest(amount{product(cpu.MaxSockets, cpu.Cores, cpu.Threads, 1000), field + "cpu.maxSockets"}, pod)
}

func memoryOf(in Input, m *object.Machine) (now, ceiling amount) {
	if size := in.InstancetypeOf(m); size != nil {
		return amount{size.Memory.Guest.OrZero(), instancetypeField}, amount{size.Memory.MaxGuest.OrZero(), instancetypeField}
	}
	domain, field := &m.Spec.Domain, m.SpecField+".domain."
	memory := domain.GuestMemory()
	now = amount{memory.Guest.OrZero(), field + "memory.guest"}
	pod := largest(
		amount{domain.Resources.Limits["memory"].OrZero(), field + "resources.limits.memory"},
		amount{domain.Resources.Requests["memory"].OrZero(), field + "resources.requests.memory"})
	if memory.MaxGuest == "" || now.value == 0 || m.Kind == object.KindVMI {
		return largest(pod, now), amount{}
	}
	return now, largest(amount{memory.MaxGuest.OrZero(), field + "memory.maxGuest"}, pod)
}
