package cli

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
)

func repoGracePatch(name, seconds string) string {
	return "apiVersion: kubevirt.io/v1\nkind: VirtualMachine\nmetadata: {name: " + name + ", namespace: shop}\nspec: {template: {spec: {terminationGracePeriodSeconds: " + seconds + "}}}\n"
}

func TestKustomizations(t *testing.T) {
	const onlyVM = "resources: [vm.yaml]"
	overlay := func(base, patch string) repoFiles {
		return repoFiles{
			"base/kustomization.yaml": onlyVM, "base/vm.yaml": base,
			"prod/kustomization.yaml": "resources: [../base]\npatches: [{path: patches/grace.yaml}]", "prod/patches/grace.yaml": patch,
		}
	}
	twoOverlays := func(name, text string) repoFiles {
		return repoFiles{
			"base/kustomization.yaml": onlyVM, "base/vm.yaml": repoGood("web"), name: text,
			"a/kustomization.yaml": "resources: [../base]\nnamePrefix: a-", "b/kustomization.yaml": "resources: [../base]\nnamePrefix: b-",
		}
	}
	small := quota(`limits.cpu: "1"`)
	repoRun(t, map[string]repoCase{
		"a patch mends its base": {files: overlay(repoBad("web"), repoGracePatch("web", "120")), want: []string{repoOnePass}, not: []string{"grace.yaml"}},
		"a patch breaks its base": {files: overlay(repoGood("web"), repoGracePatch("web", "-1")), code: 1,
			want: []string{"base/vm.yaml:7: deny: VirtualMachine shop/web (kustomization prod): " + repoNegative, "1 object checked"}},
		"a base that is named alone": {files: overlay(repoBad("web"), repoGracePatch("web", "120")), args: "check base", code: 1, want: []string{"(kustomization base): " + repoNegative}},
		"a patch without a target":   {files: overlay(repoGood("web"), repoGracePatch("db", "120")), code: 2, want: []string{"error: prod/kustomization.yaml", "it does not build"}},
		"overlays do not conflict":   {files: twoOverlays("README.md", ""), want: []string{"2 objects checked: 0 denied"}, not: []string{"already"}},
		"overlays that are joined do": {files: twoOverlays("kustomization.yaml", "resources: [a, b]"), code: 1,
			want: []string{`PVC "web" is already attached for writing to VM "a-web"`, "2 objects checked: 1 denied"}},
		"a plain quota binds each overlay":        {files: twoOverlays("quota.yaml", small), code: 1, want: []string{`exceeds limits.cpu of quota "budget"`, "2 objects checked: 2 denied"}},
		"one overlay does not use another's room": {files: twoOverlays("quota.yaml", quota(`limits.cpu: "3"`)), want: []string{"2 objects checked: 0 denied"}},
		"another deployment's quota is pointed out": {files: repoFiles{"vm.yaml": repoGood("web"), "q/kustomization.yaml": "resources: [quota.yaml]", "q/quota.yaml": small},
			want: []string{`ResourceQuota "budget" in q/quota.yaml belongs to another deployment`}},
		"a renamed VM keeps its line": {files: repoFiles{"kustomization.yaml": onlyVM + "\nnameSuffix: -eu", "vm.yaml": repoJoin(repoGood("web"), repoBad("web-db"))}, code: 1,
			want: []string{"vm.yaml:15: deny: VirtualMachine shop/web-db-eu"}},
		"a VM that is not listed": {files: repoFiles{"kustomization.yaml": onlyVM, "vm.yaml": repoGood("web"), "db.yaml": repoBad("db")},
			want: []string{"db.yaml:1: not-evaluated: it holds a VM, and the kustomization beside it does not use it", repoOnePass}},
		"a component that nothing uses": {files: repoFiles{"kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n" + onlyVM, "vm.yaml": repoBad("web")},
			want: []string{"not-evaluated: this component holds a VM"}},
		"a missing file": {files: repoFiles{"kustomization.yaml": "resources: [vm.yaml, gone.yaml]", "vm.yaml": repoGood("web")}, code: 2, want: []string{"it does not build", "gone.yaml"}},
		"a circle": {files: repoFiles{"a/kustomization.yaml": "resources: [../b, vm.yaml]", "a/vm.yaml": repoGood("web"), "b/kustomization.yaml": "resources: [../a]"}, code: 2,
			want: []string{"it does not build", "cycle"}},
		"a secret that is kept elsewhere": {files: repoFiles{"kustomization.yaml": onlyVM + "\nsecretGenerator: [{name: s, envs: [prod.env]}]", "vm.yaml": repoBad("web")}, code: 1, want: []string{repoNegative}},
		"Flux's object of the same name": {files: repoFiles{"kustomization.yaml": "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: apps}\nspec: {prune: true}\n", "vm.yaml": repoBad("web")},
			code: 1, want: []string{"VirtualMachine shop/web: " + repoNegative}},
		"each overlay has its own past": {args: "check new --old old", code: 1, files: repoFiles{
			"old/dev/kustomization.yaml": onlyVM, "old/dev/vm.yaml": repoBad("web"), "old/prod/kustomization.yaml": onlyVM, "old/prod/vm.yaml": repoGood("web"),
			"new/dev/kustomization.yaml": onlyVM, "new/dev/vm.yaml": repoBad("web"), "new/prod/kustomization.yaml": onlyVM, "new/prod/vm.yaml": repoBad("web"),
		}, want: []string{"new/prod/vm.yaml:7: deny", "2 objects checked: 1 denied"}},
		"a broken past does not block its repair": {args: "check new --old old",
			files: repoFiles{"old/kustomization.yaml": "resources: [vm.yaml, gone.yaml]", "old/vm.yaml": repoGood("web"), "new/kustomization.yaml": onlyVM, "new/vm.yaml": repoGood("web")},
			want:  []string{"not read of the previous version", repoOnePass}},
	})
}

func TestNothingRemoteIsFetched(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was asked for", r.URL) }))
	t.Cleanup(server.Close)
	const leftOut, refused = "is remote, and is not fetched", "nothing remote is fetched"
	for name, c := range map[string]struct {
		kustomization string
		code          int
		want          string
	}{
		"file":             {"resources: [vm.yaml, 'URL/vm.yaml']", 1, leftOut},
		"repository":       {"resources: [vm.yaml, 'URL/o/r.git?ref=main']", 1, leftOut},
		"with a login":     {"resources: [vm.yaml, '" + strings.Replace(server.URL, "://", "://me:hunter2@", 1) + "/o/r.git']", 1, leftOut},
		"component":        {"resources: [vm.yaml]\ncomponents: ['URL/o/r.git']", 1, leftOut},
		"chart":            {"resources: [vm.yaml]\nhelmCharts: [{name: c, repo: 'URL'}]", 1, "helmCharts needs another program"},
		"patch":            {"resources: [vm.yaml]\npatches: [{path: 'URL/patch.yaml'}]", 2, refused},
		"generator's file": {"resources: [vm.yaml]\nconfigMapGenerator: [{name: c, files: ['URL/a']}]", 2, refused},
		"capitalised key":  {"Resources: [vm.yaml, 'URL/o/r.git']", 2, refused},
	} {
		t.Run(name, func(t *testing.T) {
			files := repoFiles{"kustomization.yaml": strings.ReplaceAll(c.kustomization, "URL", server.URL), "vm.yaml": repoBad("web")}
			cmd := repoCommand(t, folder(t, files), "", "check .")
			// Kustomize would need to find git.
			cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
			execute(t, cmd).expect(t, c.code, c.want).lacks(t, "hunter2")
		})
	}
}

func TestChartsAndRenderedOutput(t *testing.T) {
	const chart = "apiVersion: v2\nname: shop\nversion: 1.0.0\n"
	files := repoFiles{"deploy/shop/Chart.yaml": chart, "deploy/shop/templates/vm.yaml": repoVM("web", "web", "{{ .Values.grace }}"), "base/vm.yaml": "# The shop.\n\n" + repoBad("web")}
	withOrigin := func(origin string) string {
		return edit(t, repoBad("web"), "namespace: shop", `namespace: shop, annotations: {config.kubernetes.io/origin: "`+origin+`"}`)
	}
	repoRun(t, map[string]repoCase{
		"a chart with a VM": {files: files, args: "check deploy", want: []string{"deploy/shop/Chart.yaml:1: not-evaluated: this chart holds a VM; run: helm template deploy/shop | guardrails check -"}},
		"a packed subchart": {files: repoFiles{"Chart.yaml": chart, "charts/db-1.tgz": ""}, want: []string{"not-evaluated: this chart has a packed subchart"}},
		"Helm's comments": {files: files, args: "check -", code: 1, stdin: "---\n# Source: shop/templates/vm.yaml\n" + repoBad("web") + "---\n# Source: shop/templates/db.yaml\n" + repoBad("db"),
			want: []string{"deploy/shop/templates/vm.yaml:", "shop/templates/db.yaml:1: deny: VirtualMachine shop/db"}, not: []string{"<stdin>"}},
		"Helm's comments in SARIF": {files: files, args: "check - -o sarif", code: 1, stdin: utf16(t, "---\n# Source: shop/templates/vm.yaml\n"+repoBad("web")),
			want: []string{`"uri": "deploy/shop/templates/vm.yaml"`}, not: []string{"stdin"}},
		"an origin annotation":         {files: files, args: "check -", code: 1, stdin: withOrigin(`path: ../base/vm.yaml\n`), want: []string{"base/vm.yaml:9: deny"}, not: []string{"<stdin>"}},
		"an origin in another project": {files: files, args: "check -", code: 1, stdin: withOrigin(`path: base/vm.yaml\nrepo: elsewhere\n`), want: []string{"<stdin>:7: deny"}},
	})
}
