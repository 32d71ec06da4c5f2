package engine_test

import (
	"testing"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

func TestSameTenantSharesImagesWithinAProject(t *testing.T) {
	inProject := func(name, id string) object.Object {
		return &object.Namespace{Meta: object.Meta{Name: name, Labels: map[string]string{config.ProjectLabel: id}}}
	}
	from := func(image string) object.Object {
		pvc := build.PVC(namespace, "root", "longhorn", "10Gi")
		pvc.Annotations = map[string]string{object.AnnotationImageID: image}
		return slim(newVM().Disk("root").Templates(pvc))
	}
	const tenants = "tenants: [{name: shop, projects: [p-1]}], mode: disabled}"
	sharing, apart := parse("{rules: {vm-storage-class: {mode: deny, sameTenant: true}}, "+tenants), parse("{rules: {vm-storage-class: {mode: deny}}, "+tenants)
	store := clusterOf(inProject(namespace, "p-1"), inProject("sibling", "p-1"), inProject("stranger", "p-2"))
	for _, c := range []struct {
		cfg   *config.Config
		image string
		want  bool
	}{{sharing, "sibling/leap", true}, {sharing, "stranger/leap", false}, {sharing, "gone/leap", false}, {apart, "sibling/leap", false}} {
		if verdict := judge(c.cfg, store, from(c.image), nil); verdict.Allowed() != c.want {
			t.Errorf("%s: allowed = %t; %s", c.image, verdict.Allowed(), verdict.Message())
		}
	}

	// Two namespaces of no tenant are strangers.
	if judge(sharing, clusterOf(inProject(namespace, "p-3"), inProject("sibling", "p-3")), from("sibling/leap"), nil).Allowed() {
		t.Error("namespaces of no tenant share an image")
	}
	partial := state.New()
	partial.Put(state.Summarize(inProject(namespace, "p-1")))
	if verdict := judge(sharing, partial, from("sibling/leap"), nil); !verdict.Allowed() || len(verdict.Unevaluated) == 0 {
		t.Errorf("with the other namespace unknown: %+v", verdict)
	}
}
