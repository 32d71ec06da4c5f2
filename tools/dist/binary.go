package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const (
	cliCommand    = "guardrails"
	pluginCommand = "kubectl-guardrails"
	serverCommand = "guardrails-webhook"

	modulePath = "github.com/harvester-guardrails/harvester-guardrails"
)

type binary struct {
	command  string
	platform platform
	data     []byte
}

func compile(ctx context.Context, source, command, version string, target platform) (binary, error) {
	dir, err := os.MkdirTemp("", "guardrails-dist-")
	if err != nil {
		return binary{}, err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	// Without VCS stamps, a source archive builds the same bytes as a checkout.
	path := filepath.Join(dir, command)
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false",
		"-ldflags", "-s -w -X "+modulePath+"/internal/version.Version="+version, "-o", path, "./cmd/"+command)
	build.Dir = source
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+target.os, "GOARCH="+target.arch, "GOAMD64=v1", "GOARM64=v8.0")
	if output, err := build.CombinedOutput(); err != nil {
		return binary{}, fmt.Errorf("build %s for %s: %w\n%s", command, target, err, output)
	}
	data, err := os.ReadFile(path)
	return binary{command: command, platform: target, data: data}, err
}

// cliArchive holds the CLI under its own name and as a kubectl plugin.
func cliArchive(cli binary, license file, version string) (file, error) {
	base := fmt.Sprintf("%s_%s_%s_%s", cliCommand, version, cli.platform.os, cli.platform.arch)
	if cli.platform.os == "windows" {
		data, err := zipArchive([]file{
			license,
			{name: cliCommand + ".exe", data: cli.data, executable: true},
			{name: pluginCommand + ".exe", data: cli.data, executable: true},
		})
		return file{name: base + ".zip", data: data}, err
	}
	data, err := gzippedTarball([]file{
		license,
		{name: cliCommand, data: cli.data, executable: true},
		{name: pluginCommand, linkTo: cliCommand, executable: true},
	})
	return file{name: base + ".tar.gz", data: data}, err
}
