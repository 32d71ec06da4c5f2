package repository

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
)

const ignoreFile = ".guardrailsignore"

type file struct {
	path string
	// name is the argument's position and the path below it, which another version of the same files has too.
	name string
	// found says that it was not named itself, and so need not be a manifest.
	found bool
}

// A tree is what some paths stand for, sorted by kind.
type tree struct {
	files, kustomizations []file
	charts, excluded      []string
	// links lead to folders, and are not followed.
	links    []string
	problems []manifest.Problem

	patterns []gitignore.Pattern
	seen     map[string]bool
}

func newTree(paths, exclude []string) *tree {
	t := &tree{seen: map[string]bool{}}
	for i, path := range paths {
		t.patterns = nil
		isFolder := manifest.IsFolder(path)
		if isFolder {
			t.readIgnoreFilesAbove(path)
		}
		var flags []gitignore.Pattern
		for _, pattern := range exclude {
			pattern = strings.TrimPrefix(filepath.ToSlash(pattern), "./")
			flags = append(flags, gitignore.ParsePattern(pattern, steps(".")))
			if isFolder {
				flags = append(flags, gitignore.ParsePattern(pattern, steps(path)))
			}
		}
		excluded := func(below string, isFolder bool) bool {
			return below != "-" && gitignore.NewMatcher(slices.Concat(t.patterns, flags)).Match(steps(below), isFolder)
		}
		visit := func(below string, isFolder bool) bool {
			if excluded(below, isFolder) {
				t.excluded = append(t.excluded, below)
				return false
			}
			name, _ := filepath.Rel(path, below) // One is below the other.
			return t.add(file{below, filepath.Join(strconv.Itoa(i), name), below != path}, isFolder)
		}
		if visit(path, isFolder) && isFolder {
			links, problems := manifest.Walk(path, visit)
			t.problems = append(t.problems, problems...)
			t.links = append(t.links, slices.DeleteFunc(links, func(link string) bool { return excluded(link, true) })...)
		}
	}
	return t
}

func steps(path string) []string {
	return strings.FieldsFunc(filepath.ToSlash(manifest.Absolute(path)), func(r rune) bool { return r == '/' })
}

// readIgnoreFilesAbove starts at the working directory, if the folder is below that.
func (t *tree) readIgnoreFilesAbove(folder string) {
	if below, err := filepath.Rel(manifest.Absolute("."), manifest.Absolute(folder)); err == nil && filepath.IsLocal(below) && below != "." {
		t.readIgnoreFilesAbove(filepath.Dir(below))
		t.readIgnoreFile(filepath.Dir(below))
	}
}

func (t *tree) readIgnoreFile(folder string) {
	path := filepath.Join(folder, ignoreFile)
	text, err := loadText(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.problems = append(t.problems, manifest.FileProblem(path, err))
	}
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimRight(line, "\r\n"); strings.TrimSpace(line) != "" && !strings.HasPrefix(line, "#") {
			t.patterns = append(t.patterns, gitignore.ParsePattern(line, steps(folder)))
		}
	}
}

// loadText reads a file that another names. Unlike one on the command line, it must not be a pipe.
func loadText(path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, errors.New("is not a regular file")
	}
	_, data, err := manifest.Load(manifest.Absolute(path), nil)
	if err != nil {
		return nil, err
	}
	return manifest.Text(data)
}

// add reports whether a folder is to be entered.
func (t *tree) add(f file, isFolder bool) bool {
	if t.seen[manifest.Absolute(f.path)] {
		return false
	}
	t.seen[manifest.Absolute(f.path)] = true
	switch base, parent := filepath.Base(f.path), filepath.Dir(f.path); {
	case isFolder && (base == "templates" || base == "charts") && isChart(parent) && f.found:
		return false
	case isFolder:
		if t.readIgnoreFile(f.path); isChart(f.path) {
			t.charts = append(t.charts, f.path)
		}
	case isKustomization(f.path):
		f.name = filepath.Dir(f.name)
		t.kustomizations = append(t.kustomizations, f)
	case !f.found || manifest.HasManifestName(base) || slices.Contains(templateExtensions, strings.ToLower(filepath.Ext(base))):
		t.files = append(t.files, f)
	}
	return true
}

// templateExtensions are those of files that are not read, and are reported if they hold a VM.
var templateExtensions = []string{".tf", ".tofu", ".tftpl", ".j2", ".jinja", ".jinja2", ".tpl", ".tmpl", ".gotmpl", ".template", ".in", ".jsonnet", ".libsonnet", ".cue"}

// unreadLinks lists the links to folders that hold a VM and were not read under their own name.
func (t *tree) unreadLinks() []string {
	return slices.DeleteFunc(t.links, func(link string) bool {
		target, _ := filepath.EvalSymlinks(link) // Walk has followed it once.
		return t.seen[manifest.Absolute(target)] || !anyMentionsVM(slices.DeleteFunc(filesBelow(link), func(path string) bool { return !manifest.HasManifestName(path) }))
	})
}

func isChart(folder string) bool {
	_, err := os.Stat(filepath.Join(folder, "Chart.yaml"))
	return err == nil
}

func filesBelow(folders ...string) (files []string) {
	for _, folder := range folders {
		// A folder that is missing has none.
		_, _ = manifest.Walk(folder, func(path string, isFolder bool) bool {
			if !isFolder {
				files = append(files, path)
			}
			return true
		})
	}
	return files
}
