package manifest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/parallel"
)

// Stdin is the file name of documents that came from standard input.
const Stdin = "<stdin>"

var errTooLarge = fmt.Errorf("larger than the limit of %d MiB; split it into several files", MaxFileBytes>>20)

// Read reads files, folders and, for "-", stdin. A folder stands for the .yaml, .yml and .json files below it, apart
// from hidden ones and those that hold no Kubernetes object at all. A file that is reached twice is read once.
func Read(paths []string, stdin io.Reader) Set {
	return merge(parallel.Map(expand(paths), func(in input) Set {
		if in.err != nil {
			return failed(fileProblem(in.path, in.err))
		}
		name, data, err := Load(in.path, stdin)
		if err != nil {
			return failed(fileProblem(name, err))
		}
		set := parse(name, data)
		if in.discovered && len(set.Documents) == 0 {
			set.foreign = nil
		}
		return set.strict()
	})...)
}

// Load returns the display name and the bytes of one file, or of stdin for "-", within MaxFileBytes.
func Load(path string, stdin io.Reader) (name string, data []byte, err error) {
	name, source := Stdin, stdin
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return path, nil, err
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Size() > MaxFileBytes {
			return path, nil, errTooLarge
		}
		name, source = path, file
	}
	if data, err = io.ReadAll(io.LimitReader(source, MaxFileBytes+1)); len(data) > MaxFileBytes {
		return name, nil, errTooLarge
	}
	return name, data, err
}

func fileProblem(path string, err error) Problem {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return Problem{File: path, Message: err.Error()}
}

type input struct {
	path string
	// discovered is set for a file that was found in a folder, not named.
	discovered bool
	err        error
}

func expand(paths []string) []input {
	var inputs []input
	for _, path := range paths {
		if info, err := os.Stat(path); path != "-" && err == nil && info.IsDir() {
			inputs = append(inputs, walk(path)...)
		} else {
			inputs = append(inputs, input{path: path})
		}
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(inputs, func(in input) bool {
		key, err := filepath.Abs(in.path)
		if err != nil {
			key = in.path
		}
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
}

// FilesIn returns the files that a folder stands for in Read.
func FilesIn(path string) (files []string, isFolder bool, err error) {
	if info, err := os.Stat(path); path == "-" || err != nil || !info.IsDir() {
		return nil, false, nil
	}
	for _, in := range walk(path) {
		if in.err != nil {
			return nil, true, fileProblem(in.path, in.err)
		}
		files = append(files, in.path)
	}
	return files, true, nil
}

// walk does not follow links to folders, so it cannot loop.
func walk(dir string) []input {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return []input{{path: dir, err: err}}
	}
	var inputs []input
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch {
		case strings.HasPrefix(entry.Name(), "."):
		case entry.IsDir():
			inputs = append(inputs, walk(path)...)
		case entry.Type()&^fs.ModeSymlink != 0: // Reading a pipe or a device could wait for ever.
		case slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			inputs = append(inputs, input{path: path, discovered: true})
		}
	}
	return inputs
}
