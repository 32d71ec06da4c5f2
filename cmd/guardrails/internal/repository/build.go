package repository

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
)

// build adds a deployment for each kustomization that is applied by itself. It returns what those left out.
func (k *kustomizations) build(c *Contents) (leftOut []manifest.Problem) {
	if len(k.given) == 0 {
		return nil
	}
	defer isolate()()
	deployed, reached, known := map[string]bool{}, map[string]bool{}, sources{}
	deployEach := func(wanted func(folder string) bool) {
		for _, f := range k.given {
			if folder := filepath.Dir(manifest.Absolute(f.path)); !deployed[folder] && wanted(folder) {
				deployed[folder], leftOut = true, append(leftOut, k.deploy(c, f, known)...)
				for _, below := range k.reach(folder, nil) {
					reached[below] = true
				}
			}
		}
	}
	deployEach(func(folder string) bool { return !k.used[folder] && !k.byFolder[folder].isComponent() })
	// These use each other in a circle, or are components that nothing uses.
	deployEach(func(folder string) bool { return !reached[folder] })
	// Flux may apply a base by itself too.
	flux, _ := fluxTargets(c.Documents(), k)
	deployEach(func(folder string) bool { return len(flux[folder]) > 0 && !k.byFolder[folder].isComponent() })
	return leftOut
}

func (k *kustomization) isComponent() bool { return k.fields["kind"] == types.ComponentKind }

// deploy builds one kustomization, or reports why it cannot.
func (k *kustomizations) deploy(c *Contents, f file, known sources) (leftOut []manifest.Problem) {
	folder := filepath.Dir(manifest.Absolute(f.path))
	var files, gaps []string
	for _, reached := range k.reach(folder, nil) {
		if files, gaps = append(files, k.byFolder[reached].files...), append(gaps, k.byFolder[reached].leftOut...); k.byFolder[reached].fields == nil {
			files = append(files, filesBelow(reached)...)
		}
	}
	problem := func(format string, args ...any) manifest.Problem {
		return manifest.Problem{File: f.path, Message: fmt.Sprintf(format, args...)}
	}
	if k.byFolder[folder].isComponent() {
		if anyMentionsVM(files) {
			c.Skipped = append(c.Skipped, problem("this component holds a VM, and no kustomization here uses it"))
		}
		return nil
	}
	switch set, err := buildOne(filepath.Dir(f.path), known); {
	case err == nil:
		c.Deployments, c.Problems = append(c.Deployments, &Deployment{Name: f.name, Documents: set.Documents, folder: folder}), append(c.Problems, set.Problems...)
		if c.Skipped = append(c.Skipped, set.skipped...); len(gaps) > 0 {
			leftOut = append(leftOut, problem("%s", some(gaps)))
		}
	case len(gaps) > 0:
		skipped := problem("it does not build without what was left out: %s; check the output of kustomize build", some(gaps))
		if held := slices.DeleteFunc(files, func(path string) bool { return !anyMentionsVM([]string{path}) }); len(held) > 0 {
			skipped.Message += "; a VM is in " + relative(some(held))
			c.Skipped = append(c.Skipped, skipped)
		} else {
			leftOut = append(leftOut, skipped)
		}
	case f.found && !anyMentionsVM(append(files, filesBelow(folder)...)):
		leftOut = append(leftOut, problem("it names no VM, and does not build: %v", err))
	default:
		c.Unbuilt = append(c.Unbuilt, problem("it does not build: %v", err))
	}
	return leftOut
}

func some(texts []string) string {
	if len(texts) > 1 {
		return fmt.Sprintf("%s (and %d more)", texts[0], len(texts)-1)
	}
	return texts[0]
}

func buildOne(folder string, known sources) (set fileContents, err error) {
	// Kustomize panics on some malformed patches.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("kustomize failed: %v", cause)
		}
	}()
	options := krusty.MakeDefaultOptions()
	// Flux and Argo CD let a kustomization use files outside its folder.
	options.LoadRestrictions = types.LoadRestrictionsNone
	resources, err := krusty.MakeKustomizer(options).Run(offlineFiles{filesys.MakeFsOnDisk()}, manifest.Absolute(folder))
	if err != nil {
		return set, errors.New(rootCause(err))
	}
	for _, resource := range resources.Resources() {
		origin, err := resource.GetOrigin()
		if err == nil {
			err = resource.SetOrigin(nil)
		}
		data, marshalErr := resource.MarshalJSON()
		if err = errors.Join(err, marshalErr); err != nil {
			return set, err
		}
		file := folder
		if origin != nil {
			file = filepath.Join(folder, origin.Path+origin.ConfiguredIn)
		}
		if variable := shellVariable.FindString(resource.GetApiVersion() + resource.GetKind()); variable != "" {
			set.skipped = append(set.skipped, manifest.Problem{File: file, Message: variable + unreadable})
			continue
		}
		one := manifest.Parse(file, data)
		for _, d := range one.Documents {
			known.point(d, file)
			d.Origin.Via = "kustomization " + folder
		}
		set.Documents, set.Problems = append(set.Documents, one.Documents...), append(set.Problems, one.Problems...)
	}
	return set, nil
}

// relative shortens the absolute paths in a text.
func relative(text string) string {
	return strings.ReplaceAll(text, manifest.Absolute(".")+string(filepath.Separator), "")
}

// rootCause drops the chain of folders that kustomize puts before an error.
func rootCause(err error) string {
	const link = "accumulating resources: "
	message := relative(err.Error())
	if at := strings.LastIndex(message, link); at >= 0 {
		message = message[at+len(link):]
	}
	return fmt.Sprintf("%.600s", strings.Join(strings.Fields(message), " "))
}

// offlineFiles shows kustomize each kustomization without its remote parts, and all files within our limits.
type offlineFiles struct{ filesys.FileSystem }

func (offlineFiles) ReadFile(path string) ([]byte, error) {
	text, err := loadText(path)
	if err != nil || !slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path)) {
		return text, err
	}
	var k kustomization
	if k.read(filepath.Dir(path), text); k.fields == nil {
		return text, nil
	}
	return yaml.Marshal(k.fields)
}

type noNetwork struct{}

func (noNetwork) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, errors.New("nothing remote is fetched")
}

// isolate covers what kustomize has no option for: it fetches any file that is given as a URL, runs git for a folder,
// and prints advice on deprecated fields. Nothing else may run until the returned function has been called.
func isolate() (restore func()) {
	transport, stderr, logOutput := http.DefaultTransport, os.Stderr, log.Writer()
	http.DefaultTransport, os.Stderr = noNetwork{}, nil
	log.SetOutput(io.Discard)
	path := os.Getenv("PATH")
	_ = os.Setenv("PATH", "") // Only a malformed name fails.
	return func() {
		_ = os.Setenv("PATH", path)
		http.DefaultTransport, os.Stderr = transport, stderr
		log.SetOutput(logOutput)
	}
}
