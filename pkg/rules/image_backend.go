package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

var imageBackend = &Rule{
	ID:      "image-backend",
	Summary: "An image's backend fits its storage class and source, and both are open to the tenant.",
	Default: Deny,
	Judges:  writes(object.KindImage.Type()),
	Reads:   []string{"spec.backend", "spec.sourceType", "spec.targetStorageClassName", object.AnnotationField(object.AnnotationImageClass)},
	checker: onObjects(checkImageBackend),
}

type imageBackendSettings struct {
	Backends       []string `json:"backends" doc:"Backends that images may use: backingimage, cdi. Any if empty."`
	StorageClasses []string `json:"storageClasses" doc:"Storage classes that images may use. Any if empty."`
}

func (s *imageBackendSettings) Validate() error {
	for i, backend := range s.Backends {
		if backend != object.BackendBackingImage && backend != object.BackendCDI {
			return fmt.Errorf("backends[%d]: unknown backend %s; use backingimage or cdi", i, quote(backend))
		}
	}
	return nil
}

func checkImageBackend(in Input, image *object.Image, s *imageBackendSettings) []Finding {
	var findings []Finding
	backend := image.Backend()
	if old := in.Previous.Image; old != nil && old.Backend() != backend {
		findings = append(findings, Finding{
			Field: "spec.backend", Key: "changed", Value: backend,
			Problem: fmt.Sprintf("cannot change from %s to %s, because the image's data stays where it is", quote(old.Backend()), quote(backend)),
			Remedy:  "create a new image instead",
		})
	}
	if len(s.Backends) > 0 && !slices.Contains(s.Backends, backend) {
		findings = append(findings, Finding{
			Field: "spec.backend", Key: "backend " + backend, Value: backend,
			Problem: quote(backend) + " is not allowed in this namespace", Remedy: "use one of " + quoteAll(s.Backends) + onTheImport(image),
		})
	}
	if source := image.Spec.SourceType; backend == object.BackendCDI && (source == "clone" || source == "restore") {
		findings = append(findings, Finding{
			Field: "spec.sourceType", Key: "source", Value: source,
			Problem: fmt.Sprintf(`backend "cdi" cannot make an image from source %s`, quote(source)),
			Remedy:  `use backend "backingimage", or download, upload or export the image`,
		})
	}
	return append(findings, checkImageClass(in, image, s)...)
}

func checkImageClass(in Input, image *object.Image, s *imageBackendSettings) []Finding {
	named, field := image.Class()
	name := cmp.Or(named, in.Cluster().DefaultClass)
	shown := "storage class " + quote(name)
	if named == "" {
		shown = "the default " + shown
	}
	var findings []Finding
	add := func(key, problem, remedy string, basis ...object.Ref) {
		findings = append(findings, Finding{Field: field, Key: key + " " + name, Value: name, Problem: problem, Remedy: remedy, Basis: basis})
	}
	if name != "" && len(s.StorageClasses) > 0 && !slices.Contains(s.StorageClasses, name) {
		add("not listed", shown+" is not allowed in this namespace", "use one of "+quoteAll(s.StorageClasses)+onTheImport(image))
	}
	cdi := image.Backend() == object.BackendCDI
	switch class := in.Cluster().Class(name); {
	case class == nil && !in.Knows(object.KindStorageClass):
		findings = append(findings, unevaluated("the cluster's storage classes are unknown"))
	case name == "" && (cdi || len(s.StorageClasses) > 0):
		add("no class", "is not set and the cluster has no default storage class", "name a storage class")
	case name == "":
	case class == nil:
		add("missing", shown+" does not exist", "choose an existing storage class", classRef(name))
	case cdi && in.Cluster().ProfileLacksModes(name):
		add("no modes", fmt.Sprintf("CDI knows no access mode and volume mode for %s, so the import would never start", shown),
			"choose another class, or ask an administrator to complete its StorageProfile", object.Ref{Kind: object.KindStorageProfile, Name: name})
	case !cdi && class.DataEngine != "v1":
		// A restore and vm-import leave the class to the cluster's default, and Harvester then keeps the data on
		// Longhorn v1. Their marks can be copied, so they open Longhorn to no tenant whose list leaves it out.
		fallsBack := len(s.StorageClasses) == 0 || listsLonghornV1(in, s.StorageClasses)
		if fallsBack && image.Restored() {
			break
		}
		kind := "provisioned by " + quote(class.Provisioner)
		if class.DataEngine != "" {
			kind = "on Longhorn data engine " + quote(class.DataEngine)
		}
		remedy := "choose a Longhorn v1 class"
		if len(s.Backends) == 0 || slices.Contains(s.Backends, object.BackendCDI) {
			remedy = `set spec.backend to "cdi", or ` + remedy
		}
		if fallsBack && image.Imported() {
			return append(findings, Finding{
				Severity: Advice, Field: field, Key: "falls back " + name, Value: name, Basis: []object.Ref{classRef(name)},
				Problem: fmt.Sprintf("%s is %s, so the imported disk goes to Longhorn v1 instead", shown, kind),
				Remedy:  "to choose where it goes, set spec.storageClass on the VirtualMachineImport",
			})
		}
		add("not longhorn", fmt.Sprintf(`%s is %s, and backend "backingimage" works only with Longhorn v1`, shown, kind), remedy, classRef(name))
	}
	return findings
}

// onTheImport ends a remedy for an image whose author is vm-import, and not the person who reads the denial.
func onTheImport(image *object.Image) string {
	if image.Imported() {
		return ", through spec.storageClass of the VirtualMachineImport"
	}
	return ""
}

func listsLonghornV1(in Input, names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		class := in.Cluster().Class(name)
		return class != nil && class.DataEngine == "v1"
	})
}
