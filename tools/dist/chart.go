package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox/tools"
)

// chartDefaults returns the chart's own version and image repository, where the options name none.
func chartDefaults(opts options) (version, imageRepository string, err error) {
	var own struct {
		Version string
		Image   struct{ Repository string }
	}
	for _, name := range []string{"Chart.yaml", "values.yaml"} {
		text, err := os.ReadFile(filepath.Join(opts.source, "chart", name))
		if err = cmp.Or(err, yaml.Unmarshal(text, &own)); err != nil {
			return "", "", fmt.Errorf("chart/%s: %w", name, err)
		}
	}
	if version = cmp.Or(opts.version, own.Version); !versionPattern.MatchString(version) {
		return "", "", fmt.Errorf("version %q in Chart.yaml is not like 1.2.3 or 1.2.3-rc.1", version)
	}
	return version, cmp.Or(opts.imageRepository, own.Image.Repository), nil
}

// chartArtifacts returns the packaged chart, its index and the Addon. The index points at the package by a relative
// URL, so the files can be copied to any web server. Helm runs as a program, because its library would raise the
// versions of modules that the server links.
func chartArtifacts(ctx context.Context, opts options, version, imageRepository string) ([]file, error) {
	helm, err := tools.Helm4.Path(ctx, "helm")
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "guardrails-dist-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	at := func(name string) string { return filepath.Join(dir, name) }
	run := func(args ...string) error {
		command := exec.CommandContext(ctx, helm, args...)
		command.Dir, command.Env = dir, []string{"HOME=" + dir}
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("helm %s: %w\n%s", args[0], err, output)
		}
		return nil
	}

	// chart/policies links to the second folder.
	err = errors.Join(os.CopyFS(at("chart"), os.DirFS(filepath.Join(opts.source, "chart"))),
		os.CopyFS(at("policies"), os.DirFS(filepath.Join(opts.source, "policies"))))
	if err != nil {
		return nil, err
	}
	date := timestamp.Format(time.RFC3339)
	if err := cmp.Or(
		setValue(at("chart/values.yaml"), "repository", imageRepository),
		// Helm writes each file's date into the package.
		filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			return cmp.Or(err, os.Chtimes(path, timestamp, timestamp))
		}),
		run("package", "chart", "--version", version, "--app-version", version, "--destination", "out"),
		run("repo", "index", "out"),
		setValue(at("out/index.yaml"), "created", date),
		setValue(at("out/index.yaml"), "generated", date),
		setValue(at("chart/addon.yaml"), "repo", opts.chartRepository),
		setValue(at("chart/addon.yaml"), "version", version),
	); err != nil {
		return nil, err
	}
	addon, err := os.ReadFile(at("chart/addon.yaml"))
	addon = bytes.Replace(addon, []byte("  # `make dist` sets repo and version.\n"), nil, 1)
	files, readErr := readFiles(at("out"))
	return append(files, file{name: "addon.yaml", data: addon}), cmp.Or(err, readErr)
}

// setValue rewrites the one line of a YAML file that has this key. Encoding the file anew would lose its layout.
func setValue(path, key, value string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	found := regexp.MustCompile(`(?m)^ *`+key+`: (\S+)`).FindAllSubmatchIndex(text, -1)
	if len(found) != 1 {
		return fmt.Errorf("%s must have exactly one `%s: value` on a line of its own", filepath.Base(path), key)
	}
	return os.WriteFile(path, fmt.Append(nil, string(text[:found[0][2]]), strconv.Quote(value), string(text[found[0][3]:])), 0o644)
}
