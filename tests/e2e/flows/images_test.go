package flows_test

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

var imageFlows = []flow{
	{name: "an image is downloaded and deleted", replay: func(s *scene) {
		leap := image(s.namespace, "leap", "backingimage", sandbox.LonghornClass)
		s.create(tenant, leap)
		s.importAndDelete(leap)
	}},
	{
		name:  "an image already in violation is downloaded and deleted",
		given: func(s *scene) { s.create(tenant, image(s.namespace, "old", "backingimage", sandbox.LVMClass)) },
		replay: func(s *scene) {
			// The CEL policy answers first, where it is switched on.
			err := s.dryRun(s.t.Context(), image(s.namespace, "twin", "backingimage", sandbox.LVMClass))
			if deniedBy(err, "vmimage-provisioners") != nil {
				must.Succeed(s.t, deniedBy(err, "image-backend"))
			}
			s.importAndDelete(image(s.namespace, "old", "", ""))
		},
	},
	{
		name:  "Harvester fills in the class of an older image",
		given: func(s *scene) { s.create(tenant, image(s.namespace, "old", "backingimage", "")) },
		replay: func(s *scene) {
			s.patchImage(harvester, image(s.namespace, "old", "", ""),
				`{"metadata":{"annotations":{"harvesterhci.io/storageClassName":"harvester-longhorn"}},"spec":{"targetStorageClassName":"harvester-longhorn"}}`)
		},
	},
	{name: "the upgrade image, from Harvester 1.7", replay: func(s *scene) {
		iso := image(object.SystemNamespace, "upgrade-"+s.namespace, "cdi", sandbox.LonghornStaticClass)
		iso.SetAnnotations(map[string]string{object.AnnotationUpgradeImage: "True"})
		s.create(harvester, iso)
		s.importAndDelete(iso)
	}},
	{name: "the upgrade image and repository VM, up to Harvester 1.6", replay: func(s *scene) {
		name := "upgrade-" + s.namespace
		iso := image(object.SystemNamespace, name, "backingimage", "")
		iso.SetLabels(map[string]string{object.LabelUpgrade: name})
		s.create(harvester, iso)

		system := *s
		system.namespace = object.SystemNamespace
		disk := build.PVC(system.namespace, name+"-disk-0", "longhorn-"+name, "10Gi")
		repository := build.VM(system.namespace, name).Size(1, "1G").Running().Disk(disk.Name).Templates(disk).Label(object.LabelUpgrade, name)
		repository.Instance().TerminationGracePeriodSeconds = nil
		system.provision(harvester, repository, disk)
		system.boot(name)
		s.importAndDelete(iso)
	}},
}

// image is untyped because Harvester's Go module cannot be imported here.
func image(namespace, name, backend, class string) *unstructured.Unstructured {
	if class != "" {
		class = "targetStorageClassName: " + class
	}
	objects, err := sandbox.Decode(fmt.Sprintf(`
apiVersion: harvesterhci.io/v1beta1
kind: VirtualMachineImage
metadata: {namespace: %q, name: %q}
spec: {backend: %q, displayName: %[2]q, sourceType: download, url: "https://images.example.com/leap.qcow2", %[4]s}`, namespace, name, backend, class))
	if err != nil {
		panic(err)
	}
	return objects[0]
}

func (s *scene) patchImage(who actor, image *unstructured.Unstructured, patch string) {
	s.t.Helper()
	s.must(who, "patch", image, s.clients[who].Patch(s.context(), image, client.RawPatch(types.MergePatchType, []byte(patch))))
}

// importAndDelete consists of plain updates, since an image has no status subresource.
func (s *scene) importAndDelete(image *unstructured.Unstructured) {
	s.t.Helper()
	s.patchImage(harvester, image, `{"metadata":{"finalizers":["wrangler.cattle.io/vm-image-controller"]}}`)
	s.patchImage(harvester, image, `{"status":{"progress":40}}`)
	s.patchImage(harvester, image, fmt.Sprintf(`{"status":{"progress":100,"storageClassName":"longhorn-%s"}}`, image.GetName()))
	s.patchImage(tenant, image, `{"metadata":{"labels":{"harvesterhci.io/os-type":"openSUSE"}},"spec":{"description":"Leap"}}`)
	s.delete(tenant, image)
	s.patchImage(harvester, image, `{"metadata":{"finalizers":null}}`)
}
