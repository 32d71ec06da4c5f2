package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"time"

	"go.yaml.in/yaml/v3"
)

// chart is packaged here because `helm package` does not give the same bytes twice.
type chart struct {
	version         string
	imageRepository string
	files           map[string][]byte
}

// loadChart reads a chart directory. An empty version or imageRepository
// keeps the chart's own.
func loadChart(dir, version, imageRepository string) (*chart, error) {
	ignore, err := readHelmignore(dir)
	if err != nil {
		return nil, err
	}
	c := &chart{files: map[string][]byte{}}
	if err := c.readDir(dir, "", ignore); err != nil {
		return nil, err
	}
	delete(c.files, addonSource)

	if c.version, err = c.override("Chart.yaml", "version", version); err != nil {
		return nil, err
	}
	if !versionPattern.MatchString(c.version) {
		return nil, fmt.Errorf("version %q in Chart.yaml is not like 1.2.3 or 1.2.3-rc.1", c.version)
	}
	if _, err = c.override("Chart.yaml", "appVersion", c.version); err != nil {
		return nil, err
	}
	if c.imageRepository, err = c.override("values.yaml", "image.repository", imageRepository); err != nil {
		return nil, err
	}
	if c.imageRepository == "" {
		return nil, errors.New("the chart names no image; set --image-repository")
	}
	return c, nil
}

// readDir follows symbolic links, as Helm does: chart/policies is one.
func (c *chart) readDir(root, dir string, ignore helmignore) error {
	entries, err := os.ReadDir(filepath.Join(root, dir))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		info, err := os.Stat(filepath.Join(root, name))
		switch {
		case err != nil:
		case ignore.matches(name, info.IsDir()):
		case info.IsDir():
			err = c.readDir(root, name, ignore)
		default:
			c.files[name], err = os.ReadFile(filepath.Join(root, name))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *chart) override(name, key, value string) (inForce string, err error) {
	if c.files[name], inForce, err = overrideScalar(c.files[name], key, value); err != nil {
		return "", fmt.Errorf("chart/%s: %w", name, err)
	}
	return inForce, nil
}

type repositoryIndex struct {
	APIVersion string                  `yaml:"apiVersion"`
	Entries    map[string][]indexEntry `yaml:"entries"`
	Generated  time.Time               `yaml:"generated"`
}

type indexEntry struct {
	// Metadata is Chart.yaml, passed through whole.
	Metadata map[string]yaml.Node `yaml:",inline"`
	Created  time.Time            `yaml:"created"`
	Digest   string               `yaml:"digest"`
	URLs     []string             `yaml:"urls"`
}

// repository returns the packaged chart and an index. The index points at the
// package by a relative URL, so the pair can be copied to any web server.
func (c *chart) repository() ([]file, error) {
	var files []file
	for name, data := range c.files {
		files = append(files, file{name: path.Join(project, name), data: data})
	}
	archive, err := gzippedTarball(files)
	if err != nil {
		return nil, err
	}
	name := fmt.Sprintf("%s-%s.tgz", project, c.version)

	entry := indexEntry{Created: timestamp, Digest: fmt.Sprintf("%x", sha256.Sum256(archive)), URLs: []string{name}}
	if err := yaml.Unmarshal(c.files["Chart.yaml"], &entry.Metadata); err != nil {
		return nil, fmt.Errorf("chart/Chart.yaml: %w", err)
	}
	index, err := yaml.Marshal(repositoryIndex{APIVersion: "v1", Entries: map[string][]indexEntry{project: {entry}}, Generated: timestamp})
	if err != nil {
		return nil, err
	}
	return []file{{name: name, data: archive}, {name: "index.yaml", data: index}}, nil
}
