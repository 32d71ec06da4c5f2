package tools

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// fromSystem supplies a program that conda-forge's build leaves out: the one on the PATH, or else the one in
// the distribution's package, which is unpacked and not installed. Either may differ from the pinned version.
func (t Tool) fromSystem(ctx context.Context, program, bin string) error {
	if path, err := exec.LookPath(program); err == nil {
		return os.Symlink(path, filepath.Join(bin, program))
	}
	if _, err := exec.LookPath("apt-get"); err != nil {
		return t.download(ctx, bin)
	}
	// Newer releases of Debian give the program a package of its own.
	var errs []error
	for _, name := range []string{program, t.name} {
		err := unpackDebian(ctx, name, program, bin)
		if err == nil {
			return nil
		}
		errs = append(errs, err)
	}
	return fmt.Errorf("put %s on the PATH, or run apt-get update: %w", program, errors.Join(errs...))
}

func unpackDebian(ctx context.Context, name, program, bin string) error {
	dir, err := os.MkdirTemp(filepath.Dir(bin), "deb")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	cmd := exec.CommandContext(ctx, "sh", "-c", `apt-get download "$0" && dpkg-deb --extract ./*.deb .`, name)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("unpack package %s: %w\n%s", name, err, output)
	}
	return os.Rename(filepath.Join(dir, "usr", "bin", program), filepath.Join(bin, program))
}
