package main

import (
	"bytes"
	"fmt"
	"os"
)

// addonSource lies in the chart's directory but is no part of the chart.
const addonSource = "addon.yaml"

// sourceOnlyComment would mislead a reader of the built manifest.
const sourceOnlyComment = "  # `make dist` sets repo and version.\n"

func addonManifest(path, repository, version string) (file, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return file{}, err
	}
	if text, _, err = overrideScalar(text, "spec.repo", repository); err != nil {
		return file{}, fmt.Errorf("%s: %w", path, err)
	}
	if text, _, err = overrideScalar(text, "spec.version", version); err != nil {
		return file{}, fmt.Errorf("%s: %w", path, err)
	}
	return file{name: "addon.yaml", data: bytes.Replace(text, []byte(sourceOnlyComment), nil, 1)}, nil
}
