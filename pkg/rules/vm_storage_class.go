package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/wildcard"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

var vmStorageClass = &Rule{
	ID:      "vm-storage-class",
	Summary: "A VM's disks are on the tenant's storage classes, and come from images that the tenant may use.",
	Default: Disabled,
	Judges:  machines,
	Reads:   []string{"spec", claimTemplatesField, "status.volumeRequests", "status.memoryDumpRequest"},
	checker: onMachines(counted(checkStorageClass)),
}

type storageClassSettings struct {
	StorageClasses []string `json:"storageClasses" doc:"Storage classes that disks may use. Any if empty."`
	Images         []string `json:"images" doc:"Images of other namespaces that may be used, as namespace/name; * matches any text. Those in harvester-public always may."`
	SameTenant     bool     `json:"sameTenant" doc:"Also allow the images of the tenant's other namespaces."`
}

func (s *storageClassSettings) Validate() error { return validateQualified("images", s.Images) }

func validateQualified(key string, patterns []string) error {
	for i, pattern := range patterns {
		if pattern != "*" && !strings.Contains(pattern, "/") {
			return fmt.Errorf("%s[%d]: %s has no namespace; write namespace/name", key, i, quote(pattern))
		}
	}
	return nil
}

func checkStorageClass(in Input, m *object.Machine, s *storageClassSettings) []Finding {
	var findings []Finding
	seen := map[string]bool{}
	for _, disk := range m.Disks {
		if !seen[disk.Claim] {
			seen[disk.Claim] = true
			findings = append(findings, checkDiskClass(in, m, s, disk)...)
		}
	}
	for _, template := range m.Templates {
		// A cdi image is a PVC of the same name, which a DataVolume can clone directly.
		source := object.Ref{Kind: object.KindImage, Namespace: template.CloneOf.Namespace, Name: template.CloneOf.Name}
		if _, _, isImage := in.Find(source); isImage {
			findings = append(findings, checkImageUse(in, m, s, template.Field, source.Namespace+"/"+source.Name)...)
		}
	}
	return findings
}

func checkDiskClass(in Input, m *object.Machine, s *storageClassSettings, disk object.Disk) []Finding {
	storage, described := in.Storage(m, disk.Claim)
	claim := "PVC " + quote(disk.Claim)
	if !described {
		return undescribedClaim(in, m, s, disk)
	}
	var findings []Finding
	class, shown := storage.Class, "storage class "+quote(storage.Class)
	if storage.DefaultClass {
		shown = "the default " + shown
	}
	images := []string{storage.Image}
	fellBack := false
	if image, generated := in.ImageOfClass(class); generated {
		// A restored or imported image may name the cluster's default class, whatever that is, and still be on Longhorn v1.
		named := in.Cluster().Class(image.Class)
		fellBack = named != nil && (named.DataEngine != "v1" || image.Restored && image.Class == in.Cluster().DefaultClass)
		// The class decides what the disk holds, whatever the annotation says.
		images = append(images, image.Namespace+"/"+image.Name)
		class, shown = image.Class, fmt.Sprintf("an image made from storage class %s", quote(image.Class))
	}
	for _, image := range slices.Compact(images) {
		if image != "" {
			findings = append(findings, checkImageUse(in, m, s, disk.Field, image)...)
		}
	}
	// An exception may lift the finding about the image, so the class is checked all the same.
	if len(s.StorageClasses) == 0 || slices.Contains(s.StorageClasses, class) || fellBack && listsLonghornV1(in, s.StorageClasses) {
		return findings
	}
	if storage.DefaultClass && !in.Knows(object.KindStorageClass) && class == "" || storage.Image != "" && !in.Knows(object.KindImage) && class == storage.Class {
		return append(findings, unevaluated(fmt.Sprintf("the class of %s depends on the cluster's storage classes and images, which are unknown", claim)))
	}
	if len(findings) > 0 && class != storage.Class {
		// Say nothing more about an image that the tenant may not use.
		shown = "the storage class of that image"
	}
	finding := Finding{
		Field: disk.Field, Key: "class " + class, Value: class,
		Problem: fmt.Sprintf("%s uses %s, which is not allowed in this namespace", claim, shown),
		Remedy:  "use one of " + quoteAll(s.StorageClasses),
	}
	if class != storage.Class {
		finding.Remedy = "use an image made from one of " + quoteAll(s.StorageClasses)
	}
	if namespace, name, ok := strings.Cut(storage.Image, "/"); ok {
		finding.Basis = []object.Ref{{Kind: object.KindImage, Namespace: namespace, Name: name}}
	}
	return append(findings, finding)
}

// A claim may be created after the VM that names it, as in a restore, so this cannot be a fault.
func undescribedClaim(in Input, m *object.Machine, s *storageClassSettings, disk object.Disk) []Finding {
	if !in.Knows(object.KindPVC) {
		return []Finding{unevaluated(fmt.Sprintf("PVC %s is unknown", quote(disk.Claim)))}
	}
	if len(s.StorageClasses) == 0 {
		return nil
	}
	return []Finding{{
		Severity: Advice, Field: disk.Field, Key: "missing", Value: disk.Claim, Basis: []object.Ref{claimRef(m, disk.Claim)},
		Problem: fmt.Sprintf("PVC %s does not exist yet, so its storage class cannot be checked", quote(disk.Claim)),
		Remedy:  "create it on one of " + quoteAll(s.StorageClasses),
	}}
}

func checkImageUse(in Input, m *object.Machine, s *storageClassSettings, field, image string) []Finding {
	namespace, _, qualified := strings.Cut(image, "/")
	if !qualified || namespace == m.Namespace || namespace == object.PublicNamespace || wildcard.MatchAny(s.Images, image) {
		return nil
	}
	// The request may have named only the image's class, so the image stays unnamed unless it is in a template.
	shown := "an image of another namespace"
	if slices.ContainsFunc(m.Templates, func(t object.ClaimTemplate) bool {
		return t.Image == image || t.CloneOf.Namespace+"/"+t.CloneOf.Name == image
	}) {
		shown = "image " + quote(image) + " of another namespace"
	}
	finding := Finding{
		Field: field, Key: "image " + image, Value: image,
		Problem: "the disk is made from " + shown,
		Remedy:  fmt.Sprintf("use an image of this namespace or of %s, or ask an administrator to allow it", quote(object.PublicNamespace)),
	}
	if s.SameTenant && in.Tenant != "" {
		return unlessSameTenant(in, finding)
	}
	return []Finding{finding}
}
