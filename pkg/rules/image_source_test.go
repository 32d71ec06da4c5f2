package rules_test

import (
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

func (Cases) ImageSource() []Case {
	const (
		registries = "registries: [registry.example.test/os, docker.io/library]"
		urls       = `urls: ["https://images.example.test/os"]`
		images     = `images: ["harvester-public/public-*"]`
		checksum   = "requireChecksum: true"
		good, bad  = "https://images.example.test/os/leap.qcow2", "https://images.example.test.other.test/os/leap.qcow2"
	)
	pulling := func(image string) build.VMBuilder {
		return with(vm("b"), "volumes: [{name: os, containerDisk: {image: '"+image+"'}}]")
	}
	kernel := func(image string) build.VMBuilder {
		return with(vm("b"), "domain: {firmware: {kernelBoot: {container: {image: '"+image+"', kernelPath: /vmlinuz}}}}")
	}
	download := func(url string) client.Object {
		return set(set(image(object.BackendBackingImage, longhorn), "download", "spec", "sourceType"), url, "spec", "url")
	}
	summed := func(image client.Object) client.Object { return set(image, "cf83e135", "spec", "checksum") }
	volume := func(source string) client.Object {
		return manifest("{apiVersion: cdi.kubevirt.io/v1beta1, kind: DataVolume, metadata: {namespace: %s, name: os}, spec: {storage: {}, %s}}", own, source)
	}
	template := func(source string) build.VMBuilder {
		b := dataVolume(vm("b"), pvc("os", longhorn))
		b.Spec.DataVolumeTemplates[0].Spec.Source = nil
		if err := yaml.UnmarshalStrict([]byte(source), &b.Spec.DataVolumeTemplates[0].Spec); err != nil {
			panic(err)
		}
		return b
	}
	http := func(url string) string { return "source: {http: {url: '" + url + "'}}" }
	madeFrom := func(name, image, class string) *corev1.PersistentVolumeClaim {
		claim := pvc(name, class)
		claim.Annotations = map[string]string{object.AnnotationImageID: image}
		return claim
	}
	approved, other := madeFrom("os", "harvester-public/public-image", "longhorn-public-image"), madeFrom("os", "harvester-public/static-image", "longhorn-static-image")
	restored := madeFrom("restored", "harvester-public/static-image", "longhorn-static-image")
	refused, unapproved := deny("is not an allowed source in this namespace"), deny(`image "harvester-public/static-image", which is not approved`)
	return []Case{
		{Name: "another registry", Settings: registries, Value: "other.test/os/leap", New: pulling("other.test/os/leap:16"),
			Want: deny(`[image-source] spec.template.spec.volumes[0].containerDisk.image: "other.test/os/leap" is not an allowed source`)},
		{Name: "off by default", DefaultMode: true, Settings: registries, New: pulling("other.test/os/leap"), Want: allow},
		{Name: "a listed registry", Settings: registries, New: pulling("registry.example.test/os/leap:16"), Want: allow},
		{Name: "no list of registries", Settings: urls, New: pulling("other.test/os/leap"), Want: allow},
		{Name: "a host with the same prefix", Settings: "registries: [registry.example.test]", New: pulling("registry.example.test.other.test/os"), Want: refused},
		{Name: "a path with the same prefix", Settings: registries, New: pulling("registry.example.test/os-nightly/leap"), Want: refused},
		{Name: "a short name of Docker Hub's library", Settings: registries, New: pulling("cirros"), Want: allow},
		{Name: "a short name of a user's", Settings: registries, New: pulling("someone/cirros"), Want: deny(`"docker.io/someone/cirros" is not`)},
		{Name: "no reference", Settings: registries, New: pulling("registry.example.test/os/a b"), Want: deny("is not a container image reference")},
		{Name: "a bare VMI", Settings: registries, New: pulling("other.test/os").VMI(), Want: refused},
		{Name: "a kernel", Settings: registries, Old: vm("b"), New: kernel("other.test/kernel"), Want: deny("kernelBoot.container.image: ")},
		{Name: "a listed kernel", Settings: registries, New: kernel("registry.example.test/os/kernel"), Want: allow},
		{Name: "an old violator takes another tag", Settings: registries, Old: pulling("other.test/os:1"), New: pulling("other.test/os:2"), Want: allow},
		{Name: "an old violator takes another image", Settings: registries, Old: pulling("other.test/os"), New: pulling("other.test/more"), Want: refused},

		{Name: "an image from elsewhere", Settings: urls, Value: bad, New: download(bad), Want: deny(`spec.url: "` + bad + `" is not`)},
		{Name: "an image from a listed URL", Settings: urls, New: download(good), Want: allow},
		{Name: "the listed host as a user", Settings: urls, New: download("https://images.example.test:" + password + "@other.test/os/a?sig=" + password), Want: deny(`"https://other.test/os/a" is not`)},
		{Name: "a path that climbs out", Settings: urls, New: download("https://images.example.test/os/%2e%2e/private/a"), Want: refused},
		{Name: "no URL", Settings: urls, New: download("images.example.test/os/a"), Want: deny("is not a URL with a scheme and a host")},
		{Name: "an image's URL is changed", Settings: urls, Old: download(good), New: download(bad), Want: refused},
		{Name: "an upload", Settings: urls + ", " + checksum, New: image(object.BackendBackingImage, longhorn), Want: allow},
		{Name: "no checksum", Settings: checksum, New: download(good), Want: deny("spec.checksum: is required")},
		{Name: "a checksum", Settings: checksum, New: summed(download(good)), Want: allow},
		{Name: "the checksum is dropped", Settings: checksum, Old: summed(download(good)), New: download(good), Want: deny("is required")},
		{Name: "a checksum that nothing verifies", Settings: checksum, New: set(summed(download(good)), object.BackendCDI, "spec", "backend"), Want: warn(`does not verify it with backend "cdi"`)},

		{Name: "a DataVolume from elsewhere", Settings: urls, New: volume(http(bad)), Want: deny("spec.source.http.url: ")},
		{Name: "a DataVolume from a listed URL", Settings: urls, New: volume(http(good)), Want: allow},
		{Name: "a blank DataVolume", Settings: urls + ", " + registries + ", " + images, New: volume("source: {blank: {}}"), Want: allow},
		{Name: "S3", Settings: urls, New: volume("source: {s3: {url: 'https://s3.other.test/b/a'}}"), Want: deny("source.s3.url: ")},
		{Name: "GCS", Settings: urls, New: volume("source: {gcs: {url: 'gs://bucket/a'}}"), Want: deny("source.gcs.url: ")},
		{Name: "a listed bucket", Settings: "urls: ['gs://bucket']", New: volume("source: {gcs: {url: 'gs://bucket/a'}}"), Want: allow},
		{Name: "oVirt", Settings: urls, New: volume("source: {imageio: {url: 'https://ovirt.other.test', diskId: a}}"), Want: deny("source.imageio.url: ")},
		{Name: "VMware", Settings: urls + ", " + registries, New: volume("source: {vddk: {url: 'https://vc.other.test', initImageURL: other.test/vddk}}"), Want: deny("vddk.url: ", "vddk.initImageURL: ")},
		{Name: "a DataVolume from another registry", Settings: registries, New: volume("source: {registry: {url: 'docker://other.test/os'}}"), Want: deny("source.registry.url: ")},
		{Name: "a DataVolume from a listed registry", Settings: registries, New: volume("source: {registry: {url: 'docker://registry.example.test/os/leap'}}"), Want: allow},
		{Name: "an image stream", Settings: registries, New: volume("source: {registry: {imageStream: leap}}"), Want: deny("names no registry in a docker:// URL")},
		{Name: "a DataVolume that claims a VM as its owner", Settings: urls, Given: objects{vm("b")}, New: owned(volume(http(bad)), vm("b")), NotAudited: true, Want: refused},
		{Name: "KubeVirt makes an older template's DataVolume", Settings: urls, User: KubeVirtController, ServerOnly: true, New: volume(http(bad)), Want: allow},
		{Name: "Harvester makes an older image's DataVolume", Settings: urls, User: Harvester, ServerOnly: true, New: volume(http(bad)), Want: allow},
		{Name: "a template from elsewhere", Settings: urls, New: template(http(bad)), Want: deny("spec.dataVolumeTemplates[0].spec.source.http.url: ")},
		{Name: "a template from a listed URL", Settings: urls, New: template(http(good)), Want: allow},

		{Name: "an approved image", Settings: images, New: fresh(vm("b"), approved), Want: allow},
		{Name: "an image that is not approved", Settings: images, Value: "harvester-public/static-image", New: fresh(vm("b"), other), Want: unapproved},
		{Name: "its class under an approved name", Settings: images, New: fresh(vm("b"), madeFrom("os", "harvester-public/public-image", "longhorn-static-image")), Want: unapproved},
		{Name: "the class of a stranger's image", Settings: images, New: fresh(vm("b"), pvc("os", "longhorn-private-image")), Want: deny("an image of another namespace, which is not approved")},
		{Name: "a cdi image that is not approved", Settings: images, New: fresh(vm("b"), madeFrom("os", own+"/leap", longhornV2)), Want: deny(`/leap", which is not approved`)},
		{Name: "the PVC of a cdi image", Settings: images, Given: objects{image(object.BackendCDI, longhornV2), pvc("leap", longhornV2)}, New: vm("b").Disk("leap"), Want: deny(`/leap", which is not approved`)},
		{Name: "an empty disk", Settings: images, New: fresh(vm("b"), pvc("os", longhorn)), Want: allow},
		{Name: "a hotplug of such a disk", Settings: images, Given: objects{other}, Old: up(vm("b")), New: up(vm("b")).RequestHotplug("os"), Status: true, User: KubeVirtAPIServer, Want: unapproved},
		{Name: "a restore replaces such a disk", Settings: images, Given: objects{other, restored}, Old: vm("b").Disk("os"), New: vm("b").Disk("restored"), Want: allow},
		{Name: "a PVC that is yet to come", Settings: images, New: vm("b").Disk("os"), Want: warn("so its image cannot be checked")},
		{Name: "a clone from another namespace", Settings: images, New: template("source: {pvc: {namespace: harvester-public, name: static-image}}"), Want: unapproved},
		{Name: "a clone of an approved image", Settings: images, New: template("source: {pvc: {namespace: harvester-public, name: public-image}}"), Want: allow},
		{Name: "a clone of its own disk", Settings: images, New: volume("source: {pvc: {namespace: " + own + ", name: data}}"), Want: allow},
		{Name: "a snapshot from another namespace", Settings: images, New: volume("source: {snapshot: {namespace: harvester-public, name: static-image}}"), Want: unapproved},
		{Name: "a DataSource", Settings: images, New: volume("sourceRef: {kind: DataSource, namespace: harvester-public, name: static-image}"), Want: unapproved},
	}
}
