package tools

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

const program = "the program's bytes"

func archive(t *testing.T, files map[string]string) string {
	t.Helper()
	var buffer bytes.Buffer
	zipped := gzip.NewWriter(&buffer)
	writer := tar.NewWriter(zipped)
	for name, content := range files {
		if err := writer.WriteHeader(&tar.Header{Name: name, Size: int64(len(content))}); err != nil {
			t.Fatal(err)
		}
		if _, err := writer.Write([]byte(content)); err != nil {
			t.Fatal(err)
		}
	}
	if err := errors.Join(writer.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	return buffer.String()
}

func sum(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

// published returns a tool that a loopback server offers, on a machine with an empty cache and no micromamba.
func published(t *testing.T, name, content, checksums string) (tool Tool, downloads *atomic.Int32) {
	t.Helper()
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("PATH", t.TempDir())
	downloads = &atomic.Int32{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/sums":
			fmt.Fprint(w, checksums)
		case content == "":
			http.NotFound(w, r)
		default:
			downloads.Add(1)
			fmt.Fprint(w, content)
		}
	}))
	t.Cleanup(server.Close)
	return Tool{
		name: "demo", version: "1.0", programs: []string{"demo"},
		downloads: []download{{url: server.URL + "/" + name, checksums: server.URL + "/sums"}},
	}, downloads
}

func TestDownload(t *testing.T) {
	packed := archive(t, map[string]string{"linux/demo": program, "linux/README": "text"})
	empty := archive(t, map[string]string{"linux/README": "text"})
	for _, tc := range []struct{ name, file, content, checksums, wantErr string }{
		{"a program and a lone checksum", "demo", program, sum(program) + "\n", ""},
		{"an archive and a list", "demo.tar.gz", packed, sum("x") + "  other.tar.gz\n" + sum(packed) + " *demo.tar.gz\n", ""},
		{"altered content", "demo", program + "!", sum(program), "but its maker publishes " + sum(program)},
		{"a list without the file", "demo", program, sum(program) + "  other\n", "has no checksum for demo"},
		{"a missing file", "demo", "", sum(program), "404 Not Found"},
		{"an archive without the program", "demo.tar.gz", empty, sum(empty), "demo is missing"},
		{"a truncated archive", "demo.tar.gz", packed[:30], sum(packed[:30]), "unexpected EOF"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			tool, _ := published(t, tc.file, tc.content, tc.checksums)
			path, err := tool.Path(t.Context(), "demo")
			if tc.wantErr != "" {
				if err == nil || !strings.Contains(err.Error(), tc.wantErr) {
					t.Errorf("error = %v, want %q", err, tc.wantErr)
				}
				if left, _ := filepath.Glob(filepath.Join(os.Getenv("XDG_CACHE_HOME"), "*", "*", "bin")); len(left) > 0 {
					t.Errorf("a failed installation left %v", left)
				}
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			if content, err := os.ReadFile(path); err != nil || string(content) != program {
				t.Errorf("%s holds %q, %v", path, content, err)
			}
			if info, err := os.Stat(path); err != nil || info.Mode()&0o100 == 0 {
				t.Errorf("%s is not executable: %v", path, err)
			}
		})
	}
}

func TestSimultaneousCallersInstallOnce(t *testing.T) {
	tool, downloads := published(t, "demo", program, sum(program))
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			if _, err := tool.Path(t.Context(), "demo"); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	if got := downloads.Load(); got != 1 {
		t.Errorf("%d downloads, want 1", got)
	}
}

func TestKubernetesVersion(t *testing.T) {
	for _, tc := range []struct{ env, version, want string }{
		{"", "", "kubernetes-1.34.3"},
		{"1.32", "", "kubernetes-1.32.3"},
		{"1.32", "1.33.4", "kubernetes-1.33.4"},
		{"1.3", "", `unknown Kubernetes version "1.3"; use one of 1.34.3, 1.33.4, 1.32.3`},
	} {
		t.Setenv(KubernetesEnv, tc.env)
		tool, err := Kubernetes(tc.version)
		got := tool.String()
		if err != nil {
			got = err.Error()
		}
		if got != tc.want {
			t.Errorf("Kubernetes(%q) with %q in the environment = %s, want %s", tc.version, tc.env, got, tc.want)
		}
	}
}
