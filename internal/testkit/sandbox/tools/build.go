package tools

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Build compiles cmd/<name> of the checkout at root, unless it is up to date, and returns the program's path.
// A caller that runs under the race detector gets a program that does too. Any number of processes may call it at once.
func Build(ctx context.Context, root, name string) (string, error) {
	program, args := filepath.Join(root, "bin", "sandbox", name), []string{"build", "-buildvcs=false"}
	if raceDetector {
		program, args = program+"-race", append(args, "-race")
	}
	if err := os.MkdirAll(filepath.Dir(program), 0o755); err != nil {
		return "", err
	}
	lock, err := acquire(ctx, program+".lock")
	if err != nil {
		return "", err
	}
	defer lock.Close()
	cmd := exec.CommandContext(ctx, "go", append(args, "-o", program, "./cmd/"+name)...)
	cmd.Dir = root
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", name, err, output)
	}
	return program, nil
}
