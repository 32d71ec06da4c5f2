package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// helmignore holds the patterns of a .helmignore file.
type helmignore []string

func readHelmignore(dir string) (helmignore, error) {
	text, err := os.ReadFile(filepath.Join(dir, ".helmignore"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	patterns := helmignore{"templates/.?*"} // Helm's built-in rule
	for line := range strings.Lines(string(text)) {
		pattern := strings.TrimSpace(line)
		if pattern == "" || strings.HasPrefix(pattern, "#") {
			continue
		}
		if _, err := path.Match(pattern, ""); err != nil || strings.HasPrefix(pattern, "!") || strings.Contains(pattern, "**") {
			return nil, fmt.Errorf(".helmignore: pattern %q is not a plain glob; ! and ** are not supported", pattern)
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

// matches follows Helm: a trailing slash means directories only, and a pattern
// with no other slash applies to base names at any depth.
func (h helmignore) matches(name string, isDir bool) bool {
	for _, pattern := range h {
		pattern, dirsOnly := strings.CutSuffix(pattern, "/")
		subject := name
		if !strings.Contains(pattern, "/") {
			subject = path.Base(name)
		}
		if matched, _ := path.Match(strings.TrimPrefix(pattern, "/"), subject); matched && (isDir || !dirsOnly) {
			return true
		}
	}
	return false
}
