package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

var vmQuota = &Rule{
	ID:      "vm-quota",
	Summary: "A VM's pods and disks fit every ResourceQuota and LimitRange of its namespace.",
	Default: Deny,
	Judges:  machines,
	Reads: []string{
		"spec", claimTemplatesField, podAnnotation(object.AnnotationHookSidecars), podAnnotation(object.AnnotationEvenParity),
		object.AnnotationField(object.AnnotationMaintenanceNode), "metadata.labels[" + object.LabelMaintenanceStrategy + "]",
		"status.stateChangeRequests", "status.volumeRequests", "status.memoryDumpRequest",
	},
	Reserves: true,
	checker:  onMachines(checkQuota),
}

func checkQuota(in Input, m *object.Machine, _ *noSettings) []Finding {
	findings := checkSizesReadable(m)
	lines := in.Budget(m)
	findings = append(findings, checkQuotaKnown(in, m, lines)...)
	// Without its instancetype a VM has no size, and KubeVirt makes no pod.
	if m.Instancetype.Name == "" || in.InstancetypeOf(m) != nil {
		findings = append(findings, checkPodsAccepted(in, m)...)
	} else if len(lines) > 0 && m.Runs {
		findings = append(findings, missingInstancetype(in, m.Instancetype))
	}
	findings = append(findings, checkClaimsAccepted(in, m)...)
	for _, line := range lines {
		if line.Requested > 0 && line.Requested > line.Hard-line.Used-line.Reserved {
			findings = append(findings, overQuota(in, m, line))
		} else if line.IsStorage() {
			findings = append(findings, checkScratchSpace(in, m, line)...)
		}
	}
	return findings
}

// checkQuotaKnown names what bears on this machine's charge and is missing from the view.
func checkQuotaKnown(in Input, m *object.Machine, lines []state.Line) []Finding {
	if len(lines) == 0 && !in.Knows(object.KindQuota) {
		return []Finding{unevaluated("the namespace's quotas are unknown")}
	}
	var findings []Finding
	need := func(kind object.Kind, matters bool, why string) {
		if matters && !in.Knows(kind) {
			findings = append(findings, unevaluated(why))
		}
	}
	charged := len(lines) > 0 && m.Runs
	onMultus := slices.ContainsFunc(m.Spec.Networks, func(n object.Network) bool { return n.Multus != nil })
	need(object.KindPod, len(lines) > 0, "the namespace's usage is unknown, so only the objects given were counted")
	need(object.KindLimitRange, m.Runs || len(m.Templates) > 0, "the namespace's LimitRanges are unknown")
	need(object.KindRevision, charged && m.InstancetypeRevision.Name+m.PreferenceRevision.Name != "", "the revisions of the VM's instancetype and preference are unknown")
	need(m.Preference.Kind, charged && m.Preference.Name != "" && in.PreferenceOf(m) == nil, "the VM's preference is unknown")
	need(object.KindNetwork, charged && onMultus && slices.ContainsFunc(lines, isDevice), "the devices that the VM's networks take are unknown")
	need(object.KindRuntimeClass, charged && in.Cluster().KubeVirt().DefaultRuntimeClass != "", "the overhead of KubeVirt's RuntimeClass is unknown")
	need(object.KindPriorityClass, charged && m.Spec.PriorityClassName == "" && in.SelectsByPriority(), "the default PriorityClass is unknown")
	return findings
}

// checkScratchSpace is advice, since how much CDI takes depends on its release and on the image.
func checkScratchSpace(in Input, m *object.Machine, line state.Line) []Finding {
	var need int64
	for _, template := range m.Templates {
		if !template.NeedsScratch || in.Exists(template.Claim) {
			continue
		}
		// CDI fills a temporary claim that it later swaps in, and downloads to a third. Both are the size of the disk.
		switch storage, _ := in.Storage(m, template.Claim); {
		case !boundsClass(line, storage.Class):
		case strings.HasSuffix(line.Resource, "persistentvolumeclaims"):
			need += 2
		default:
			need = object.Sum(need, 2*template.Size)
		}
	}
	free := max(line.Hard-line.Used-line.Requested, 0)
	if need <= free {
		return nil
	}
	return []Finding{{
		Severity: Advice, Field: "spec.dataVolumeTemplates", Key: "scratch " + line.Quota + " " + line.Resource, Excess: need,
		Problem: fmt.Sprintf("while it imports, CDI needs about %s more of %s for scratch space and a temporary PVC, and quota %s has %s free, so the import may stall",
			line.Format(need), line.Resource, quote(line.Quota), line.Format(free)),
		Remedy: "make room for the time of the import, or clone a disk that exists",
	}}
}

func boundsClass(line state.Line, class string) bool {
	bounded, _, perClass := strings.Cut(line.Resource, ".storageclass.")
	return !perClass || bounded == class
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
		Field: chargedField(m, line), Key: line.Quota + " " + line.Resource, Value: line.Resource, Excess: line.Requested,
		Transient: line.Requested <= line.Hard+line.Unlent-line.Used,
		Basis:     []object.Ref{{Kind: object.KindQuota, Namespace: m.Namespace, Name: line.Quota}},
	}
	requested, used := line.Format(line.Requested), line.Format(line.Used)
	switch {
	case line.IsMemory():
		requested += fmt.Sprintf(" (with %s of launcher overhead, and sidecars)", object.FormatBytes(in.Overhead(m, in.Cluster().OverheadRatio)))
	case line.IsCPU():
		requested += " (with sidecars)"
	case line.IsStorage() && in.StateToCreate(m) > 0:
		requested += " (with the PVC for TPM and EFI state)"
	}
	// Whether or not Harvester has finished writing a loan, a refusal for good names the same limit.
	if !finding.Transient {
		line.Hard += line.Unlent
	}
	finding.Remedy = makeRoom(line)
	if finding.Transient && line.Requested > line.Hard-line.Used {
		finding.Remedy = "try again in a moment: Harvester is just raising the quota for a migration"
	} else if finding.Transient {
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
	if note, remedy := describeHotplug(in, m, line); note != "" && !finding.Transient {
		finding.Problem, finding.Remedy = finding.Problem+note, remedy+", or "+finding.Remedy
	}
	// Sizes are rounded, so a near miss would look like a fit.
	if over := line.Requested + line.Used + line.Reserved - line.Hard; line.IsMemory() && over < object.Mi {
		finding.Problem += " (over by less than 1Mi)"
	}
	return finding
}

// describeHotplug explains a request that is larger than the VM's spec suggests.
func describeHotplug(in Input, m *object.Machine, line state.Line) (note, remedy string) {
	switch grows, replaces := in.HotplugCosts(m); {
	case grows && (line.IsCPU() || line.IsMemory()):
		return " (a hotplug adds the difference to the running instance's requests and limits)", "make the change while the VM is stopped"
	case replaces && !line.IsStorage():
		return " (a further hotplugged volume needs a second attachment pod for a moment)", "attach the volume while the VM is stopped"
	}
	return "", ""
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
	switch {
	case line.IsStorage():
		for _, template := range m.Templates {
			if template.DefaultClass || boundsClass(line, template.Class) {
				return template.Field[:strings.LastIndexByte(template.Field, '[')]
			}
		}
		// What is left is the claim for TPM and EFI state.
		return m.SpecField + ".domain"
	case m.Instancetype.Name != "":
		return "spec.instancetype"
	case isDevice(line):
		return m.SpecField + ".domain.devices"
	case strings.Contains(line.Resource, "hugepages-"):
		return m.SpecField + ".domain.memory"
	case line.IsCPU(), line.IsMemory():
		return sizeField(m, line.Resource)
	}
	return m.SpecField + ".domain"
}

// sizeField is where a machine states a resource that a quota names, such as limits.cpu or memory.
func sizeField(m *object.Machine, resource string) string {
	switch {
	case m.Instancetype.Name != "":
		return "spec.instancetype"
	case strings.HasPrefix(resource, "limits."):
		return m.SpecField + ".domain.resources." + resource
	}
	return m.SpecField + ".domain.resources.requests." + strings.TrimPrefix(resource, "requests.")
}
