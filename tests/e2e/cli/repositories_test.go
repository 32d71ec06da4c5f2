package cli

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
)

const (
	repoNegative = "[vm-grace-period] spec.template.spec.terminationGracePeriodSeconds: -1 seconds is negative"
	repoOnePass  = "1 object checked: 0 denied, 0 warned"
)

type repoFiles = map[string]string

// A repoCase is one run in a folder of its own. The arguments are "check ." unless it has others.
type repoCase struct {
	files       repoFiles
	args, stdin string
	code        int
	want, not   []string
}

func (c repoCase) run(t *testing.T) result {
	t.Helper()
	r := execute(t, repoCommand(t, folder(t, c.files), c.stdin, cmp.Or(c.args, "check ."))).expect(t, c.code, c.want...)
	for _, text := range c.not {
		r.lacks(t, text)
	}
	return r
}

func repoRun(t *testing.T, cases map[string]repoCase) {
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.run(t)
		})
	}
}

// repoCommand has a deadline, so that a hang fails only its own test.
func repoCommand(t *testing.T, dir, stdin, args string) *exec.Cmd {
	program := must.Value(binary())
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, strings.Fields(args)...)
	cmd.Dir, cmd.Stdin = dir, strings.NewReader(stdin)
	return cmd
}

// repoInstance is the spec of an instance with one disk, on one line.
func repoInstance(claim, grace string) string {
	return fmt.Sprintf(`{terminationGracePeriodSeconds: %s, networks: [{name: pod, pod: {}}], volumes: [{name: d, persistentVolumeClaim: {claimName: %q}}], `+
		`domain: {cpu: {cores: 2}, resources: {limits: {cpu: "2", memory: 4Gi}}, devices: {disks: [{name: d, disk: {bus: virtio}}], interfaces: [{name: pod, masquerade: {}}]}}}`, grace, claim)
}

// repoVM takes seven lines, and has its instance's spec on the last.
func repoVM(name, claim, grace string) string {
	return "apiVersion: kubevirt.io/v1\nkind: VirtualMachine\nmetadata: {name: " + name + ", namespace: shop}\nspec:\n  runStrategy: Always\n  template:\n    spec: " +
		repoInstance(claim, grace) + "\n"
}

func repoGood(name string) string { return repoVM(name, name, "120") }
func repoBad(name string) string  { return repoVM(name, name, "-1") }

func repoJoin(documents ...string) string { return strings.Join(documents, "---\n") }

func repoInput(t *testing.T, name string) repoFiles {
	files, root := repoFiles{}, filepath.Join("testdata/repositories", name)
	must.Succeed(t, fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = read(t, filepath.Join(root, path))
		}
		return err
	}))
	return files
}

// repoResaved runs a case, and wants the same output when Windows has saved its files.
func repoResaved(t *testing.T, c repoCase) {
	t.Helper()
	want, files := c.run(t), c.files
	for form, resave := range map[string]func(string) string{
		"CRLF":   func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"BOM":    func(text string) string { return "\uFEFF" + text },
		"UTF-16": func(text string) string { return utf16(t, text) },
	} {
		t.Run(form, func(t *testing.T) {
			c.files = repoFiles{}
			for name, text := range files {
				c.files[name] = resave(text)
			}
			if got := c.run(t); got.stdout != want.stdout || got.stderr != want.stderr {
				t.Errorf("got:\n%s%swant:\n%s%s", got.stdout, got.stderr, want.stdout, want.stderr)
			}
		})
	}
}

func TestRepositoriesHoweverTheyAreSaved(t *testing.T) {
	t.Parallel()
	const twice = `PVC "root" is already attached to this VM`
	for name, c := range map[string]repoCase{
		"kustomize-patch":       {want: []string{"base/vm.yaml:7: audit: VirtualMachine default/web (kustomization prod)", repoOnePass}, not: []string{"patch.yaml"}},
		"chart-in-folder":       {want: []string{"passed over as a chart that names no VM: chart", repoOnePass}},
		"devfile-in-folder":     {want: []string{"passed over as no manifest: devfile.yaml", repoOnePass}},
		"foreign-default-class": {want: []string{"[image-backend] not evaluated: the cluster's storage classes are unknown", repoOnePass}},
		"flux-variable":         {args: "check input.yaml", want: []string{"[variables] not evaluated", "${VM_MEMORY:=4Gi}", repoOnePass}},
		"json-on-empty":         {args: "check . -o json", code: 2, want: []string{`"message": "no Kubernetes objects in ."`}},
		"support-bundle":        {args: "audit state.yaml --complete", want: []string{"Audited 1 VM"}, not: []string{"vm-reserved-memory"}},
		"gitops-move-disk":      {args: "check input.yaml --old old.yaml", code: 1, want: []string{`this same change detaches the disk there, so apply VM "zeta" first`}},
		"pool-shared-disk": {args: "check input.yaml --state state.yaml --complete", code: 1, want: []string{
			`input.yaml:25: deny: VirtualMachine shop/web-2 (VirtualMachinePool web): [pvc-single-writer]`, `PVC "root" is already attached for writing to VM "web-0"`,
			`exceeds limits.memory of quota "limits"`, "3 objects checked: 2 denied",
		}},
		"harvester-template":      {args: "check input.yaml", code: 1, want: []string{"input.yaml:12: deny:", "(VirtualMachineTemplateVersion web-v1): " + repoNegative, twice}},
		"cluster-api-template":    {args: "check input.yaml", code: 1, want: []string{"input.yaml:13: deny:", "(KubevirtMachineTemplate workers): " + repoNegative, twice}},
		"policy-integer-quantity": {args: "check input.yaml --policy policy.yaml", want: []string{repoOnePass}, not: []string{"small-cpu"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.files = repoInput(t, name)
			repoResaved(t, c)
		})
	}
}

func TestFilesThatAreNotOurs(t *testing.T) {
	beside := func(name, text string) repoFiles { return repoFiles{"vm.yaml": repoGood("web"), name: text} }
	passedOver := func(name, text string) repoCase {
		return repoCase{files: beside(name, text), want: []string{"passed over as no manifest: " + name, repoOnePass}}
	}
	reported := func(name, text, why string) repoCase {
		return repoCase{files: beside(name, text), want: []string{name + ":1: not-evaluated: ", why, repoOnePass, "1 input not evaluated"}}
	}
	const devfile = "schemaVersion: 2.2.0\nmetadata: {name: tools}\n"
	repoRun(t, map[string]repoCase{
		"devfile":                    passedOver("devfile.yaml", devfile),
		"Talos":                      passedOver("talos.yaml", "version: v1alpha1\nmachine: {type: worker}\n---\napiVersion: v1alpha1\nkind: HostnameConfig\nhostname: a\n"),
		"SOPS":                       passedOver("secret.yaml", "apiVersion: ENC[AES256_GCM,data:eA==,type:str]\nkind: ENC[AES256_GCM,data:eA==,type:str]\nmetadata:\n  name: ENC[AES256_GCM,data:eA==,type:str]\nsops: {version: 3.9.0}\n"),
		"a VM in a Jinja template":   reported("vm.yaml.j2", repoBad("db"), "has to be rendered first"),
		"a VM in a templated file":   reported("db.yaml", "{{ if .enabled }}\n"+repoBad("db")+"{{ end }}\n", "has to be rendered"),
		"a VM in a playbook":         reported("play.yaml", "- hosts: all\n  tasks:\n    - kubevirt.core.kubevirt_vm: {name: db}\n", "it holds a VM"),
		"a VM in Terraform's source": reported("main.tf", `resource "harvester_virtualmachine" "db" {}`, "terraform show -json"),
		"a named file must be ours":  {files: beside("devfile.yaml", devfile), args: "check devfile.yaml", code: 2, want: []string{"error: devfile.yaml:1:", "kind"}},
		"a broken manifest is ours":  {files: beside("db.yaml", repoGood("db")+"  x: y: z\n"), code: 2, want: []string{"error: db.yaml:8: invalid YAML"}},
		"broken JSON is ours":        {files: beside("db.json", `{"apiVersion":"kubevirt.io/v1","kind":"VirtualMachine","metadata":{"name":"db"}`), code: 2, want: []string{"error: db.json:1: invalid JSON"}},
	})
}

func TestExcludedPaths(t *testing.T) {
	with := func(name, text string) repoFiles {
		return repoFiles{"vms/web.yaml": repoGood("web"), "vms/drafts/db.yaml": repoBad("db"), name: text}
	}
	plain, excluded, denied := with("README.md", ""), []string{"excluded: vms/drafts", repoOnePass}, []string{"vms/drafts/db.yaml:7: deny"}
	repoRun(t, map[string]repoCase{
		"a pattern that matches nothing": {files: plain, args: "check . --exclude draft", code: 1, want: denied},
		"a folder's name":                {files: plain, args: "check . --exclude drafts", want: excluded},
		"a path as the shell completes":  {files: plain, args: "check vms --exclude ./vms/drafts/", want: excluded},
		"a glob":                         {files: plain, args: "check . --exclude **/d?.yaml", want: excluded},
		"everything":                     {files: plain, args: "check . --exclude *.yaml", code: 2, want: []string{"and 1 more", "no Kubernetes objects"}},
		"the ignore file":                {files: with(".guardrailsignore", "# Not yet.\n\ndrafts/\n"), want: excluded},
		"one that PowerShell wrote":      {files: with(".guardrailsignore", utf16(t, "drafts/\n")), want: excluded},
		"one above the named folder":     {files: with(".guardrailsignore", "/vms/drafts\n"), args: "check vms", want: excluded},
		"one in a subfolder":             {files: with("vms/.guardrailsignore", "/drafts\n"), want: excluded},
		"one in another folder":          {files: with("other/.guardrailsignore", "drafts\n"), code: 1, want: denied},
		"a negation":                     {files: with(".guardrailsignore", "*.yaml\n!db.yaml\n"), code: 1, want: []string{denied[0], "excluded: vms/web.yaml"}},
	})
}

func TestLinksAndPipesDoNotHang(t *testing.T) {
	t.Parallel()
	dir := folder(t, repoFiles{"plain/vm.yaml": repoGood("web"), "built/kustomization.yaml": "resources: [../pipe]", "elsewhere/db.yaml": repoBad("db")})
	must.Succeed(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	for link, target := range map[string]string{"pipe.yaml": "../pipe", "loop": ".", "more": "../elsewhere"} {
		must.Succeed(t, os.Symlink(target, filepath.Join(dir, "plain", link)))
	}
	execute(t, repoCommand(t, dir, "", "check plain")).expect(t, 0, repoOnePass, "plain/more:1: not-evaluated: this link leads to a folder that holds a VM").lacks(t, "loop")
	execute(t, repoCommand(t, dir, "", "audit plain")).expect(t, 0, "Audited 1 VM")
	execute(t, repoCommand(t, dir, "", "check built/kustomization.yaml")).expect(t, 2, "it does not build", "is not a regular file")
}

func TestOversizedStandardInputIsRefused(t *testing.T) {
	t.Parallel()
	// The file is sparse, so it takes no room.
	huge := must.Value(os.Create(filepath.Join(t.TempDir(), "huge")))
	defer huge.Close()
	must.Succeed(t, huge.Truncate(257<<20))
	cmd := repoCommand(t, t.TempDir(), "", "check -")
	cmd.Stdin = huge
	execute(t, cmd).expect(t, 2, "<stdin>", "larger than the limit of 256 MiB")
	if consumed := must.Value(huge.Seek(0, io.SeekCurrent)); consumed != 0 {
		t.Errorf("%d bytes were read first", consumed)
	}
}

func TestSupportBundleIsAuditedAsItIs(t *testing.T) {
	t.Parallel()
	const root = "supportbundle_1234/"
	files := repoFiles{
		root + "yamls/cluster/v1/namespaces.yaml":                          "apiVersion: v1\nkind: List\nitems: [{apiVersion: v1, kind: Namespace, metadata: {name: shop}}]\n",
		root + "yamls/namespaced/shop/kubevirt.io/v1/virtualmachines.yaml": edit(t, repoInput(t, "support-bundle")["state.yaml"], "Seconds: 120", "Seconds: -1"),
		root + "yamls/namespaced/shop/v1/events.yaml":                      "kind: a: b",
		root + "nodes/a/config.yaml":                                       repoBad("stray"),
	}
	zipped := func(files repoFiles) string {
		var data bytes.Buffer
		archive := zip.NewWriter(&data)
		for name, text := range files {
			must.Value(must.Value(archive.Create(name)).Write([]byte(text)))
		}
		must.Succeed(t, archive.Close())
		return data.String()
	}
	bundle := zipped(files)
	files["bundle.zip"], files["cut.zip"], files["other.zip"] = bundle, bundle[:len(bundle)/2], zipped(repoFiles{"vm.yaml": repoGood("web")})
	for _, path := range []string{"bundle.zip", root, "."} {
		repoCase{files: files, args: "audit " + path, code: 1, want: []string{"shop/web", "-1 seconds is negative", "Audited 1 VM"}, not: []string{"vm-reserved-memory", "stray"}}.run(t)
	}
	repoCase{files: files, args: "audit cut.zip", code: 2, want: []string{"cut.zip", "not a valid zip file"}}.run(t)
	repoCase{files: files, args: "audit other.zip", code: 2, want: []string{"this archive is no support bundle"}}.run(t)
}
