package tools

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// A download is a program or a .tar.gz archive, with the SHA-256 list that its maker publishes for it.
type download struct{ url, checksums string }

func (t Tool) download(ctx context.Context, bin string) error {
	if err := os.MkdirAll(bin, 0o755); err != nil {
		return err
	}
	for _, d := range t.downloads {
		content, err := d.verified(ctx)
		if err != nil {
			return err
		}
		if strings.HasSuffix(d.url, ".tar.gz") {
			err = unpack(content, t.programs, bin)
		} else {
			err = os.WriteFile(filepath.Join(bin, path.Base(d.url)), content, 0o755)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", d.url, err)
		}
	}
	return nil
}

func (d download) verified(ctx context.Context) ([]byte, error) {
	list, err := get(ctx, d.checksums)
	if err != nil {
		return nil, err
	}
	want, found := checksumOf(path.Base(d.url), string(list))
	if !found {
		return nil, fmt.Errorf("%s has no checksum for %s", d.checksums, path.Base(d.url))
	}
	content, err := get(ctx, d.url)
	if err != nil {
		return nil, err
	}
	if got := fmt.Sprintf("%x", sha256.Sum256(content)); got != want {
		return nil, fmt.Errorf("%s has SHA-256 %s, but its maker publishes %s", d.url, got, want)
	}
	return content, nil
}

// checksumOf reads either the output of sha256sum or a file that holds a lone checksum.
func checksumOf(name, list string) (string, bool) {
	if fields := strings.Fields(list); len(fields) == 1 {
		return fields[0], true
	}
	for line := range strings.Lines(list) {
		if fields := strings.Fields(line); len(fields) == 2 && path.Base(strings.TrimPrefix(fields[1], "*")) == name {
			return fields[0], true
		}
	}
	return "", false
}

func get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("GET %s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}

func unpack(archive []byte, programs []string, bin string) error {
	stream, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return err
	}
	files := tar.NewReader(stream)
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		name := path.Base(header.Name)
		if header.Typeflag != tar.TypeReg || !slices.Contains(programs, name) {
			continue
		}
		content, err := io.ReadAll(files)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(bin, name), content, 0o755); err != nil {
			return err
		}
	}
}
