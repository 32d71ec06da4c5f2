package tools

import (
	"context"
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
	if err := t.unpackDebian(ctx, program, bin); err != nil {
		return fmt.Errorf("put %s on the PATH: %w", program, err)
	}
	return nil
}

// fetchPackage keeps package lists of its own, since a fresh machine has none and only root may update the system's.
// Newer releases of Debian give the program ($1) a package apart from the tool's ($2).
const fetchPackage = `
apt() { apt-get -qq -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD/cache" "$@"; }
mkdir -p lists/partial cache/archives/partial
apt update
{ apt download "$1" || apt download "$2"; } && dpkg-deb --extract ./*.deb .`

func (t Tool) unpackDebian(ctx context.Context, program, bin string) error {
	dir, err := os.MkdirTemp(filepath.Dir(bin), "deb")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	cmd := exec.CommandContext(ctx, "sh", "-c", fetchPackage, "sh", program, t.name)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("unpack its package: %w\n%s", err, output)
	}
	return os.Rename(filepath.Join(dir, "usr", "bin", program), filepath.Join(bin, program))
}
