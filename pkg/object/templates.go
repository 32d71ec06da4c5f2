package object

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/kubejson"
)

// ClaimTemplate is a claim that Harvester or CDI will create for a VM.
type ClaimTemplate struct {
	Storage
	Field string
	// Requested is the size as it was written.
	Requested Quantity
	// CloneOf is the PVC that a DataVolume copies, if any.
	CloneOf Ref
	// NeedsScratch says that CDI downloads the data to a second claim before it converts it.
	NeedsScratch bool
	// DataVolume is nil for one of Harvester's templates.
	DataVolume      *DataVolumeTemplate
	migrationTarget string
}

func (vm *VM) claimTemplates() ([]ClaimTemplate, error) {
	templates, err := parseClaimTemplates(vm.Annotations[AnnotationClaimTemplates])
	for i, dataVolume := range vm.Spec.DataVolumeTemplates {
		spec := cmp.Or(dataVolume.Spec.PVC, dataVolume.Spec.Storage, &ClaimSpec{})
		template := ClaimTemplate{
			Storage:    spec.storage(dataVolume.Name),
			Field:      Indexed("spec.dataVolumeTemplates", i),
			Requested:  spec.Resources.Requests["storage"],
			DataVolume: &vm.Spec.DataVolumeTemplates[i],
		}
		source := &dataVolume.Spec.Source
		if source.PVC != nil {
			template.CloneOf = Ref{Kind: KindPVC, Namespace: cmp.Or(source.PVC.Namespace, vm.Namespace), Name: source.PVC.Name}
		}
		template.NeedsScratch = cmp.Or(source.HTTP, source.S3, source.GCS) != nil || source.Upload != nil ||
			source.Registry != nil && source.Registry.PullMethod != "node"
		templates = append(templates, template)
	}
	return templates, err
}

// parseClaimTemplates returns errors that complete a sentence about the annotation.
func parseClaimTemplates(annotation string) ([]ClaimTemplate, error) {
	if annotation == "" {
		return nil, nil
	}
	var entries []struct {
		PVC
		TargetVolume string `json:"targetVolume"`
	}
	// Harvester reads its annotation with encoding/json.
	if err := kubejson.UnmarshalAnyCase([]byte(annotation), &entries); err != nil {
		var mismatch *FieldError
		if errors.As(describe(err), &mismatch) && mismatch.Field != "" {
			return nil, fmt.Errorf("entry %.100q %s", mismatch.Field, mismatch.Problem)
		}
		return nil, errors.New("is not a JSON array of PersistentVolumeClaims")
	}
	templates := make([]ClaimTemplate, 0, len(entries))
	var err error
	for i, entry := range entries {
		if entry.Name == "" {
			err = fmt.Errorf("entry %d has no metadata.name", i)
			continue
		}
		storage := entry.Storage()
		// Only Kubernetes can say who provisions a claim; a template's author cannot.
		storage.Provisioner = ""
		templates = append(templates, ClaimTemplate{
			Storage:         storage,
			Field:           Indexed(AnnotationField(AnnotationClaimTemplates), i),
			Requested:       entry.Spec.Resources.Requests["storage"],
			migrationTarget: entry.TargetVolume,
		})
	}
	return templates, err
}
