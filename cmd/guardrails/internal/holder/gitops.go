package holder

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

func (h *holder) text(path ...string) string {
	value, _, _ := unstructured.NestedString(h.fields, path...)
	return value
}

// helmRelease judges the whole manifests among the values, as charts take them under extraObjects and the like.
func (h *holder) helmRelease() {
	h.search(h.fields, "", func(path string, fields map[string]any) {
		if fields == nil || !strings.HasPrefix(path, "spec.values") {
			h.skip(path, "the VM at %s is not a whole manifest, and the chart is not fetched", path)
			return
		}
		vm := &unstructured.Unstructured{Object: fields}
		vm.SetName(cmp.Or(vm.GetName(), h.Name))
		vm.SetNamespace(cmp.Or(vm.GetNamespace(), h.text("spec", "targetNamespace")))
		h.add(vm, path, manifest.Origin{})
	})
	h.reportChart()
}

func (h *holder) application() {
	if h.other(); hasChart.Match(h.JSON) {
		h.reportChart()
	}
}

// Unrendered is said of a release that SpeaksOfVMs.
const Unrendered = "it installs a chart that may make VMs, and charts are not fetched; check the output of helm template"

var (
	hasChart   = regexp.MustCompile(`"(chart|chartContent|helm)":`)
	namesChart = regexp.MustCompile(`(?m)^\s*chart: `)
	vmWords    = regexp.MustCompile(`(?i:virtual.?machine|kubevirt|harvester.?(config|machine|cluster)|provider"?: ?"?harvester|(\b|_)vms?([^a-z0-9.]|\.tgz|$))|\bvm[A-Z]|\bVM[A-Z][a-z]|[a-z]V[Mm]s?\b`)
	// chartName finds in JSON the name, address or source object of a chart.
	chartName = regexp.MustCompile(`"chart":"[^"]*"|"chartRef":\{[^}]*\}`)
)

// SpeaksOfVMs is all that can be told of a chart from its name and values, in JSON. Our own chart only judges VMs.
func SpeaksOfVMs(release []byte) bool {
	charts := chartName.FindAll(release, -1)
	isOther := func(chart []byte) bool { return !bytes.Contains(chart, []byte(`harvester-guardrails"`)) }
	return vmWords.Match(release) && (len(charts) == 0 || slices.ContainsFunc(charts, isOther))
}

func (h *holder) reportChart() {
	if len(h.Documents)+len(h.Skipped) > 0 {
		return
	}
	spec, _ := json.Marshal(h.fields["spec"]) // It was decoded from JSON.
	if h.IsPlainRelease = !SpeaksOfVMs(spec); !h.IsPlainRelease {
		h.skip("", "%s", Unrendered)
	}
}

// bundle judges a Fleet Bundle's plain manifests. Fleet would first render a chart, a kustomization or an overlay.
func (h *holder) bundle() {
	resources := listAt(h.fields, "spec", "resources")
	rendered := slices.ContainsFunc(resources, func(r map[string]any) bool {
		name, _ := r["name"].(string)
		return slices.Contains([]string{"Chart.yaml", "kustomization.yaml", "kustomization.yml"}, path.Base(name)) || strings.HasPrefix(name, "overlays/")
	})
	for i, resource := range resources {
		at := object.Indexed("spec.resources", i)
		name, _ := resource["name"].(string)
		switch content, err := contentOf(resource); {
		case err != nil:
			h.skip(at, "%s cannot be decoded: %v", at, err)
		case rendered || name != "" && !manifest.HasManifestName(name) || !hasKind.Match(content):
			if Mentions(content) {
				h.skip(at, "%s holds a VM that Fleet renders first; check the folder that the Bundle is made from", at)
			}
		default:
			origin := manifest.Origin{Via: h.String()}
			set := h.Derive(content, origin, func(string) string { return at })
			for _, d := range set.Documents {
				d.Namespace = cmp.Or(h.text("spec", "namespace"), d.Namespace, h.text("spec", "defaultNamespace"))
				// A Bundle in a Bundle could go on for ever.
				if d.Kind != h.Kind {
					inner := Open(d)
					set, h.Skipped = manifest.Merge(set, inner.Set), append(h.Skipped, inner.Skipped...)
				}
			}
			h.Set = manifest.Merge(h.Set, set)
		}
	}
}

// hasKind tells a manifest from fleet.yaml and the like.
var hasKind = regexp.MustCompile(`(?m)^kind:|"kind":|^\{.*\bkind:`)

var errTooLarge = fmt.Errorf("it unpacks to more than %d MiB", manifest.MaxObjectBytes>>20)

func contentOf(resource map[string]any) ([]byte, error) {
	content, _ := resource["content"].(string)
	encoding, _ := resource["encoding"].(string)
	if !strings.HasPrefix(encoding, "base64") {
		return []byte(content), nil
	}
	data, err := base64.StdEncoding.DecodeString(content)
	if err != nil || !strings.HasSuffix(encoding, "+gz") {
		return data, err
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	if data, err = io.ReadAll(io.LimitReader(unpacked, manifest.MaxObjectBytes+1)); len(data) > manifest.MaxObjectBytes {
		return nil, errTooLarge
	}
	return data, err
}
