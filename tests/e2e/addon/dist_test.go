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
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

// hostRelease builds this checkout's release for this machine, hosts it on loopback, and returns its Addon manifest.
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
	return string(must.Value(os.ReadFile(filepath.Join(out, "addon.yaml"))))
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
