package manifest

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/parallel"
)

// maxBundleBytes bounds the unpacked objects of a support bundle.
const maxBundleBytes = 4 * MaxFileBytes

// readBundle reads a Harvester support bundle, zipped or unpacked. Of its files only those under yamls hold objects.
func readBundle(name string) (set Set, isBundle bool) {
	var files fs.FS
	switch {
	case IsFolder(name):
		files = os.DirFS(name)
	case strings.EqualFold(filepath.Ext(name), ".zip"):
		archive, err := zip.OpenReader(name)
		if err != nil {
			return failed(FileProblem(name, err)), true
		}
		defer archive.Close()
		files = archive
	default:
		return Set{}, false
	}
	// The patterns are well-formed.
	here, _ := fs.Glob(files, "yamls/cluster")
	below, _ := fs.Glob(files, "supportbundle*/yamls/cluster")
	if len(here)+len(below) != 1 {
		return failed(Problem{File: name, Message: "this archive is no support bundle; unpack it first"}), !IsFolder(name)
	}
	var members []string
	var size int64
	err := fs.WalkDir(files, path.Dir(append(here, below...)[0]), func(member string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !HasManifestName(member) || slices.Contains(unreadInBundle, entry.Name()) {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			members, size = append(members, member), size+min(info.Size(), maxBundleBytes+1)
		}
		return err
	})
	if err != nil {
		return failed(FileProblem(name, err)), true
	} else if size > maxBundleBytes {
		return failed(Problem{File: name, Message: "its objects are larger than the limit of 1 GiB"}), true
	}
	return Merge(parallel.Map(members, func(member string) Set { return readMember(files, filepath.Join(name, member), member) })...), true
}

// unreadInBundle are large, and of no use to any rule.
var unreadInBundle = []string{"events.yaml", "customresourcedefinitions.yaml", "bundles.yaml", "contents.yaml", "apps.yaml", "secrets.yaml"}

func readMember(files fs.FS, name, member string) Set {
	file, err := files.Open(member)
	if err != nil {
		return failed(FileProblem(name, err))
	}
	defer file.Close()
	info, err := file.Stat()
	var data []byte
	if err == nil {
		data, err = readSized(file, info.Size())
	}
	if err != nil {
		return failed(FileProblem(name, err))
	}
	set := ParseFound(name, data)
	for _, d := range set.Documents {
		d.restoreEmpty()
	}
	return set
}

// A bundle writes "null" for an empty string, and for a null under a key of letters, also inside an annotation's JSON.
var (
	wasNull         = regexp.MustCompile(`("[a-zA-Z]+":)"null"`)
	wasEmbeddedNull = regexp.MustCompile(`(\\"[a-zA-Z]+\\":)\\"null\\"`)
)

// restoreEmpty undoes that. Where both are possible it writes a null, which reads as empty in any field.
func (d *Document) restoreEmpty() {
	if !bytes.Contains(d.JSON, []byte(`null`)) {
		return
	}
	restored := wasEmbeddedNull.ReplaceAll(wasNull.ReplaceAll(d.JSON, []byte("${1}null")), []byte("${1}null"))
	d.JSON = bytes.ReplaceAll(restored, []byte(`"null"`), []byte(`""`))
}
