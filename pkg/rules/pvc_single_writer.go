package rules

import (
	"fmt"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// PVCSingleWriterID is the rule's ID, for code that refers to this rule.
const PVCSingleWriterID = "pvc-single-writer"

var pvcSingleWriter = &Rule{
	ID:       PVCSingleWriterID,
	Summary:  "A disk that one VM writes to is attached to no other.",
	Default:  Deny,
	Judges:   machines,
	Reads:    []string{"spec", claimTemplatesField, "status.volumeRequests", "status.memoryDumpRequest"},
	Reserves: true,
	checker:  onMachines(checkSingleWriter),
}

// maxClaims is twice what KubeVirt attaches, and keeps a VM's claims within a ledger.
const maxClaims = 512

type singleWriterSettings struct {
	AllowThirdPartyRWX bool `json:"allowThirdPartyRWX" doc:"Let VMs share a ReadWriteMany claim of a provisioner other than Longhorn without marking it shareable."`
}

func (*singleWriterSettings) Validate() error { return nil }

func checkSingleWriter(in Input, m *object.Machine, s *singleWriterSettings) []Finding {
	var findings []Finding
	if m.TemplatesError != nil {
		findings = append(findings, Finding{
			Field: claimTemplatesField, Key: "malformed templates",
			Problem: m.TemplatesError.Error(), Remedy: "correct the annotation or remove it",
		})
	}
	if n := max(len(m.Disks), len(m.Templates)); n > maxClaims {
		return append(findings, Finding{
			Field: m.SpecField + ".volumes", Key: "too many", Excess: int64(n),
			Problem: fmt.Sprintf("%d volumes and claim templates are more than the %d that can be checked", n, maxClaims), Remedy: "use fewer",
		})
	}
	if len(m.Disks) > 0 && !in.Knows(object.KindVM) {
		findings = append(findings, unevaluated("the namespace's other VMs are unknown, so only those given were compared"))
	}
	own := map[string][]object.Disk{}
	for _, disk := range m.Disks {
		// A template is a hold only until its claim exists, and what a detach leaves behind is not new.
		if disk.Planned && (in.Exists(disk.Claim) || uses(in.Previous.Machine, disk.Claim)) {
			continue
		}
		holders := in.Rivals(disk.Use)
		if len(holders) > 0 || len(own[disk.Claim]) > 0 {
			claim := sharedClaim{in: in, machine: m, settings: s, disk: disk}
			claim.storage, claim.described = in.Storage(m, disk.Claim)
			findings = append(findings, claim.againstItself(own[disk.Claim])...)
			findings = append(findings, claim.againstOthers(holders)...)
		}
		own[disk.Claim] = append(own[disk.Claim], disk)
	}
	return findings
}

func uses(m *object.Machine, claim string) bool {
	return m != nil && slices.ContainsFunc(m.Disks, func(disk object.Disk) bool { return disk.Claim == claim })
}

// sharedClaim is a disk whose claim has more than one user.
type sharedClaim struct {
	in        Input
	machine   *object.Machine
	settings  *singleWriterSettings
	disk      object.Disk
	storage   object.Storage
	described bool
}

func (c sharedClaim) thirdPartyRWX() bool {
	return c.storage.RWX && c.storage.Provisioner != "" && c.storage.Provisioner != object.LonghornProvisioner
}

func (c sharedClaim) canShareWith(other object.Use) bool {
	mine := c.disk.Use
	switch {
	case c.thirdPartyRWX() && c.settings.AllowThirdPartyRWX:
		return true
	case mine.Planned || other.Planned:
		return false
	case !mine.Write && !other.Write:
		return true
	case mine.Virtiofs && other.Virtiofs:
		return c.storage.RWX && !c.storage.Block
	}
	return mine.Shareable && other.Shareable && c.storage.Block && c.thirdPartyRWX()
}

// undecidable reports that both sides ask to share, and the view cannot tell whether the claim allows it.
func (c sharedClaim) undecidable(other object.Use) bool {
	asked := c.disk.Shareable && other.Shareable || c.disk.Virtiofs && other.Virtiofs || c.settings.AllowThirdPartyRWX
	return asked && (!c.described && !c.in.Knows(object.KindPVC) ||
		c.storage.RWX && c.storage.Provisioner == "" && !c.in.Knows(object.KindStorageClass))
}

func (c sharedClaim) againstItself(earlier []object.Disk) []Finding {
	for _, other := range earlier {
		if !c.canShareWith(other.Use) && !c.undecidable(other.Use) {
			return []Finding{{
				Field: c.disk.Field, Key: "twice " + c.disk.Claim, Value: c.disk.Claim, Excess: int64(len(earlier)),
				Problem: fmt.Sprintf("PVC %s is already attached to this VM as %s", quote(c.disk.Claim), other.Field),
				Remedy:  "attach it once, or use another volume",
			}}
		}
	}
	return nil
}

func (c sharedClaim) againstOthers(holders []state.Holder) []Finding {
	var lasting, passing []state.Holder
	rivals := map[string]bool{}
	for _, holder := range holders {
		switch {
		// KubeVirt runs one VMI per name, so a VM and its VMI are one writer.
		case holder.Name == c.machine.Name, holder.Planned && c.in.Exists(holder.Claim), c.canShareWith(holder.Use):
			continue
		case c.undecidable(holder.Use):
			return []Finding{unevaluated(fmt.Sprintf("whether PVC %s can be shared depends on the claim and its storage class, which are unknown", quote(c.disk.Claim)))}
		case holder.Reserved, holder.Leaving, holder.Dropped && holder.Hotplug:
			passing = append(passing, holder)
		default:
			lasting = append(lasting, holder)
		}
		rivals[holder.Name] = true
	}
	if len(rivals) == 0 {
		return nil
	}
	first := append(lasting, passing...)[0]
	finding := Finding{
		Field: c.disk.Field, Key: "shared " + c.disk.Claim, Value: c.disk.Claim, Transient: len(lasting) == 0,
		// A stronger hold is worse than any number of rivals.
		Excess: c.disk.Strength()<<32 + int64(len(rivals)),
		Basis:  []object.Ref{{Kind: first.Kind, Namespace: c.machine.Namespace, Name: first.Name}, claimRef(c.machine, c.disk.Claim)},
	}
	if finding.Transient {
		for _, holder := range passing {
			finding.RetryAfter = max(finding.RetryAfter, holder.ReservedFor)
		}
		first.ReservedFor = finding.RetryAfter
	}
	finding.Problem, finding.Remedy = c.describe(first)
	if len(rivals) > 1 {
		finding.Problem += fmt.Sprintf(" (and held by %d more)", len(rivals)-1)
	}
	return []Finding{finding}
}

func (c sharedClaim) describe(holder state.Holder) (problem, remedy string) {
	claim, who := "PVC "+quote(c.disk.Claim), "VM "+quote(holder.Name)
	if holder.Kind == object.KindVMI && !holder.Dropped {
		who = "VM instance " + quote(holder.Name)
	}
	switch {
	case holder.Reserved:
		return fmt.Sprintf("%s is being attached to %s by another request", claim, who), retryRemedy(holder.ReservedFor)
	case holder.Leaving, holder.Dropped && holder.Hotplug:
		return fmt.Sprintf("%s is still plugged into %s", claim, who), "try again once it has been detached"
	case holder.Planned:
		return fmt.Sprintf("%s is about to be created for %s", claim, who), "use another volume"
	case holder.Kind == object.KindVMI && holder.Dropped:
		return fmt.Sprintf("%s is still attached to the running instance of %s", claim, who), "restart or stop that VM first, or use another volume"
	}
	access := "for writing"
	if !holder.Write {
		access = "read-only"
	}
	return fmt.Sprintf("%s is already attached %s to %s", claim, access, who), c.howToShare(holder.Use)
}

func (c sharedClaim) howToShare(other object.Use) string {
	const detach = "detach it there or use another volume"
	asked := c.disk.Shareable || c.disk.Virtiofs
	switch {
	case !other.Write:
		return "attach it read-only here too, " + detach
	case c.thirdPartyRWX() && c.storage.Block:
		return "to share it, set shareable: true on the disk in every VM and use a cluster filesystem; otherwise " + detach
	case c.storage.RWX && !c.storage.Block:
		return "to share it, mount it as a virtiofs filesystem in every VM; otherwise " + detach
	case asked && !c.described:
		return "to share it, first create the PVC as ReadWriteMany; otherwise " + detach
	case asked && c.storage.RWX && c.storage.Provisioner == object.LonghornProvisioner:
		return "a Longhorn disk is ReadWriteMany only for live migration and cannot be shared, so " + detach
	case asked && !c.storage.RWX:
		return "only a ReadWriteMany claim can be shared, so " + detach
	}
	return detach
}
