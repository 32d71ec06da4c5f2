// Package tools installs the programs that tests need, on first use, in the user's cache directory.
package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// A Tool is one version of a set of programs.
type Tool struct {
	name, version string
	programs      []string
	condaPackages []string
	notInConda    string // a program that the conda packages lack
	downloads     []download
}

// String returns the name and version, such as "helm-4.2.0".
func (t Tool) String() string { return t.name + "-" + t.version }

// Path returns the location of one of the tool's programs, and installs the tool if it is missing.
// Any number of processes may call it at once.
func (t Tool) Path(ctx context.Context, program string) (string, error) {
	if !slices.Contains(t.programs, program) {
		return "", fmt.Errorf("%s has no program %q, only %q", t, program, t.programs)
	}
	cache, err := CacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, t.String())
	if err := t.ensure(ctx, dir); err != nil {
		return "", fmt.Errorf("install %s: %w", t, err)
	}
	return filepath.Join(dir, "bin", program), nil
}

// CacheDir returns the directory that holds the installed tools, and creates it if necessary.
func CacheDir() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "harvester-guardrails")
	return dir, os.MkdirAll(dir, 0o755)
}

func (t Tool) ensure(ctx context.Context, dir string) error {
	if t.check(dir) == nil {
		return nil
	}
	lock, err := acquire(ctx, dir+".lock")
	if err != nil {
		return err
	}
	defer lock.Close()
	if t.check(dir) == nil {
		return nil
	}

	// The rename at the end keeps an interrupted installation from ever looking complete.
	staging := dir + ".partial"
	if err := os.RemoveAll(staging); err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	fmt.Fprintf(os.Stderr, "Installing %s in %s\n", t, dir)
	if err := t.install(ctx, staging); err != nil {
		return err
	}
	if err := t.check(staging); err != nil {
		return err
	}
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.Rename(staging, dir)
}

func (t Tool) check(dir string) error {
	for _, program := range t.programs {
		if _, err := os.Stat(filepath.Join(dir, "bin", program)); err != nil {
			return fmt.Errorf("%s is missing: %w", program, err)
		}
	}
	return nil
}

func (t Tool) install(ctx context.Context, dir string) error {
	micromamba, err := exec.LookPath("micromamba")
	if err != nil {
		return t.download(ctx, filepath.Join(dir, "bin"))
	}
	args := []string{"create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix", dir}
	for _, name := range t.condaPackages {
		args = append(args, name+"=="+t.version)
	}
	if output, err := exec.CommandContext(ctx, micromamba, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("micromamba: %w\n%s", err, output)
	}
	if t.notInConda != "" {
		return t.fromSystem(ctx, t.notInConda, filepath.Join(dir, "bin"))
	}
	return nil
}

// acquire takes an exclusive lock, which lasts until the file is closed or the process ends.
func acquire(ctx context.Context, path string) (*os.File, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	for {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			select {
			case <-time.After(100 * time.Millisecond):
				continue
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		return nil, errors.Join(fmt.Errorf("lock %s: %w", path, err), file.Close())
	}
}
