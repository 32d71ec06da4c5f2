package addon_test

import (
	"archive/tar"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox/tools"
)

// hostRelease builds this checkout's release for this machine, hosts it on loopback, and returns its directory.
func hostRelease(t *testing.T) string {
	out := t.TempDir()
	images := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(images.Close)
	charts := httptest.NewServer(http.FileServer(http.Dir(out)))
	t.Cleanup(charts.Close)

	dist := exec.CommandContext(t.Context(), "go", "run", "./tools/dist", "--out", out, "--platforms", "linux/"+runtime.GOARCH, "--push",
		"--image-repository", images.Listener.Addr().String()+"/infra/guardrails", "--chart-repository", charts.URL)
	dist.Dir, dist.Env = must.Value(sandbox.RepositoryRoot()), append(os.Environ(), "DOCKER_CONFIG="+t.TempDir())
	if output, err := dist.CombinedOutput(); err != nil {
		t.Fatalf("dist: %v\n%s", err, output)
	}
	return out
}

func testReleasedCLI(t *testing.T, release string) {
	bin := t.TempDir()
	archive := must.Value(filepath.Glob(filepath.Join(release, "guardrails_*.tar.gz")))[0]
	must.Succeed(t, exec.CommandContext(t.Context(), "tar", "-xzf", archive, "-C", bin).Run())
	must.Succeed(t, os.CopyFS(filepath.Join(bin, "vms"), os.DirFS("../../../examples")))
	kubectl := must.Value(must.Value(tools.Kubernetes("")).Path(t.Context(), "kubectl"))
	for _, command := range [][]string{{filepath.Join(bin, "guardrails")}, {kubectl, "guardrails"}} {
		for _, c := range []struct {
			files []string
			code  int
			says  string
		}{
			{[]string{"vms/vm.yaml"}, 0, "0 denied"},
			{[]string{"vms/vm.yaml", "vms/vm-shared-disk.yaml"}, 1, `is already attached for writing to VM "web-1"`},
			{[]string{"vms/managedchart-new-cidr.yaml", "--old", "vms/managedchart.yaml"}, 1, "[promote-cidr]"},
		} {
			cmd := exec.CommandContext(t.Context(), command[0], slices.Concat(command[1:], []string{"check"}, c.files)...)
			cmd.Dir, cmd.Env = bin, []string{"PATH=" + bin}
			if output, err := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != c.code || !strings.Contains(string(output), c.says) {
				t.Errorf("%s: %v, want exit code %d and %q in:\n%s", cmd, err, c.code, c.says, output)
			}
		}
	}
}

// pullEntrypoint does a kubelet's part, and returns the path of the image's program.
func pullEntrypoint(t *testing.T, reference string) string {
	if !strings.HasPrefix(reference, "127.0.0.1:") {
		t.Fatalf("the Deployment's image is %s, not the one that was pushed", reference)
	}
	image := must.Value(remote.Image(must.Value(name.ParseReference(reference)),
		remote.WithContext(t.Context()), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH})))
	entrypoint := must.Value(image.ConfigFile()).Config.Entrypoint[0]
	root := mutate.Extract(image)
	defer root.Close()
	for files := tar.NewReader(root); ; {
		header, err := files.Next()
		must.Succeed(t, err)
		if "/"+header.Name != entrypoint {
			continue
		}
		const largest = 50_000_000
		if t.Logf("the server has %d bytes", header.Size); header.Size > largest {
			t.Errorf("the server has grown past %d bytes", largest)
		}
		program := filepath.Join(t.TempDir(), "server")
		must.Succeed(t, os.WriteFile(program, must.Value(io.ReadAll(files)), header.FileInfo().Mode()))
		return program
	}
}
