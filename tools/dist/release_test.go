package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox/tools"
)

const (
	hostPlatform = runtime.GOOS + "/" + runtime.GOARCH
	standIn      = "package main\nimport \"" + modulePath + "/internal/version\"\nfunc main() { println(%q, version.Version) }\n"
)

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// checkout is a miniature of this repository, with the real Addon source.
func checkout(t *testing.T) string {
	t.Helper()
	files := fstest.MapFS{}
	for path, text := range map[string]string{
		"go.mod":                         "module " + modulePath + "\ngo 1.26\n",
		"LICENSE":                        "licence\n",
		"internal/version/version.go":    "package version\nvar Version = \"dev\"\n",
		"cmd/guardrails/main.go":         fmt.Sprintf(standIn, "cli"),
		"cmd/guardrails-webhook/main.go": fmt.Sprintf(standIn, "server"),
		"policies/one/policy.yaml":       "the policy",
		"policies/one/cases.yaml":        "ignored",
		"policies/embed.go":              "ignored",
		"chart/ci/values.yaml":           "ignored",
		"chart/templates/.swap":          "ignored",
		"chart/.helmignore":              "# comment\n*.go\n/ci/\npolicies/*/cases.yaml\naddon.yaml\n",
		"chart/addon.yaml":               string(must.Value(os.ReadFile("../../chart/addon.yaml"))),
		"chart/Chart.yaml":               "apiVersion: v2\nname: harvester-guardrails\nversion: 0.1.0\nappVersion: \"0.1.0\"\n",
		"chart/values.yaml":              "# kept\nimage:\n\n  repository: example.com/default # also kept\n",
		"chart/templates/all.yaml": `kind: ConfigMap
image: {{ .Values.image.repository }}:{{ .Chart.AppVersion }}
policy: {{ .Files.Get "policies/one/policy.yaml" }}`,
	} {
		files[path] = &fstest.MapFile{Data: []byte(text)}
	}
	dir := t.TempDir()
	if err := errors.Join(os.CopyFS(dir, files), os.Symlink("../policies", filepath.Join(dir, "chart/policies"))); err != nil {
		t.Fatal(err)
	}
	return dir
}

func dist(t *testing.T, source, out string, args ...string) error {
	t.Helper()
	opts, err := parseOptions(append([]string{"--source", source, "--out", out, "--platforms", hostPlatform}, args...))
	if err != nil {
		return err
	}
	return release(t.Context(), opts, io.Discard)
}

func execute(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", program, args, err, output)
	}
	return string(output)
}

func unpack(t *testing.T, archive string) string {
	t.Helper()
	dir := t.TempDir()
	execute(t, dir, "tar", "-xf", archive)
	return dir
}

func entries(path string) (names []string) {
	archive := tar.NewReader(must.Value(gzip.NewReader(bytes.NewReader(must.Value(os.ReadFile(path))))))
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		names = append(names, strings.TrimPrefix(header.Name, project+"/"))
	}
	slices.Sort(names)
	return names
}

func TestRelease(t *testing.T) {
	for _, variable := range []string{"DOCKER_CONFIG", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"} {
		t.Setenv(variable, t.TempDir())
	}
	source, out := checkout(t), t.TempDir()
	images := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer images.Close()
	charts := httptest.NewServer(http.FileServer(http.Dir(out)))
	defer charts.Close()

	repository := images.Listener.Addr().String() + "/team/guardrails"
	reference := repository + ":1.2.3-rc.1"
	args := []string{"--version", "1.2.3-rc.1", "--image-repository", repository, "--chart-repository", charts.URL}
	if err := dist(t, source, out, append(args, "--push")...); err != nil {
		t.Fatal(err)
	}
	read := func(name string) string { return string(must.Value(os.ReadFile(filepath.Join(out, name)))) }
	pushed := must.Value(remote.Index(must.Value(name.NewTag(reference))))
	cliArchive := filepath.Join(out, "guardrails_1.2.3-rc.1_linux_"+runtime.GOARCH+".tar.gz")

	t.Run("another checkout gives the same bytes", func(t *testing.T) {
		// Archives hold dates to the second.
		time.Sleep(time.Second)
		again := t.TempDir()
		if err := dist(t, checkout(t), again, args...); err != nil {
			t.Fatal(err)
		}
		equal(t, "checksums", string(must.Value(os.ReadFile(filepath.Join(again, "checksums.txt")))), read("checksums.txt"))
	})

	t.Run("checksums cover every file", func(t *testing.T) {
		checked := execute(t, out, "sha256sum", "--check", "--strict", "checksums.txt")
		equal(t, "files checked", strings.Count(checked, ": OK"), len(must.Value(os.ReadDir(out)))-1)
	})

	t.Run("the pushed images run", func(t *testing.T) {
		cli := must.Value(remote.Index(must.Value(name.NewTag(repository + "-cli:1.2.3-rc.1"))))
		equal(t, "cli-image.txt", read("cli-image.txt"), repository+"-cli:1.2.3-rc.1@"+must.Value(cli.Digest()).String()+"\n")
		for program, index := range map[string]v1.ImageIndex{"server": pushed, "cli": cli} {
			must.Succeed(t, validate.Index(index))
			image := must.Value(index.Image(must.Value(index.IndexManifest()).Manifests[0].Digest))
			config := must.Value(image.ConfigFile()).Config
			equal(t, "user", config.User, "65532:65532")
			flat := filepath.Join(t.TempDir(), "root.tar")
			must.Succeed(t, os.WriteFile(flat, must.Value(io.ReadAll(mutate.Extract(image))), 0o600))
			equal(t, "output", execute(t, "", filepath.Join(unpack(t, flat), config.Entrypoint[0])), program+" 1.2.3-rc.1\n")
			equal(t, "a place for temporary files", strings.Contains(execute(t, "", "tar", "-tvf", flat), "drwxrwxrwt"), program == "cli")
		}
	})

	t.Run("the OCI archive holds the pushed image", func(t *testing.T) {
		index := must.Value(layout.ImageIndexFromPath(unpack(t, filepath.Join(out, "harvester-guardrails_1.2.3-rc.1_image.tar"))))
		entry := must.Value(index.IndexManifest()).Manifests[0]
		if err := validate.Index(must.Value(index.ImageIndex(entry.Digest))); err != nil {
			t.Fatal(err)
		}
		equal(t, "digest", entry.Digest, must.Value(pushed.Digest()))
		equal(t, "name", entry.Annotations["io.containerd.image.name"], reference)
		equal(t, "images.txt", read("images.txt"), reference+"@"+entry.Digest.String()+"\n")
	})

	t.Run("the CLI runs under both names", func(t *testing.T) {
		dir := unpack(t, cliArchive)
		for _, program := range []string{"guardrails", "kubectl-guardrails"} {
			equal(t, program, execute(t, "", filepath.Join(dir, program)), "cli 1.2.3-rc.1\n")
		}
	})

	t.Run("Helm finds the chart that the Addon names", func(t *testing.T) {
		var addon struct {
			Spec struct{ Chart, Repo, Version string }
		}
		_, manifest, _ := strings.Cut(read("addon.yaml"), "\n---\n")
		must.Succeed(t, yaml.Unmarshal([]byte(manifest), &addon))
		for _, helm := range []tools.Tool{tools.Helm3, tools.Helm4} {
			rendered := execute(t, t.TempDir(), must.Value(helm.Path(t.Context(), "helm")),
				"template", addon.Spec.Chart, "--repo", addon.Spec.Repo, "--version", addon.Spec.Version)
			if want := "image: " + reference + "\npolicy: the policy"; !strings.Contains(rendered, want) {
				t.Errorf("%s rendered\n%s\nwant it to contain\n%s", helm, rendered, want)
			}
		}
	})

	t.Run("the chart holds the policies and nothing that it ignores", func(t *testing.T) {
		const packaged = "harvester-guardrails-1.2.3-rc.1.tgz"
		equal(t, "files", entries(filepath.Join(out, packaged)), []string{".helmignore", "Chart.yaml", "policies/one/policy.yaml", "templates/all.yaml", "values.yaml"})
		values := must.Value(os.ReadFile(filepath.Join(unpack(t, filepath.Join(out, packaged)), project, "values.yaml")))
		equal(t, "values.yaml", string(values), "# kept\nimage:\n\n  repository: \""+repository+"\" # also kept\n")
	})

	t.Run("the SBOM describes the shipped CLI", func(t *testing.T) {
		var document cdx.BOM
		if err := json.Unmarshal([]byte(read("harvester-guardrails_1.2.3-rc.1_sbom.cdx.json")), &document); err != nil {
			t.Fatal(err)
		}
		cli := must.Value(os.ReadFile(filepath.Join(unpack(t, cliArchive), "guardrails")))
		at := slices.IndexFunc(*document.Components, func(c cdx.Component) bool { return c.Name == "guardrails" })
		equal(t, "hashes", *(*document.Components)[at].Hashes, []cdx.Hash{{Algorithm: "SHA-256", Value: fmt.Sprintf("%x", sha256.Sum256(cli))}})
		equal(t, "specification", document.SpecVersion, cdx.SpecVersion1_6)
	})
}

func TestSBOMListsLinkedModules(t *testing.T) {
	self := binary{command: "test", platform: imagePlatforms[0], data: must.Value(os.ReadFile(must.Value(os.Executable())))}
	text := string(must.Value(sbom([]binary{self}, "1.0.0")).data)
	for purl, want := range map[string]bool{
		"pkg:golang/github.com/google/go-containerregistry@v": true,
		"pkg:golang/stdlib@1.":                                true,
		"pkg:golang/kubevirt.io/api@":                         false,
	} {
		equal(t, purl, strings.Contains(text, purl), want)
	}
}

func TestImageHasEveryPlatform(t *testing.T) {
	var servers []binary
	for _, target := range imagePlatforms {
		servers = append(servers, binary{command: serverCommand, platform: target, data: []byte(target.arch)})
	}
	index := must.Value(buildImage(servers, file{name: "LICENSE"}, "1.0.0"))
	got := map[string]string{}
	for _, entry := range must.Value(index.IndexManifest()).Manifests {
		got[entry.Platform.String()] = must.Value(must.Value(index.Image(entry.Digest)).ConfigFile()).Architecture
	}
	equal(t, "platforms", got, map[string]string{"linux/amd64": "amd64", "linux/arm64": "arm64"})
}

func TestWindowsArchive(t *testing.T) {
	built := must.Value(cliArchive(binary{platform: platform{"windows", "amd64"}, data: []byte("program")}, file{name: "LICENSE"}, "1.0.0"))
	equal(t, "name", built.name, "guardrails_1.0.0_windows_amd64.zip")
	got := map[string]string{}
	for _, entry := range must.Value(zip.NewReader(bytes.NewReader(built.data), int64(len(built.data)))).File {
		got[entry.Name] = string(must.Value(io.ReadAll(must.Value(entry.Open()))))
	}
	equal(t, "files", got, map[string]string{"LICENSE": "", "guardrails.exe": "program", "kubectl-guardrails.exe": "program"})
}

func TestBadInputWritesNothing(t *testing.T) {
	cases := map[string]struct {
		args       []string
		file, text string
	}{
		`--version "v1.0.0" is not like`:  {args: []string{"--version", "v1.0.0"}},
		"must name a registry and a path": {args: []string{"--image-repository", "example.com/a:tag"}},
		"--push needs --image-repository": {args: []string{"--push"}},
		"is not an http or https URL":     {args: []string{"--chart-repository", "example.com"}},
		`unknown platform "plan9/386"`:    {args: []string{"--platforms", "plan9/386"}},
		"--platforms needs one of":        {args: []string{"--platforms", "darwin/arm64"}},
		`unexpected argument "extra"`:     {args: []string{"extra"}},
		"exactly one `repository: value`": {file: "chart/values.yaml", text: "image: {}"},
		"helm package":                    {file: "chart/.helmignore", text: "**"},
		"in Chart.yaml is not like":       {file: "chart/Chart.yaml", text: "version: v1"},
		"build guardrails-webhook for":    {file: "cmd/guardrails-webhook/main.go", text: "broken"},
		"on a line of its own": {
			args: []string{"--image-repository", "example.com/a/b"}, file: "chart/values.yaml", text: "image: {repository: a, tag: b}",
		},
	}
	for _, want := range slices.Sorted(maps.Keys(cases)) {
		source, out, c := checkout(t), t.TempDir(), cases[want]
		if c.file != "" {
			if err := os.WriteFile(filepath.Join(source, c.file), []byte(c.text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if err := dist(t, source, out, c.args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one containing %q", err, want)
		}
		equal(t, want+": files written", len(must.Value(os.ReadDir(out))), 0)
	}
}
