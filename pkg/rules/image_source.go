package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/location"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/wildcard"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

var imageSource = &Rule{
	ID:      "image-source",
	Summary: "Images, disks and kernels come only from the tenant's URLs, registries and approved images.",
	Default: Disabled,
	Judges: slices.Concat(machines, writes(object.KindImage.Type()), []Target{
		// CDI lets nobody change a DataVolume's source.
		{dataVolumes, []Operation{Create}},
	}),
	Reads:   []string{"spec", claimTemplatesField, "status.volumeRequests"},
	checker: anyOf(onMachines(counted(checkMachineSources)), onObjects(checkImageSource), onObjects(checkDataVolumeSource)),
}

type imageSourceSettings struct {
	URLs            []string `json:"urls" doc:"Places that data may be downloaded from, as scheme://host[:port][/path]. Any if empty."`
	Registries      []string `json:"registries" doc:"Registries that disks and kernels may be pulled from, as host[:port][/path]. Any if empty."`
	Images          []string `json:"images" doc:"Images that disks may be made from, as namespace/name; * matches any text. Any if empty."`
	RequireChecksum bool     `json:"requireChecksum" doc:"Refuse an image that is downloaded without spec.checksum."`
}

func (s *imageSourceSettings) Validate() error {
	return cmp.Or(s.urls().validate(), s.registries().validate(), validateQualified("images", s.Images))
}

// sourceList is one of the two lists of places.
type sourceList struct {
	key               string
	entries           []string
	parseEntry, parse func(string) (location.Location, error)
}

func (s *imageSourceSettings) urls() sourceList {
	return sourceList{"urls", s.URLs, location.URLPrefix, location.URL}
}

func (s *imageSourceSettings) registries() sourceList {
	return sourceList{"registries", s.Registries, location.RegistryPrefix, location.Image}
}

func (l sourceList) validate() error {
	for i, entry := range l.entries {
		// The entry is not repeated, since a password is one of the things that can be wrong with it.
		if _, err := l.parseEntry(entry); err != nil {
			return fmt.Errorf("%s[%d]: %w", l.key, i, err)
		}
	}
	return nil
}

// check shows a source only in its parsed form, which has no password and no signature.
func (l sourceList) check(field, text string) []Finding {
	if len(l.entries) == 0 {
		return nil
	}
	source, err := l.parse(text)
	if err != nil {
		return l.refuse(field, text, "", err.Error())
	}
	for _, entry := range l.entries {
		if allowed, err := l.parseEntry(entry); err == nil && allowed.Contains(source) {
			return nil
		}
	}
	return l.refuse(field, source.String(), source.String(), quote(source.String())+" is not an allowed source in this namespace")
}

func (l sourceList) refuse(field, key, value, problem string) []Finding {
	return []Finding{{Field: field, Key: l.key + " " + key, Value: value, Problem: problem, Remedy: "use a source under one of " + quoteAll(l.entries)}}
}

func checkImageSource(_ Input, image *object.Image, s *imageSourceSettings) []Finding {
	if image.Spec.SourceType != "download" {
		return nil
	}
	findings := s.urls().check("spec.url", image.Spec.URL)
	unverified := Finding{Field: "spec.checksum", Key: "checksum", Value: image.Namespace + "/" + image.Name}
	switch {
	case !s.RequireChecksum:
		return findings
	case strings.TrimSpace(image.Spec.Checksum) == "":
		unverified.Problem, unverified.Remedy, unverified.Excess = "is required for a download in this namespace", "give the file's SHA-512 checksum", 1
	case image.Backend() == object.BackendCDI:
		unverified.Severity = Advice
		unverified.Problem, unverified.Remedy = `Harvester does not verify it with backend "cdi"`, `use backend "backingimage" where the storage class allows`
	default:
		return findings
	}
	return append(findings, unverified)
}

func checkDataVolumeSource(in Input, volume *object.DataVolume, s *imageSourceSettings) []Finding {
	// An audit would repeat the findings of the VM or the image. A request is judged, because an owner can be forged.
	if stored := volume.ResourceVersion != ""; stored && cmp.Or(volume.OwnerOfKind(object.KindVM), volume.OwnerOfKind(object.KindImage)) != "" {
		return nil
	}
	return s.checkDataVolume(in, volume.Namespace, "spec", &volume.Spec)
}

func (s *imageSourceSettings) checkDataVolume(in Input, namespace, field string, spec *object.DataVolumeSpec) (findings []Finding) {
	source := &spec.Source
	for _, download := range []struct {
		name string
		from *object.SourceURL
	}{{"http", source.HTTP}, {"s3", source.S3}, {"gcs", source.GCS}, {"imageio", source.ImageIO}} {
		if download.from != nil {
			findings = append(findings, s.urls().check(field+".source."+download.name+".url", download.from.URL)...)
		}
	}
	if vddk := source.VDDK; vddk != nil {
		findings = append(findings, s.urls().check(field+".source.vddk.url", vddk.URL)...)
		if vddk.InitImageURL != "" {
			findings = append(findings, s.registries().check(field+".source.vddk.initImageURL", vddk.InitImageURL)...)
		}
	}
	if registry := source.Registry; registry != nil && len(s.Registries) > 0 {
		if reference, pulled := strings.CutPrefix(registry.URL, "docker://"); pulled {
			findings = append(findings, s.registries().check(field+".source.registry.url", reference)...)
		} else {
			findings = append(findings, s.registries().refuse(field+".source.registry", registry.URL+registry.ImageStream, "",
				"names no registry in a docker:// URL, so its source cannot be checked")...)
		}
	}
	return append(findings, s.checkCopies(in, namespace, field, spec)...)
}

// checkCopies treats as an image whatever a DataVolume copies, but for the namespace's own disks and their snapshots.
func (s *imageSourceSettings) checkCopies(in Input, namespace, field string, spec *object.DataVolumeSpec) (findings []Finding) {
	if len(s.Images) == 0 {
		return nil
	}
	qualified := func(source *object.SourceName) string { return cmp.Or(source.Namespace, namespace) + "/" + source.Name }
	foreign := func(source *object.SourceName) bool { return cmp.Or(source.Namespace, namespace) != namespace }
	if source := spec.SourceRef; source != nil {
		findings = append(findings, s.checkApproved(field+".sourceRef", qualified(source), true)...)
	}
	if source := spec.Source.Snapshot; source != nil && foreign(source) {
		findings = append(findings, s.checkApproved(field+".source.snapshot", qualified(source), true)...)
	}
	if source := spec.Source.PVC; source != nil {
		// A cdi image is a PVC of the same name.
		if _, _, isImage := in.Find(object.Ref{Kind: object.KindImage, Namespace: namespace, Name: source.Name}); isImage || foreign(source) {
			findings = append(findings, s.checkApproved(field+".source.pvc", qualified(source), true)...)
		} else if !in.Knows(object.KindImage) {
			findings = append(findings, unevaluated(fmt.Sprintf("it is unknown whether PVC %s is an image", quote(source.Name))))
		}
	}
	return findings
}

func (s *imageSourceSettings) checkApproved(field, image string, mayName bool) []Finding {
	if wildcard.MatchAny(s.Images, image) {
		return nil
	}
	shown := "an image of another namespace"
	if mayName {
		shown = "image " + quote(image)
	}
	return []Finding{{
		Field: field, Key: "image " + image, Value: image,
		Problem: "the disk is made from " + shown + ", which is not approved for this namespace", Remedy: "use one of " + quoteAll(s.Images),
	}}
}

func checkMachineSources(in Input, m *object.Machine, s *imageSourceSettings) (findings []Finding) {
	for i := range m.Spec.Volumes {
		if disk := m.Spec.Volumes[i].ContainerDisk; disk != nil {
			findings = append(findings, s.registries().check(object.Indexed(m.SpecField+".volumes", i)+".containerDisk.image", disk.Image)...)
		}
	}
	if kernel := m.Spec.Domain.Firmware.KernelBoot.Container; kernel != nil {
		findings = append(findings, s.registries().check(m.SpecField+".domain.firmware.kernelBoot.container.image", kernel.Image)...)
	}
	for _, template := range m.Templates {
		if template.DataVolume != nil {
			findings = append(findings, s.checkDataVolume(in, m.Namespace, template.Field+".spec", &template.DataVolume.Spec)...)
		}
	}
	if len(s.Images) == 0 {
		return findings
	}
	// The two ends of a storage migration are one disk, so that it can be begun and cancelled.
	reported := map[string]bool{}
	for _, disk := range m.Disks {
		if claim := cmp.Or(disk.OtherEndOf, disk.Claim); !reported[claim] && !disk.Dump {
			found := s.checkDiskImage(in, m, disk)
			findings, reported[claim] = append(findings, found...), len(found) > 0
		}
	}
	return findings
}

func (s *imageSourceSettings) checkDiskImage(in Input, m *object.Machine, disk object.Disk) []Finding {
	storage, described := in.Storage(m, disk.Claim)
	switch {
	case !described && !in.Knows(object.KindPVC):
		return []Finding{unevaluated(fmt.Sprintf("PVC %s is unknown", quote(disk.Claim)))}
	case !described:
		// A claim may be created after the VM that names it, as in a restore, so this cannot be a fault.
		return []Finding{{
			Severity: Advice, Field: disk.Field, Key: "missing", Value: disk.Claim, Basis: []object.Ref{claimRef(m, disk.Claim)},
			Problem: fmt.Sprintf("PVC %s does not exist yet, so its image cannot be checked", quote(disk.Claim)), Remedy: "create it first",
		}}
	}
	// The class decides what the disk holds, whatever the annotation says.
	if image, generated := in.ImageOfClass(storage.Class); generated {
		name := image.Namespace + "/" + image.Name
		return s.checkApproved(disk.Field, name, name == storage.Image || image.Namespace == m.Namespace || image.Namespace == object.PublicNamespace)
	}
	// vm-import boots a VM from the PVC of a cdi image itself.
	if _, _, isImage := in.Find(object.Ref{Kind: object.KindImage, Namespace: m.Namespace, Name: disk.Claim}); isImage && storage.Image == "" {
		return s.checkApproved(disk.Field, m.Namespace+"/"+disk.Claim, true)
	}
	var findings []Finding
	if storage.Image != "" {
		findings = s.checkApproved(disk.Field, storage.Image, true)
	}
	if len(findings) == 0 && !in.Knows(object.KindImage) {
		return []Finding{unevaluated(fmt.Sprintf("the image of PVC %s depends on the cluster's images, which are unknown", quote(disk.Claim)))}
	}
	return findings
}
