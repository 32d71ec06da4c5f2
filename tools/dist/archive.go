package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"
)

// timestamp stands in for every date, to keep builds reproducible. Zip cannot
// hold one before 1980.
var timestamp = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

type file struct {
	name       string
	data       []byte
	executable bool
	// linkTo makes this a symbolic link. Only tar archives honour it.
	linkTo string
	// shared makes this a directory that anyone may write to, also only in a tar archive.
	shared bool
}

func (f file) mode() fs.FileMode {
	if f.executable {
		return 0o755
	}
	return 0o644
}

// readFiles returns the files under a directory, named by their paths in it.
func readFiles(dir string) (files []file, err error) {
	root := os.DirFS(dir)
	err = fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(root, path)
		files = append(files, file{name: path, data: data})
		return err
	})
	return files, err
}

func sortedByName(files []file) []file {
	return slices.SortedFunc(slices.Values(files), func(a, b file) int { return strings.Compare(a.name, b.name) })
}

func tarball(files []file) ([]byte, error) {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, f := range sortedByName(files) {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: f.name, Mode: int64(f.mode()), Size: int64(len(f.data)), ModTime: timestamp}
		if f.linkTo != "" {
			header.Typeflag, header.Linkname = tar.TypeSymlink, f.linkTo
		} else if f.shared {
			header.Typeflag, header.Mode = tar.TypeDir, 0o1777
		}
		if err := archive.WriteHeader(header); err != nil {
			return nil, fmt.Errorf("archive %s: %w", f.name, err)
		}
		if _, err := archive.Write(f.data); err != nil {
			return nil, fmt.Errorf("archive %s: %w", f.name, err)
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}

func gzippedTarball(files []file) ([]byte, error) {
	plain, err := tarball(files)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	compressor := gzip.NewWriter(&out)
	if _, err := compressor.Write(plain); err != nil {
		return nil, err
	}
	err = compressor.Close()
	return out.Bytes(), err
}

func zipArchive(files []file) ([]byte, error) {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, f := range sortedByName(files) {
		header := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: timestamp}
		header.SetMode(f.mode())
		entry, err := archive.CreateHeader(header)
		if err != nil {
			return nil, fmt.Errorf("archive %s: %w", f.name, err)
		}
		if _, err := entry.Write(f.data); err != nil {
			return nil, fmt.Errorf("archive %s: %w", f.name, err)
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}
