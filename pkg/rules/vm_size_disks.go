package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// countDisks leaves out the volumes that only carry settings, such as cloud-init data.
func countDisks(m *object.Machine) int64 {
	count := int64(len(m.Queued))
	for i := range m.Spec.Volumes {
		if v := &m.Spec.Volumes[i]; v.PersistentVolumeClaim != nil || v.DataVolume != nil || v.Ephemeral.PersistentVolumeClaim != nil ||
			v.ContainerDisk != nil || v.EmptyDisk != nil || v.HostDisk != nil {
			count++
		}
	}
	return count
}

// sizedDisk has no claim if it is not a PVC.
type sizedDisk struct {
	amount
	claim string
}

func checkDiskSizes(in Input, m *object.Machine, limit int64) []Finding {
	disks, unknown := sizeDisks(in, m)
	disks = slices.DeleteFunc(disks, func(disk sizedDisk) bool { return disk.value <= limit })
	var findings []Finding
	for i, rank := range rankDisks(in, disks) {
		finding := diskTooLarge(disks[i], limit)
		if finding.Key = fmt.Sprint("disk ", rank); disks[i].claim != "" {
			finding.Basis = []object.Ref{claimRef(m, disks[i].claim)}
		}
		findings = append(findings, finding)
	}
	return append(findings, unknown...)
}

// rankDisks says which of the old version's disks each is compared with: itself, or else the largest that is gone.
// A restore may thus replace a disk that is too large.
func rankDisks(in Input, disks []sizedDisk) []int {
	kept, taken := map[string]int{}, map[int]bool{}
	if old := in.Previous.Machine; old != nil && len(disks) > 0 {
		before, _ := sizeDisks(in, old)
		present := make(map[string]bool, len(disks))
		for _, disk := range disks {
			present[disk.claim] = true
		}
		for rank, disk := range before {
			if disk.claim != "" && present[disk.claim] {
				kept[disk.claim], taken[rank] = rank, true
			}
		}
	}
	ranks, free := make([]int, len(disks)), 0
	for i, disk := range disks {
		if rank, had := kept[disk.claim]; had {
			ranks[i] = rank
			continue
		}
		for taken[free] {
			free++
		}
		ranks[i], taken[free] = free, true
	}
	return ranks
}

// sizeDisks returns the largest first.
func sizeDisks(in Input, m *object.Machine) (disks []sizedDisk, unknown []Finding) {
	disks, unknown = sizeClaims(in, m)
	for i := range m.Spec.Volumes {
		switch volume, field := &m.Spec.Volumes[i], object.Indexed(m.SpecField+".volumes", i); {
		case volume.EmptyDisk != nil:
			disks = append(disks, sizedDisk{amount: amount{volume.EmptyDisk.Capacity.OrZero(), field + ".emptyDisk.capacity"}})
		case volume.HostDisk != nil:
			disks = append(disks, sizedDisk{amount: amount{volume.HostDisk.Capacity.OrZero(), field + ".hostDisk.capacity"}})
		}
	}
	slices.SortStableFunc(disks, func(a, b sizedDisk) int { return cmp.Compare(b.value, a.value) })
	return disks, unknown
}

func diskTooLarge(disk sizedDisk, limit int64) Finding {
	what := "the disk"
	if disk.claim != "" {
		what = "PVC " + quote(disk.claim)
	}
	return Finding{
		Field: disk.field, Value: disk.claim, Excess: disk.value,
		Problem: fmt.Sprintf("%s would have %s, and the maximum for one disk is %s", what, object.FormatBytes(disk.value), object.FormatBytes(limit)),
		Remedy:  "use at most " + object.FormatBytes(limit),
	}
}

// sizeClaims takes the larger of a PVC and its template, since Harvester expands the one to the other. The two ends of a
// storage migration are one disk.
func sizeClaims(in Input, m *object.Machine) (disks []sizedDisk, unknown []Finding) {
	planned := make(map[string]amount, len(m.Templates))
	for _, template := range m.Templates {
		size := amount{template.Size, template.Field}
		if template.Size == 0 && template.CloneOf.Namespace == m.Namespace {
			source, _ := in.Storage(m, template.CloneOf.Name)
			size.value = source.Size
		}
		planned[template.Claim] = largest(size, planned[template.Claim])
	}
	places := map[string]int{}
	for _, disk := range m.Disks {
		if disk.Dump {
			continue
		}
		storage, _ := in.Storage(m, disk.Claim)
		sized := sizedDisk{largest(planned[disk.Claim], amount{storage.Size, disk.Field}), disk.Claim}
		if place, seen := places[cmp.Or(disk.OtherEndOf, disk.Claim)]; seen {
			if sized.value > disks[place].value {
				disks[place] = sized
			}
			continue
		}
		places[disk.Claim], disks = len(disks), append(disks, sized)
		switch {
		case sized.value > 0:
		case !in.Knows(object.KindPVC):
			unknown = append(unknown, unevaluated(fmt.Sprintf("PVC %s is unknown", quote(disk.Claim))))
		default:
			// A claim may be created after the VM that names it, as in a restore, so this cannot be a fault.
			unknown = append(unknown, Finding{
				Severity: Advice, Field: disk.Field, Key: "no size " + disk.Claim, Value: disk.Claim, Basis: []object.Ref{claimRef(m, disk.Claim)},
				Problem: fmt.Sprintf("PVC %s does not exist yet, so its size cannot be checked", quote(disk.Claim)),
				Remedy:  "create it first, or state its size in a template",
			})
		}
	}
	return disks, unknown
}

// checkExpansion judges a PVC that is enlarged directly, as on Harvester's page of volumes.
func checkExpansion(in Input, pvc *object.PVC, s *sizeSettings) []Finding {
	size, limit := pvc.Storage().Size, s.MaxDiskSize.OrZero()
	// What a VM's template asks for was judged on the VM, and Harvester would try it for ever.
	if limit == 0 || size <= limit || size <= in.TemplateSize(pvc.Name) {
		return nil
	}
	holders := in.Holders(pvc.Name)
	at := slices.IndexFunc(holders, func(h state.Holder) bool { return !h.Planned })
	if at < 0 {
		if !in.Knows(object.KindVM) {
			return []Finding{unevaluated("it is unknown whether this PVC is a VM's disk")}
		}
		return nil
	}
	finding := diskTooLarge(sizedDisk{amount{size, pvcSizeField}, pvc.Name}, limit)
	finding.Key, finding.OnBehalfOf = "expansion", holders[at].Name
	finding.Basis = []object.Ref{{Kind: holders[at].Kind, Namespace: pvc.Namespace, Name: holders[at].Name}}
	return []Finding{finding}
}
