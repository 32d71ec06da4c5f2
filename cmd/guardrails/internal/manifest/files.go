package manifest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/parallel"
)

// Read reads files, folders, support bundles and, for "-", stdin. A folder stands for the .yaml, .yml and .json files
// below it, apart from hidden ones and those that hold no Kubernetes object at all. A file that is reached twice is read once.
func Read(paths []string, stdin io.Reader) Set {
	type input struct {
		path  string
		found bool
	}
	var inputs []input
	var all Set
	seen := map[string]bool{}
	for _, path := range paths {
		if set, isBundle := readBundle(path); isBundle {
			all = Merge(all, set)
			continue
		}
		files, isFolder, problems := filesIn(path)
		all.Problems = append(all.Problems, problems...)
		if !isFolder {
			files = []string{path}
		}
		for _, file := range files {
			if key := Absolute(file); !seen[key] {
				seen[key], inputs = true, append(inputs, input{file, isFolder})
			}
		}
	}
	return Merge(all, Merge(parallel.Map(inputs, func(in input) Set {
		name, data, err := Load(in.path, stdin)
		if err != nil {
			return failed(FileProblem(name, err))
		} else if in.found {
			return ParseFound(name, data)
		}
		return Parse(name, data)
	})...))
}

// Absolute is the same for two spellings of a path.
func Absolute(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

// FileProblem reports a file that cannot be read.
func FileProblem(path string, err error) Problem {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return Problem{File: path, Message: err.Error()}
}

// FilesIn returns the files that a folder stands for in Read.
func FilesIn(path string) (files []string, isFolder bool, err error) {
	files, isFolder, problems := filesIn(path)
	if len(problems) > 0 {
		return nil, true, problems[0]
	}
	return files, isFolder, nil
}

func filesIn(path string) (files []string, isFolder bool, problems []Problem) {
	if !IsFolder(path) {
		return nil, false, nil
	}
	_, problems = Walk(path, func(path string, isFolder bool) bool {
		if !isFolder && HasManifestName(path) {
			files = append(files, path)
		}
		return true
	})
	return files, true, problems
}

// IsFolder follows links.
func IsFolder(path string) bool {
	info, err := os.Stat(path)
	return path != "-" && err == nil && info.IsDir()
}

// HasManifestName goes by the file's extension.
func HasManifestName(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
}

// Walk visits the files and folders below dir by name, and enters a folder if visit returns true. It leaves out what is
// hidden, and pipes and devices, which could keep a reader waiting for ever. Links to folders could loop, so it only returns them.
func Walk(dir string, visit func(path string, isFolder bool) bool) (links []string, problems []Problem) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, []Problem{FileProblem(dir, err)}
	}
	for _, entry := range entries {
		path, mode := filepath.Join(dir, entry.Name()), entry.Type()
		if mode == fs.ModeSymlink {
			// A dangling link counts as a file, so that reading it says what is wrong.
			if target, err := os.Stat(path); err != nil || target.Mode().IsRegular() {
				mode = 0
			}
		}
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case mode.IsRegular():
			visit(path, false)
		case mode == fs.ModeSymlink && IsFolder(path):
			links = append(links, path)
		case mode.IsDir() && visit(path, true):
			moreLinks, moreProblems := Walk(path, visit)
			links, problems = append(links, moreLinks...), append(problems, moreProblems...)
		}
	}
	return links, problems
}
