package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/launcher"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// This is the part of vm-quota about pods and claims that Kubernetes refuses however much room the quotas have.

const askToChangeRange = "ask an administrator to change the LimitRange"

// supportContainers describes what KubeVirt runs beside a guest, and what the tenant can do about each.
var supportContainers = map[string]struct{ name, field, remedy string }{
	launcher.ConsoleLog:    {"the console log container", ".domain.devices.logSerialConsole", "set logSerialConsole: false"},
	launcher.ContainerDisk: {"a container disk's container", ".volumes", "use a volume made from an image"},
	launcher.Virtiofs:      {"a virtiofs container", ".domain.devices.filesystems", "use a disk instead"},
	launcher.Attachment:    {"the pod for hotplugged volumes", ".volumes", "attach the volume without hotplug"},
	launcher.HookSidecar:   {"a hook or network binding sidecar", "", "do without the sidecar"},
}

func checkPodsAccepted(in Input, m *object.Machine) []Finding {
	var findings []Finding
	add := func(finding Finding) {
		// Containers of one kind have one remedy.
		if i := slices.IndexFunc(findings, func(f Finding) bool { return f.Key == finding.Key }); i < 0 {
			findings = append(findings, finding)
		} else if finding.Excess > findings[i].Excess {
			findings[i] = finding
		}
	}
	breaches, unstated := in.PodRefusals(m)
	for _, breach := range breaches {
		if breach.Rule == launcher.PartialPage {
			add(partialPage(m, breach))
		} else {
			add(outOfRange(m, breach))
		}
	}
	// A LimitRange that is not known might fill in what is missing.
	if in.Knows(object.KindLimitRange) {
		for _, first := range unstated {
			add(statesNothing(m, first, unstated))
		}
	}
	return findings
}

func partialPage(m *object.Machine, b launcher.Breach) Finding {
	return Finding{
		Field: m.SpecField + ".domain.memory.hugepages", Key: "partial page",
		Problem: fmt.Sprintf("Kubernetes would refuse the pod: it requests %s of huge pages, which is no multiple of their size of %s",
			object.FormatBytes(b.Request), object.FormatBytes(b.Bound)),
		Remedy: "set the memory request to a multiple of that size",
	}
}

func outOfRange(m *object.Machine, b launcher.Breach) Finding {
	resource, show := b.Resource.String(), b.Resource.Format
	finding := Finding{
		Field: sizeField(m, "limits."+resource), Key: fmt.Sprint("range ", b.LimitRange, " ", b.Container, " ", resource, " ", b.Rule),
		Basis: []object.Ref{{Kind: object.KindLimitRange, Namespace: m.Namespace, Name: b.LimitRange}},
	}
	who := "the VM's container"
	if b.Container == "" {
		who = "the VM's pod"
	}
	var has, bound, remedy string
	switch largest := max(b.Request, b.Limit); {
	case b.Rule == launcher.BelowMin:
		finding.Field, finding.Excess = sizeField(m, "requests."+resource), b.Bound-b.Request
		has, bound, remedy = "requests "+show(b.Request), "below the minimum of "+show(b.Bound), "request more"
	case b.Rule == launcher.AboveDefault:
		finding.Excess = b.Request
		has, bound, remedy = "has no limit and requests "+show(b.Request), "above the default limit of "+show(b.Bound), "set a "+resource+" limit"
	case b.Limit == 0:
		has, bound, remedy = "has no limit", "against a rule", "set a "+resource+" limit"
	case b.Rule == launcher.AboveMax:
		finding.Excess = largest
		has, bound, remedy = "needs "+show(largest), "above the maximum of "+show(b.Bound), "make this VM smaller"
	default:
		finding.Excess = int64(float64(b.Limit) / float64(max(b.Request, 1)) * 1000)
		has = fmt.Sprintf("requests %s under a limit of %s", show(b.Request), show(b.Limit))
		bound, remedy = fmt.Sprintf("above the ratio of %g", float64(b.Bound)/1000), "bring the request closer to the limit"
	}
	if support, ok := supportContainers[b.Container]; ok {
		who, remedy, finding.Field = support.name, support.remedy, m.SpecField+support.field
	}
	finding.Problem = fmt.Sprintf("Kubernetes would refuse the pod: for %s, %s %s, which is %s in LimitRange %s", resource, who, has, bound, quote(b.LimitRange))
	finding.Remedy = remedy + ", or " + askToChangeRange
	return finding
}

func statesNothing(m *object.Machine, first state.Unstated, all []state.Unstated) Finding {
	var resources []string
	for _, u := range all {
		if u.Quota == first.Quota && u.Container == first.Container && !slices.Contains(resources, u.Resource) {
			resources = append(resources, u.Resource)
		}
	}
	finding := Finding{
		Field: sizeField(m, first.Resource), Key: "unstated " + first.Quota + " " + first.Container, Excess: int64(len(resources)),
		Basis:  []object.Ref{{Kind: object.KindQuota, Namespace: m.Namespace, Name: first.Quota}},
		Remedy: "state that, or ask an administrator for a LimitRange with defaults",
	}
	who := "the VM"
	if support, ok := supportContainers[first.Container]; ok {
		who, finding.Field = support.name, m.SpecField+support.field
		finding.Remedy = support.remedy + ", or ask an administrator for a LimitRange with defaults or for KubeVirt's supportContainerResources"
	}
	if first.Container == launcher.HookSidecar && m.PodAnnotations[object.AnnotationHookSidecars] != "" {
		finding.Field = m.PodAnnotationField(object.AnnotationHookSidecars)
	}
	finding.Problem = fmt.Sprintf("Kubernetes would refuse the pod: %s states no %s, which quota %s demands of every container",
		who, strings.Join(resources, " or "), quote(first.Quota))
	return finding
}

func checkClaimsAccepted(in Input, m *object.Machine) []Finding {
	var findings []Finding
	for _, r := range in.ClaimRanges() {
		check := func(field, what string, size int64, remedy string) {
			finding := Finding{
				Field: field, Key: "range " + r.LimitRange + " " + what, Remedy: remedy + ", or " + askToChangeRange,
				Basis: []object.Ref{{Kind: object.KindLimitRange, Namespace: m.Namespace, Name: r.LimitRange}},
			}
			bound := "above the maximum of " + object.FormatBytes(r.Max)
			if finding.Excess = size - r.Max; size < r.Min {
				finding.Excess, bound = r.Min-size, "below the minimum of "+object.FormatBytes(r.Min)
			}
			if size > 0 && (size < r.Min || r.Max > 0 && size > r.Max) {
				finding.Problem = fmt.Sprintf("Kubernetes would refuse %s: %s is %s in LimitRange %s", what, object.FormatBytes(size), bound, quote(r.LimitRange))
				findings = append(findings, finding)
			}
		}
		for _, template := range m.Templates {
			if stored, _ := in.Storage(m, template.Claim); !in.Exists(template.Claim) || template.Size > stored.Size {
				check(template.Field, "PVC "+quote(template.Claim), template.Size, "choose a size within that")
			}
		}
		check(m.SpecField+".domain", "the PVC for TPM and EFI state", in.StateToCreate(m), "do without persistent state")
	}
	return findings
}
