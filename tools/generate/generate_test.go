package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const root = "../.."

func TestCommittedFilesAreCurrent(t *testing.T) {
	files, err := generate(root)
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range files {
		got, err := os.ReadFile(filepath.Join(root, path))
		if diff := cmp.Diff(string(want), string(got)); err != nil || diff != "" {
			t.Errorf("%s is stale; run make generate (error %v, -want +got):\n%s", path, err, diff)
		}
	}
}

func TestANewValueMustBeDescribed(t *testing.T) {
	for values, want := range map[string]string{
		"group:\n  key: text":        "group: key: needs a comment",
		"# Described.\nkey: []":      "key: needs a schema",
		"# Described.\nkey: text":    "",
		"g:\n  # Described.\n  k: v": "",
	} {
		_, err := valuesSchema([]byte(values))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%q: error = %v, want %q", values, err, want)
		}
	}
}
