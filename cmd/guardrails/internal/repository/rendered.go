package repository

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

const originAnnotation = "config.kubernetes.io/origin"

// sources finds the documents that objects were built from. It reads each file once.
type sources map[string][]*manifest.Document

// point leads findings about d to a file. A build may have added to the name.
func (s sources) point(d *manifest.Document, file string) {
	if _, read := s[file]; !read {
		text, _ := loadText(file) // Without it, the findings get the first line.
		s[file] = manifest.Parse(file, text).Documents
	}
	var best *manifest.Document
	for _, source := range s[file] {
		if source.Kind == d.Kind && (best == nil || strings.Contains(d.Name, source.Name) && (len(source.Name) > len(best.Name) || !strings.Contains(d.Name, best.Name))) {
			best = source
		}
	}
	d.PointAt(file, best)
}

// pointAtSources follows what Helm and kustomize say in their output about where an object came from.
func pointAtSources(piped []*manifest.Document) {
	known, found := sources{}, map[string]string{}
	for _, d := range piped {
		written := d.SourceComment()
		if written == "" {
			written = originOf(d)
		}
		if written != "" {
			if found[written] == "" {
				found[written] = locate(written)
			}
			known.point(d, found[written])
		}
	}
}

func originOf(d *manifest.Document) string {
	var annotated object.Namespace // It has only metadata.
	var origin struct{ Path, Repo string }
	if !bytes.Contains(d.JSON, []byte(originAnnotation)) || object.Unmarshal(d.JSON, &annotated) != nil ||
		yaml.Unmarshal([]byte(annotated.Annotations[originAnnotation]), &origin) != nil || origin.Repo != "" {
		return ""
	}
	return origin.Path
}

// locate looks near the working directory for a path that starts at a chart's name or at an overlay, which the pipe does not name.
func locate(written string) string {
	_, inChart, _ := strings.Cut(written, "/")
	bare := strings.TrimLeft(written, "./")
	if _, err := os.Stat(written); err == nil {
		return written
	}
	for _, tail := range []string{bare, inChart} {
		for _, depth := range []string{"", "*", "*/*", "*/*/*"} {
			// A name that is no valid pattern matches nothing.
			if matches, _ := filepath.Glob(filepath.Join(depth, tail)); len(matches) == 1 && tail != "" {
				return matches[0]
			}
		}
	}
	return written
}
