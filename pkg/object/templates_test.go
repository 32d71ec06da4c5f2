package object_test

import (
	"encoding/json"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

func withTemplates(annotation string) *object.Machine {
	return object.NewMachine(&object.VM{Meta: object.Meta{Annotations: map[string]string{object.AnnotationClaimTemplates: annotation}}})
}

var annotations = map[string]string{
	``:     ``,
	`null`: ``,
	`[{"metadata":{"name":"a"},"spec":{"storageClassName":"c","resources":{"requests":{"storage":"1Ki"}}}}]`: `a c 1024; `,
	`[{"Metadata":{"NAME":"a"},"spec":{"resources":{"requests":{"storage":5}}}}]`:                            `a  5; `,
	// Harvester knows no such key, so it must not hide the size.
	`[{"metadata":{"name":"a"},"spec":{"resources":{"requests":{"storage":5}},"re_sources":{"requests":{"storage":1}}}}]`: `a  5; `,
	`[{}, {"metadata":{"name":"b"}}]`: `b  0; entry 0 has no metadata.name`,
	`[{"metadata":{"name":7}}]`:       `entry "[0].metadata.name" must be a string (quote it)`,
	`{"metadata":{"name":"a"}}`:       `is not a JSON array of PersistentVolumeClaims`,
	`[{"metadata":`:                   `is not a JSON array of PersistentVolumeClaims`,
}

func TestClaimTemplates(t *testing.T) {
	for annotation, want := range annotations {
		m, got := withTemplates(annotation), ""
		for _, template := range m.Templates {
			got += fmt.Sprintf("%s %s %d; ", template.Claim, template.Class, template.Size)
		}
		if m.TemplatesError != nil {
			got += m.TemplatesError.Error()
		}
		if got != want {
			t.Errorf("%s\n got: %s\nwant: %s", annotation, got, want)
		}
	}
}

// FuzzClaimTemplates checks that whatever both we and Harvester accept names the same claims for both.
func FuzzClaimTemplates(f *testing.F) {
	for annotation := range annotations {
		f.Add(annotation)
	}
	f.Fuzz(func(t *testing.T, annotation string) {
		m := withTemplates(annotation)
		for _, template := range m.Templates {
			if _, err := template.Requested.Value(); err != nil {
				return
			}
		}
		var theirs []corev1.PersistentVolumeClaim
		if m.TemplatesError != nil || json.Unmarshal([]byte(annotation), &theirs) != nil {
			return
		}
		if len(theirs) != len(m.Templates) {
			t.Fatalf("we read %d claims, Harvester %d", len(m.Templates), len(theirs))
		}
		for i, ours := range m.Templates {
			size := theirs[i].Spec.Resources.Requests.Storage()
			if ours.Claim != theirs[i].Name || size.CmpInt64(ours.Size) > 0 && ours.Size < object.MaxAmount {
				t.Errorf("we read %s of %d, Harvester %s of %s", ours.Claim, ours.Size, theirs[i].Name, size)
			}
		}
	})
}
