package repository

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
)

// A kustomization is one folder's, as it is written.
type kustomization struct {
	// fields are untyped, so that kustomize gets back all that it may know.
	fields map[string]any
	files  []string
	bases  []string
	// leftOut names what is not fetched or run.
	leftOut []string
}

// kustomizations are those of a tree, and all that they use. Keys are absolute paths.
type kustomizations struct {
	given    []file
	byFolder map[string]*kustomization
	used     map[string]bool
}

func isKustomization(path string) bool {
	if !slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path)) {
		return false
	}
	// Flux's object of the same kind is often saved under this name.
	text, _ := loadText(path)
	return !fluxKustomization.Match(text)
}

var (
	fluxKustomization = regexp.MustCompile(`(?m)^apiVersion: *["']?kustomize\.toolkit\.fluxcd\.io`)
	// remote covers every form that kustomize would hand to git or fetch.
	remote = regexp.MustCompile(`(?i)://|^git::|^[^/]*@|^github\.com[/:]`)
)

func newKustomizations(given []file) *kustomizations {
	k := &kustomizations{given: given, byFolder: map[string]*kustomization{}, used: map[string]bool{}}
	for _, f := range given {
		k.load(filepath.Dir(manifest.Absolute(f.path)))
	}
	return k
}

func (k *kustomizations) uses(path string) bool { return k.used[manifest.Absolute(path)] }

func (k *kustomizations) isIn(path string) bool {
	return k.byFolder[filepath.Dir(manifest.Absolute(path))] != nil
}

func (k *kustomizations) load(folder string) {
	if k.byFolder[folder] != nil {
		return
	}
	loaded := &kustomization{}
	k.byFolder[folder] = loaded
	for _, name := range konfig.RecognizedKustomizationFileNames() {
		// The build reports one that cannot be read.
		if text, err := loadText(filepath.Join(folder, name)); err == nil {
			loaded.read(folder, text)
		}
	}
	for _, path := range slices.Concat(loaded.files, loaded.bases) {
		k.used[path] = true
	}
	for _, base := range loaded.bases {
		k.load(base)
	}
}

// pathFields can name a file that holds objects, or parts of them.
var pathFields = []string{
	"resources", "bases", "patches", "patchesStrategicMerge", "patchesJson6902", "transformers", "generators", "validators", "replacements",
	"crds", "configurations", "openapi",
}

// read notes what a kustomization uses, and takes out what would reach the network or run a program.
func (k *kustomization) read(folder string, text []byte) {
	if yaml.Unmarshal(text, &k.fields) != nil || k.fields == nil {
		return
	}
	for _, key := range pathFields {
		k.files = append(k.files, filesNamed(folder, k.fields[key])...)
	}
	for _, key := range []string{"resources", "bases", "components", "transformers"} {
		k.remove(key, func(entry any) bool {
			path, _ := entry.(string)
			// A transformer may be written out in place.
			if remote.MatchString(path) && (key != "transformers" || !strings.Contains(path, "kind:")) {
				k.leftOut = append(k.leftOut, fmt.Sprintf("%.200s is remote, and is not fetched", withoutLogin(strings.TrimSpace(path))))
				return true
			} else if path != "" && manifest.IsFolder(filepath.Join(folder, path)) {
				k.bases = append(k.bases, filepath.Join(folder, path))
			}
			return false
		})
	}
	for _, key := range []string{"helmCharts", "helmChartInflationGenerator", "generators", "validators"} {
		if entries, _ := k.fields[key].([]any); len(entries) > 0 {
			k.leftOut = append(k.leftOut, "what is under "+key+" needs another program, and is not run")
		}
		delete(k.fields, key)
	}
	// Secrets are often kept out of the repository, and no rule reads them.
	k.remove("secretGenerator", func(entry any) bool {
		generator, _ := entry.(map[string]any)
		return slices.ContainsFunc([]any{generator["files"], generator["envs"]}, func(sources any) bool {
			list, _ := sources.([]any)
			return len(filesNamed(folder, list)) < len(list)
		})
	})
	k.fields["buildMetadata"] = []string{"originAnnotations"}
}

var login = regexp.MustCompile(`://[^/]*@`)

func withoutLogin(url string) string { return login.ReplaceAllString(url, "://") }

func (k *kustomization) remove(key string, unwanted func(entry any) bool) {
	if entries, isList := k.fields[key].([]any); isList {
		k.fields[key] = slices.DeleteFunc(entries, unwanted)
	}
}

// filesNamed lists the files that exist among those that a field names, at any depth.
func filesNamed(folder string, node any) (files []string) {
	switch node := node.(type) {
	case map[string]any:
		for _, value := range node {
			files = append(files, filesNamed(folder, value)...)
		}
	case []any:
		for _, item := range node {
			files = append(files, filesNamed(folder, item)...)
		}
	case string:
		path := filepath.Join(folder, node[strings.IndexByte(node, '=')+1:])
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			files = append(files, path)
		}
	}
	return files
}

// reach lists a folder's kustomization and those below it, each once.
func (k *kustomizations) reach(folder string, reached []string) []string {
	if slices.Contains(reached, folder) {
		return reached
	}
	reached = append(reached, folder)
	for _, base := range k.byFolder[folder].bases {
		reached = k.reach(base, reached)
	}
	return reached
}
