package cli

import (
	"path/filepath"
	"strings"
	"testing"
)

func writerOfRoot(name string) string {
	return "apiVersion: kubevirt.io/v1\nkind: VirtualMachine\nmetadata: {name: " + name + `}
spec: {runStrategy: Always, template: {spec: {domain: {memory: {guest: 1Gi}}, volumes: [{name: root, persistentVolumeClaim: {claimName: root}}]}}}
`
}

func flux(path, namespace string) string {
	return "---\n{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: a}, spec: {path: " + path + ", targetNamespace: " + namespace + "}}\n"
}

func TestFoldersAreJudgedWhereTheyAreDeployed(t *testing.T) {
	t.Parallel()
	for name, deploy := range map[string]func(second string) map[string]string{
		"Fleet": func(second string) map[string]string {
			patches := "\ndiff: {comparePatches: [{kind: VirtualMachine, name: a}]}"
			return map[string]string{"a/fleet.yaml": "namespace: team-a" + patches, "b/fleet.yaml": "defaultNamespace: " + second}
		},
		"Flux": func(second string) map[string]string {
			return map[string]string{"clusters/one/apps.yaml": flux("./a", "team-a") + flux("./b", second)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			check := func(second string) result {
				files := deploy(second)
				files["a/vm.yaml"], files["b/below/vm.yaml"] = writerOfRoot("a"), writerOfRoot("b")
				return guardrails(t, "check", folder(t, files))
			}
			check("team-b").expect(t, 0, "team-a/a", "team-b/b").lacks(t, "not-evaluated")
			check("team-a").expect(t, 1, `PVC "root" is already attached for writing to VM "a"`)
		})
	}
	namesake := folder(t, map[string]string{"fleet.yaml": "---\n# The whole fleet.\n---\n" + writerOfRoot("a") + "---\n" + writerOfRoot("b")})
	guardrails(t, "check", namesake).expect(t, 1, "2 objects checked: 1 denied")
}

func TestNoTargetIsLostInSilence(t *testing.T) {
	t.Parallel()
	const again = `VirtualMachine a was judged in namespace "dev", and not again in "prod"`
	plain, inProd := writerOfRoot("a"), edit(t, writerOfRoot("a"), "{name: a}", "{name: a, namespace: prod}")
	overlay := func(apps string) map[string]string {
		return map[string]string{"apps.yaml": apps, "o/kustomization.yaml": "resources: [../b]", "b/kustomization.yaml": "resources: [vm.yaml]", "b/vm.yaml": plain}
	}
	for _, c := range []struct {
		files map[string]string
		want  string
	}{
		{overlay(flux("./o", "dev") + flux("./o", "prod")), again},
		{overlay(flux("./o", "dev") + flux("./b", "prod")), "VirtualMachine prod/a (kustomization"},
		{map[string]string{"apps.yaml": flux("./a", "prod") + flux("./a/b", "dev"), "a/b/vm.yaml": plain}, again},
		{map[string]string{"apps.yaml": flux("'./${ENV}'", "prod"), "a/vm.yaml": plain}, `unknown which VMs go to namespace "prod"`},
		{map[string]string{"apps.yaml": flux("./a", "dev") + flux("./a", "''"), "a/vm.yaml": inProd}, again},
		{map[string]string{"apps.yaml": flux("./a", "dev") + flux("./a/b", "''"), "a/b/vm.yaml": inProd}, "VirtualMachine prod/a"},
		{map[string]string{"apps.yaml": flux("./a", "dev, sourceRef: {name: other}"), "a/vm.yaml": inProd}, `in namespace "prod", and not again in "dev"`},
		{map[string]string{".git/HEAD": "", "c/a/apps.yaml": flux("./a", "prod"), "a/vm.yaml": plain}, "VirtualMachine prod/a"},
		{map[string]string{"apps.yaml": flux("./a", "'${NS}'"), "a/vm.yaml": plain}, "not substituted: ${NS}"},
		{map[string]string{"fleet.yaml": "defaultNamespace: dev\ntargetCustomizations: [{namespace: prod}]", "vm.yaml": plain}, again},
		{map[string]string{"fleet.yaml": "targetCustomizations: [{helm: {chart: linux_vm}}]"}, "it installs a chart that may make VMs"},
		{map[string]string{"fleet.yaml": "namespace: prod\n  a: b", "vm.yaml": plain}, "its namespace and chart are unknown"},
		{map[string]string{"fleet.yaml": "helm: {valuesFiles: a}", "vm.yaml": plain}, "unknown: helm.valuesFiles cannot be a string"},
		{map[string]string{"fleet.yaml": "- a list", "vm.yaml": plain}, "passed over as no manifest"},
		{map[string]string{"fleet.yaml": "namespace: prod\nnote: |\n  {\n  \"kind\": 1}", "vm.yaml": plain}, "VirtualMachine prod/a"},
		{map[string]string{"fleet.yaml": "vms:\n- " + strings.ReplaceAll(plain, "\n", "\n  ")}, "it holds a VM, and is no manifest"},
		{map[string]string{"fleet.yaml": "targetCustomizations: [{yaml: {overlays: [a]}}]", "vm.yaml": plain}, "yaml.overlays are not applied"},
		{map[string]string{"fleet.yaml": "targetCustomizations: [{clusterName: a, namespace: dev}]", "vm.yaml": inProd}, again},
	} {
		guardrails(t, "check", folder(t, c.files)).expect(t, 0, c.want)
	}
}

func TestNoTargetIsInvented(t *testing.T) {
	t.Parallel()
	vm := writerOfRoot("a")
	for _, files := range []map[string]string{
		{"fleet.yaml": "targetCustomizations: [{clusterSelector: {}, namespace: dev}]", "vm.yaml": vm},
		{"apps.yaml": flux("./a", "dev") + flux("./a", "''"), "a/vm.yaml": vm},
		{"apps.yaml": flux("'./b/${APP}'", "prod"), "a/vm.yaml": vm, "b/c/quota.yaml": quota("cpu: 1")},
		{"apps.yaml": flux("./a", "prod") + flux("./a/b", "dev"), "a/kustomization.yaml": "resources: [ns.yaml]",
			"a/ns.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: dev}}", "a/b/vm.yaml": vm},
	} {
		guardrails(t, "check", folder(t, files), "-n", "dev", "--complete", "--fail-on", "not-evaluated").expect(t, 0, "VirtualMachine dev/a")
	}
}

const quotaForNoVM = "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {limits.memory: 1Mi}}}"

func TestAQuotaCountsInEachOfItsTargets(t *testing.T) {
	t.Parallel()
	check := func(namespace string) result {
		return guardrails(t, "check", "--complete", folder(t, map[string]string{
			"apps.yaml": flux("./q", "dev") + flux("./q", "prod") + flux("./a", namespace), "q/quota.yaml": quotaForNoVM, "a/vm.yaml": writerOfRoot("a"),
			"q/class.yaml": "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: example.com/csi}",
		}))
	}
	check("dev").expect(t, 1, "dev/a: [vm-quota]")
	check("prod").expect(t, 1, "prod/a: [vm-quota]")
	// The class belongs to no namespace, so it counts once.
	check("test").expect(t, 0, "1 object checked: 0 denied, 0 warned; no rule applies to 6 more")
}

func TestThePreviousVersionMayLieInTheCheckout(t *testing.T) {
	t.Parallel()
	files := map[string]string{".git/HEAD": ""}
	for _, top := range []string{"", ".old/"} {
		files[top+"c/apps.yaml"], files[top+"a/vm.yaml"], files[top+"a/quota.yaml"] = flux("./a", "prod"), writerOfRoot("a"), quotaForNoVM
	}
	top := folder(t, files)
	guardrails(t, "check", top, "--complete").expect(t, 1, "prod/a: [vm-quota]")
	guardrails(t, "check", top, "--complete", "--old", filepath.Join(top, ".old")).expect(t, 0, "0 denied")
}

func TestReleasesOfChartsAreNotSilent(t *testing.T) {
	t.Parallel()
	for name, release := range map[string]string{
		"release.yaml": "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: a}, spec: {chart: {spec: {chart: CHART}}}}",
		"argo.yaml":    "{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: a}, spec: {source: {chart: CHART}}}",
		"fleet.yaml":   "helm: {chart: CHART}",
	} {
		check := func(chart string) result {
			dir := folder(t, map[string]string{name: edit(t, release, "CHART", chart), "quota.yaml": quota("cpu: 1")})
			return guardrails(t, "check", dir, "--complete", "--fail-on", "not-evaluated")
		}
		for _, chart := range []string{"kubevirt-vm", "vm.tgz", "a, values: {linuxVMs: 1}", "a, values: {VMName: a}", "vm, after: harvester-guardrails"} {
			check(chart).expect(t, 1, name, "it installs a chart that may make VMs")
		}
		for _, chart := range []string{"nginx", "harvester-csi-driver", "a, values: {JVM: 1}", "harvester-guardrails, values: {vm-quota: a}"} {
			check(chart).expect(t, 0, "not rendered, as a release of a chart that names no VM", name)
		}
	}
}

func TestOurOwnReleasePassesAStrictGate(t *testing.T) {
	t.Parallel()
	guardrails(t, "check", "../../../examples/managedchart.yaml", "--complete", "--fail-on", "not-evaluated").expect(t, 0, "a chart that names no VM")
}

func TestFilesThatOnlyLookBroken(t *testing.T) {
	t.Parallel()
	const (
		cluster = "apiVersion: cluster.x-k8s.io/v1beta1\nkind: Cluster\nmetadata:\n  name: a\n  labels:\n    a: b\n    LINE\n    c: d\n"
		config  = "apiVersion: v1\nbaseDomain: example.com\nmetadata: {name: a}\n"
		driver  = "apiVersion: rke-machine-config.cattle.io/v1\nkind: HarvesterConfig\nmetadata: {name: a}\n"
	)
	check := func(content string) result {
		return guardrails(t, "check", folder(t, map[string]string{"file.yaml": content, "quota.yaml": quota("cpu: 1")}))
	}
	for _, variable := range []string{"${LABEL}", "${LABEL:-\n    e: ${INNER}\n    }"} {
		content := strings.Replace(cluster, "LINE", variable, 1)
		check(content).expect(t, 0, "is not substituted").lacks(t, "error")
		guardrails(t, "check", filepath.Join(folder(t, map[string]string{"a.yaml": content}), "a.yaml")).expect(t, 0, "is not substituted")
	}
	check(edit(t, cluster, "LINE", "label")).expect(t, 2, "file.yaml:")
	check(config).expect(t, 0, "passed over as no manifest")
	check(config+"spec: {hard: {cpu: 1}}").expect(t, 2, "kind is missing")
	check(driver+"cpuCount: '8'").expect(t, 0, "a-xxxxx")
	check(driver+"spec: {cpuCount: '8'}").expect(t, 2, "its fields belong at the top level")
}

func TestAVariableInATypeFailsNoFolder(t *testing.T) {
	t.Parallel()
	const source = "apiVersion: source.toolkit.fluxcd.io/${VERSION:-v1}\nkind: OCIRepository\nmetadata: {name: a}\n"
	for _, files := range []map[string]string{{}, {"kustomization.yaml": "resources: [source.yaml, vm.yaml]"}} {
		files["source.yaml"], files["vm.yaml"] = source, writerOfRoot("a")
		guardrails(t, "check", folder(t, files)).expect(t, 0, "source.yaml:1: not-evaluated: ${VERSION:-v1} is not substituted", "1 object checked")
		files["source.yaml"] = edit(t, source, "${VERSION:-v1}", "v1/v2")
		guardrails(t, "check", folder(t, files)).expect(t, 2, "is not of the form group/version")
	}
}

func TestACompleteRepositoryNeedNotHoldHarvestersOwnClass(t *testing.T) {
	t.Parallel()
	const image = "{apiVersion: harvesterhci.io/v1beta1, kind: VirtualMachineImage, metadata: {name: a}, spec: {sourceType: download, targetStorageClassName: harvester-longhorn}}"
	piped(t, image, "check", "-", "--complete").expect(t, 0, "1 object checked: 0 denied")
	const another = "\n---\n{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: example.com/csi}"
	piped(t, image+another, "check", "-", "--complete").expect(t, 0, "0 denied")
	piped(t, edit(t, image, "targetStorageClassName: harvester-longhorn", "backend: cdi"), "check", "-", "--complete").expect(t, 0, "0 denied")
	piped(t, edit(t, image, "harvester-longhorn", "other"), "check", "-", "--complete").expect(t, 1, `storage class "other" does not exist`)

	// What one overlay says of classes does not hold for another.
	for _, class := range []string{"name: harvester-longhorn", `name: fast, annotations: {storageclass.kubernetes.io/is-default-class: "true"}`} {
		overlays := folder(t, map[string]string{
			"a/kustomization.yaml": "resources: [class.yaml]", "a/class.yaml": edit(t, another, "name: fast", class),
			"b/kustomization.yaml": "resources: [images.yaml]",
			"b/images.yaml":        image + "\n---\n" + edit(t, edit(t, image, "name: a", "name: b"), ", targetStorageClassName: harvester-longhorn", ""),
		})
		guardrails(t, "check", overlays, "--complete").expect(t, 0, "2 objects checked: 0 denied")
	}
}

func TestAChartThatLeavesTheKindToItsValues(t *testing.T) {
	t.Parallel()
	chart := folder(t, map[string]string{"Chart.yaml": "name: a", "templates/a.yaml": edit(t, writerOfRoot("a"), "VirtualMachine", "{{ .Values.kind }}")})
	guardrails(t, "check", chart).expect(t, 0, "this chart holds a VM")
}
