package sandbox

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox/tools"
)

// RepositoryRoot finds the checkout that contains the working directory.
func RepositoryRoot() (string, error) {
	start, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for dir := start; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "tests", "crds")); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("%s is not inside a checkout of harvester-guardrails", start)
}

// ServerBinary builds the server from this checkout, once per process, and returns its path.
func ServerBinary() (string, error) { return serverBinary() }

var serverBinary = sync.OnceValues(func() (string, error) {
	root, err := RepositoryRoot()
	if err != nil {
		return "", err
	}
	dependOn(root, "cmd", "internal", "pkg", "webhook", "go.mod")
	return tools.Build(context.Background(), root, "guardrails-webhook")
})

// dependOn reads directories that only a child process uses, so that go test does not answer from its cache
// after they have changed.
func dependOn(root string, paths ...string) {
	for _, path := range paths {
		_ = filepath.WalkDir(filepath.Join(root, path), func(string, fs.DirEntry, error) error { return nil })
	}
}
