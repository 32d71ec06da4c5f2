package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const project = "harvester-guardrails"

// release builds everything before it writes or pushes anything, so a failed
// build leaves an earlier release whole.
func release(ctx context.Context, opts options, log io.Writer) error {
	version, imageRepository, err := chartDefaults(opts)
	if err != nil {
		return err
	}
	artifacts, err := chartArtifacts(ctx, opts, version, imageRepository)
	if err != nil {
		return err
	}
	licenseText, err := os.ReadFile(filepath.Join(opts.source, "LICENSE"))
	if err != nil {
		return err
	}
	license := file{name: "LICENSE", data: licenseText}

	var servers, clis []binary
	for _, target := range opts.platforms {
		_, _ = fmt.Fprintln(log, "building", target)
		cli, err := compile(ctx, opts.source, cliCommand, version, target)
		if err != nil {
			return err
		}
		archive, err := cliArchive(cli, license, version)
		if err != nil {
			return err
		}
		clis, artifacts = append(clis, cli), append(artifacts, archive)
		if hasImage(target) {
			server, err := compile(ctx, opts.source, serverCommand, version, target)
			if err != nil {
				return err
			}
			servers = append(servers, server)
		}
	}

	var images []namedImage
	for _, wanted := range []struct {
		programs                  []binary
		repository, archive, list string
	}{
		{servers, imageRepository, project, "images.txt"},
		{slices.DeleteFunc(slices.Clone(clis), func(cli binary) bool { return !hasImage(cli.platform) }), imageRepository + "-cli", cliCommand, "cli-image.txt"},
	} {
		index, err := buildImage(wanted.programs, license, version)
		if err != nil {
			return err
		}
		image := namedImage{index, wanted.repository + ":" + version}
		files, err := imageArtifacts(image, version, fmt.Sprintf("%s_%s_image.tar", wanted.archive, version), wanted.list)
		if err != nil {
			return err
		}
		images, artifacts = append(images, image), append(artifacts, files...)
	}
	bom, err := sbom(append(servers, clis...), version)
	if err != nil {
		return err
	}
	artifacts = append(artifacts, bom)
	return publish(ctx, opts, append(artifacts, checksums(artifacts)), images, log)
}

func publish(ctx context.Context, opts options, artifacts []file, images []namedImage, log io.Writer) error {
	if err := os.MkdirAll(opts.out, 0o755); err != nil {
		return err
	}
	for _, artifact := range sortedByName(artifacts) {
		path := filepath.Join(opts.out, artifact.name)
		if err := os.WriteFile(path, artifact.data, artifact.mode()); err != nil {
			return err
		}
		_, _ = fmt.Fprintln(log, "wrote", path)
	}
	if opts.chartRepository == placeholderChartRepository {
		_, _ = fmt.Fprintln(log, "note: the Addon names a placeholder repository; set --chart-repository before you apply it")
	}
	if opts.imageRepository == "" {
		_, _ = fmt.Fprintf(log, "note: the image is named %s; set --image-repository to one that your nodes can pull\n", images[0].reference)
	}
	if !opts.push {
		return nil
	}
	for _, image := range images {
		if err := pushImage(ctx, image.ImageIndex, image.reference); err != nil {
			return err
		}
		_, _ = fmt.Fprintln(log, "pushed", image.reference)
	}
	return nil
}

// checksums is in the format that `sha256sum --check` reads.
func checksums(artifacts []file) file {
	var lines strings.Builder
	for _, artifact := range sortedByName(artifacts) {
		fmt.Fprintf(&lines, "%x  %s\n", sha256.Sum256(artifact.data), artifact.name)
	}
	return file{name: "checksums.txt", data: []byte(lines.String())}
}
