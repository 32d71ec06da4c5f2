package rules

import (
	"fmt"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

var vmQuota = &Rule{
	ID:      "vm-quota",
	Summary: "A VM's pods and disks fit every ResourceQuota of its namespace.",
	Default: Deny,
	checker: onMachines(checkQuota),
}

func checkQuota(in Input, m *object.Machine, _ *noSettings) []Finding {
	findings := checkSizesReadable(m)
	lines := in.Budget(m)
	if len(lines) == 0 && !in.Knows(object.KindQuota) {
		return append(findings, unevaluated("the namespace's quotas are unknown"))
	}
	if len(lines) > 0 && !in.Knows(object.KindPod) {
		findings = append(findings, unevaluated("the namespace's usage is unknown, so only the objects given were counted"))
	}
	if len(lines) > 0 && m.Runs && m.Instancetype.Name != "" && in.Instancetype(m.Instancetype) == nil {
		findings = append(findings, missingInstancetype(in, m.Instancetype))
	}
	for _, line := range lines {
		if line.Requested > 0 && line.Requested > line.Hard-line.Used-line.Reserved {
			findings = append(findings, overQuota(in, m, line))
		}
	}
	return findings
}

func checkSizesReadable(m *object.Machine) []Finding {
	if m.SpecMissing {
		return []Finding{{Field: m.SpecField, Key: "no spec", Problem: "is missing", Remedy: "describe the VM's CPU, memory and disks there"}}
	}
	var findings []Finding
	check := func(value object.Quantity, example, field, subfield string) {
		if _, err := value.Value(); err != nil {
			findings = append(findings, malformedQuantity(field+subfield, value, err, example))
		}
	}
	resources, memory := &m.Spec.Domain.Resources, m.Spec.Domain.GuestMemory()
	check(resources.Limits["cpu"], "2", m.SpecField, ".domain.resources.limits.cpu")
	check(resources.Limits["memory"], "4Gi", m.SpecField, ".domain.resources.limits.memory")
	check(resources.Requests["cpu"], "500m", m.SpecField, ".domain.resources.requests.cpu")
	check(resources.Requests["memory"], "4Gi", m.SpecField, ".domain.resources.requests.memory")
	check(memory.Guest, "4Gi", m.SpecField, ".domain.memory.guest")
	check(memory.MaxGuest, "16Gi", m.SpecField, ".domain.memory.maxGuest")
	for _, template := range m.Templates {
		if _, err := template.Requested.Value(); err != nil {
			finding := malformedQuantity(template.Field, template.Requested, err, "10Gi")
			finding.Key, finding.Problem = "malformed size "+template.Claim, "the storage request "+finding.Problem
			findings = append(findings, finding)
		}
	}
	return findings
}

// KubeVirt lets a VM wait for its instancetype, so a missing one is no fault.
func missingInstancetype(in Input, ref object.Ref) Finding {
	if !in.Knows(ref.Kind) {
		return unevaluated(fmt.Sprintf("instancetype %s is unknown", quote(ref.Name)))
	}
	return Finding{
		Severity: Advice, Field: "spec.instancetype.name", Key: "instancetype " + ref.Name, Basis: []object.Ref{ref},
		Problem: fmt.Sprintf("instancetype %s does not exist, so the VM's size cannot be checked against the quota", quote(ref.Name)),
		Remedy:  "create it or choose another",
	}
}

func overQuota(in Input, m *object.Machine, line state.Line) Finding {
	finding := Finding{
		Field: chargedField(m, line), Key: line.Quota + " " + line.Resource, Excess: line.Requested,
		Transient: line.Requested <= line.Hard-line.Used,
		Basis:     []object.Ref{{Kind: object.KindQuota, Namespace: m.Namespace, Name: line.Quota}},
	}
	requested, used := line.Format(line.Requested), line.Format(line.Used)
	switch {
	case line.IsMemory():
		requested += fmt.Sprintf(" (with %s of launcher overhead, and sidecars)", object.FormatBytes(in.Overhead(m, in.Cluster().OverheadRatio)))
	case line.IsCPU():
		requested += " (with sidecars)"
	}
	finding.Remedy = makeRoom(line)
	if finding.Transient {
		var reservers []string
		reservers, finding.RetryAfter = in.Reservers(m, line)
		used += " and " + line.Format(line.Reserved) + " being taken by " + requestsFor(reservers)
		finding.Remedy = retryRemedy(finding.RetryAfter)
	}
	finding.Problem = fmt.Sprintf("exceeds %s of quota %s: requested %s, used %s, limit %s",
		line.Resource, quote(line.Quota), requested, used, line.Format(line.Hard))
	if line.Lent > 0 {
		finding.Problem += fmt.Sprintf(" (without %s lent to migrations)", line.Format(line.Lent))
	}
	// Sizes are rounded, so a near miss would look like a fit.
	if over := line.Requested + line.Used + line.Reserved - line.Hard; line.IsMemory() && over < object.Mi {
		finding.Problem += " (over by less than 1Mi)"
	}
	return finding
}

func requestsFor(vms []string) string {
	switch len(vms) {
	case 0:
		return "other requests"
	case 1:
		return "a request for VM " + quote(vms[0])
	}
	return fmt.Sprintf("requests for VM %s and %d more", quote(vms[0]), len(vms)-1)
}

func makeRoom(line state.Line) string {
	const ask = "ask for a larger quota"
	pods := strings.HasSuffix(line.Resource, "pods")
	switch tooLarge := line.Requested > line.Hard; {
	case strings.HasSuffix(line.Resource, "persistentvolumeclaims"):
		return "use fewer disks, delete unused volumes, or " + ask
	case line.IsStorage():
		return "use smaller or fewer disks, delete unused volumes, or " + ask
	case pods && tooLarge:
		return ask
	case pods:
		return "stop another VM, or " + ask
	case isDevice(line):
		return "use fewer of these devices, or " + ask
	case tooLarge:
		return "make this VM smaller, or " + ask
	}
	return "stop another VM, make this one smaller, or " + ask
}

// Kubernetes' own resources have no domain in their names, storage classes apart.
func isDevice(line state.Line) bool {
	return strings.HasPrefix(line.Resource, "requests.") && strings.Contains(line.Resource, "/") && !line.IsStorage()
}

// chargedField points at what the tenant would edit.
func chargedField(m *object.Machine, line state.Line) string {
	resources := m.SpecField + ".domain.resources"
	switch {
	case line.IsStorage():
		for _, template := range m.Templates {
			if class, _, perClass := strings.Cut(line.Resource, ".storageclass."); !perClass || template.DefaultClass || template.Class == class {
				return template.Field[:strings.LastIndexByte(template.Field, '[')]
			}
		}
		return m.SpecField + ".volumes"
	case m.Instancetype.Name != "":
		return "spec.instancetype"
	case isDevice(line):
		return m.SpecField + ".domain.devices"
	case strings.Contains(line.Resource, "hugepages-"):
		return m.SpecField + ".domain.memory"
	case line.IsCPU() && strings.HasPrefix(line.Resource, "limits."), line.IsMemory() && strings.HasPrefix(line.Resource, "limits."):
		return resources + "." + line.Resource
	case line.IsCPU(), line.IsMemory():
		return resources + ".requests." + strings.TrimPrefix(line.Resource, "requests.")
	}
	return m.SpecField + ".domain"
}
