package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"

	ocitar "github.com/google/go-containerregistry/pkg/v1/tarball"
)

// imageUser is numeric so that the kubelet can verify runAsNonRoot.
const imageUser = "65532:65532"

// buildImage needs no base image: both programs are static, and trust only the cluster's CA, which a service account
// or a kubeconfig gives them.
func buildImage(programs []binary, license file, version string) (v1.ImageIndex, error) {
	index := mutate.IndexMediaType(empty.Index, types.OCIImageIndex)
	for _, program := range programs {
		image, err := platformImage(program, license, version)
		if err != nil {
			return nil, fmt.Errorf("assemble the %s image: %w", program.platform, err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add:        image,
			Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: program.platform.os, Architecture: program.platform.arch}},
		})
	}
	return index, nil
}

func platformImage(program binary, license file, version string) (v1.Image, error) {
	files, workingDir := []file{license, {name: program.command, data: program.data, executable: true}}, ""
	if program.command == cliCommand {
		// Long standard input passes through a temporary file.
		files, workingDir = append(files, file{name: "tmp/", shared: true}), "/work"
	}
	content, err := gzippedTarball(files)
	if err != nil {
		return nil, err
	}
	layer, err := ocitar.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(content)), nil
	}, ocitar.WithMediaType(types.OCILayer))
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS:           program.platform.os,
		Architecture: program.platform.arch,
		Created:      v1.Time{Time: timestamp},
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User:       imageUser,
			WorkingDir: workingDir,
			Entrypoint: []string{"/" + program.command},
			Labels: map[string]string{
				"org.opencontainers.image.title":    project,
				"org.opencontainers.image.version":  version,
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.Append(base, mutate.Addendum{Layer: layer, History: v1.History{Created: v1.Time{Time: timestamp}}})
}

// A namedImage is the server's or the CLI's.
type namedImage struct {
	v1.ImageIndex
	reference string
}

// imageArtifacts returns the OCI archive, and a list that names the image by digest.
func imageArtifacts(image namedImage, version, archiveName, listName string) ([]file, error) {
	archive, err := ociArchive(image.ImageIndex, image.reference, version)
	if err != nil {
		return nil, fmt.Errorf("write the OCI archive: %w", err)
	}
	digest, err := image.Digest()
	if err != nil {
		return nil, err
	}
	return []file{{name: archiveName, data: archive}, {name: listName, data: fmt.Appendf(nil, "%s@%s\n", image.reference, digest)}}, nil
}

func ociArchive(image v1.ImageIndex, reference, version string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "guardrails-dist-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()

	store, err := layout.Write(dir, empty.Index)
	if err != nil {
		return nil, err
	}
	// containerd names an imported image after the first annotation.
	if err := store.AppendIndex(image, layout.WithAnnotations(map[string]string{
		"io.containerd.image.name":          reference,
		"org.opencontainers.image.ref.name": version,
	})); err != nil {
		return nil, err
	}
	files, err := readFiles(dir)
	if err != nil {
		return nil, err
	}
	return tarball(files)
}

func pushImage(ctx context.Context, image v1.ImageIndex, reference string) error {
	tag, err := name.NewTag(reference, name.StrictValidation)
	if err != nil {
		return err
	}
	if err := remote.WriteIndex(tag, image, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return fmt.Errorf("push %s: %w", reference, err)
	}
	return nil
}
