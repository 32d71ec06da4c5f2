// Package compat holds this checkout to the last release, as docs/compatibility.md promises.
package compat

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox/tools"
)

const releaseCommit = "955802e9bc7aa6372c45b76ea9929fe7f041381d"

var record = flag.Bool("record", false, "rewrite testdata/release from the release")

// A tree is the root folder of one version of the source.
type tree string

func (root tree) path(name string) string { return filepath.Join(string(root), name) }

// built has the programs by their source folders. Asking go build again would cost a second each time.
var built = map[string]string{}

func (root tree) build(t *testing.T, program string) string {
	t.Helper()
	source := root.path("cmd/" + program)
	if built[source] == "" {
		path, err := tools.Build(t.Context(), string(root), program)
		must.Succeed(t, err)
		built[source] = path
	}
	return built[source]
}

// candidate is this checkout, or the release while its surface is being recorded.
func candidate(t *testing.T) tree {
	t.Helper()
	if *record {
		return release(t)
	}
	// This also tells go test's cache that the result depends on the source.
	_, err := sandbox.ServerBinary()
	must.Succeed(t, err)
	return tree(must.Value(sandbox.RepositoryRoot()))
}

// An edit replaces text throughout a file.
type edit struct{ file, from, to string }

// broken is the release with one promise of each kind broken. Every check must notice its own.
func broken(t *testing.T) tree {
	t.Helper()
	return release(t,
		edit{"webhook/options.go", "DrainTimeout   time.Duration", "DrainTimeout time.Duration\n\tExtra []string"},
		edit{"chart/values.schema.json", `"priorityClassName"`, `"priorityClass"`},
		edit{"chart/values.schema.json", `"openshift"`, `"okd"`},
		edit{"chart/values.yaml", "priorityClassName: \"\"\n", ""},
		edit{"cmd/guardrails/internal/command/check.go", `"old"`, `"previous"`},
		edit{"cmd/guardrails/internal/command/check.go", `"junit"`, `"xml"`},
		edit{"cmd/guardrails/internal/command/root.go", `Use: "version"`, `Use: "about"`},
		edit{"cmd/guardrails/internal/command/root.go", "unusable exitCode = 2", "unusable exitCode = 3"},
		edit{"cmd/guardrails/internal/command/rules.go", "ID: rule.ID,", `ID: strings.Replace(rule.ID, "vm-network", "vm-net", 1),`},
		edit{"cmd/guardrails/internal/command/test.go", `json:"passed"`, `json:"passed,string"`},
		edit{"cmd/guardrails-webhook/main.go", `"listen", ":9443"`, `"listen", ":8443"`},
		edit{"internal/access/access.go", `json:"stage,`, `json:"step,`},
		edit{"internal/ledger/page.go", "formatVersion = 1", "formatVersion = 2"},
		edit{"webhook/internal/admission/server.go", "/mutate/cpu-request", "/mutate/cpu"},
		edit{"webhook/internal/metrics/replica.go", "guardrails_cache_synced", "guardrails_synced"},
		edit{"webhook/internal/metrics/metrics.go", `"account"`, `"user"`},
	)
}

// release unpacks the release from Git's history. The folder is kept, because Go's build cache goes by its path.
func release(t *testing.T, edits ...edit) tree {
	t.Helper()
	cache := must.Value(tools.CacheDir())
	root := filepath.Join(cache, fmt.Sprintf("release-%.7s-%.4x", releaseCommit, sha256.Sum256(fmt.Append(nil, edits))))
	if _, err := os.Stat(root); err == nil {
		return tree(root)
	}
	staging := must.Value(os.MkdirTemp(cache, "release-partial-"))
	defer os.RemoveAll(staging)
	must.Succeed(t, unpack(t, must.Value(sandbox.RepositoryRoot()), releaseCommit, staging))
	for _, e := range edits {
		path := filepath.Join(staging, e.file)
		text := must.Value(os.ReadFile(path))
		if !bytes.Contains(text, []byte(e.from)) {
			t.Fatalf("the release's %s lacks %q", e.file, e.from)
		}
		must.Succeed(t, os.WriteFile(path, bytes.ReplaceAll(text, []byte(e.from), []byte(e.to)), 0o644))
	}
	// Another test process may have been quicker.
	if err := os.Rename(staging, root); !os.IsExist(err) {
		must.Succeed(t, err)
	}
	return tree(root)
}

// unpack writes the files of a commit into a folder. A shallow clone first fetches that one commit.
func unpack(t *testing.T, clone, commit, folder string) error {
	archive := filepath.Join(t.TempDir(), "release.tar")
	var commands [][]string
	if exec.CommandContext(t.Context(), "git", "-C", clone, "cat-file", "-e", commit).Run() != nil {
		commands = append(commands, []string{"git", "-C", clone, "fetch", "--depth=1", "--no-tags", "origin", commit})
	}
	commands = append(commands, []string{"git", "-C", clone, "archive", "--output", archive, commit}, []string{"tar", "-xf", archive, "-C", folder})
	for _, command := range commands {
		if output, err := exec.CommandContext(t.Context(), command[0], command[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("these tests need commit %s, in this clone or at its origin: %w\n%s", commit, err, output)
		}
	}
	return nil
}

func TestAShallowCloneFetchesTheRelease(t *testing.T) {
	origin, clone, folder := t.TempDir(), t.TempDir(), t.TempDir()
	git := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
		cmd.Dir, cmd.Env = origin, []string{"HOME=" + origin}
		return string(bytes.TrimSpace(must.Value(cmd.Output())))
	}
	git("init")
	for _, text := range []string{"released", "newer"} {
		must.Succeed(t, os.WriteFile(filepath.Join(origin, "file"), []byte(text), 0o644))
		git("add", "file")
		git("commit", "--message", text)
	}
	git("clone", "--depth=1", "file://"+origin, clone)
	must.Succeed(t, unpack(t, clone, git("rev-parse", "HEAD~"), folder))
	if got := string(must.Value(os.ReadFile(filepath.Join(folder, "file")))); got != "released" {
		t.Errorf("unpacked %q", got)
	}
	must.Succeed(t, refused(unpack(t, clone, releaseCommit, folder), "in this clone or at its origin"))
}
