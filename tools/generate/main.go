// Command generate rewrites the files that follow from the source: the dashboards, the chart's CRDs, webhooks, rights
// and values schema, the values reference, and what the workload policies share. Run it in the checkout's root.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

func main() {
	files, err := generate(".")
	for path, data := range files {
		err = errors.Join(err, os.WriteFile(path, data, 0o644))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "generate:", err)
		os.Exit(1)
	}
}

// generate returns each file's content by its path in the checkout.
func generate(root string) (map[string][]byte, error) {
	defaults, err := os.ReadFile(filepath.Join(root, "chart", "values.yaml"))
	if err != nil {
		return nil, err
	}
	values, err := valuesSchema(defaults)
	if err != nil {
		return nil, fmt.Errorf("chart/values.yaml: %w", err)
	}
	files := map[string][]byte{"docs/values.md": reference(values)}
	if files["chart/values.schema.json"], err = indented(values); err != nil {
		return nil, err
	}
	if files["chart/rules.yaml"], err = chartRules(root, rules.All(), rules.Targets()); err != nil {
		return nil, err
	}
	if files["chart/crds.yaml"], err = chartCRDs(); err != nil {
		return nil, err
	}
	for _, b := range []board{violationsBoard(), healthBoard()} {
		if files["chart/monitoring/"+b.uid+".json"], err = b.render(); err != nil {
			return nil, fmt.Errorf("dashboard %s: %w", b.uid, err)
		}
	}
	return files, copyWorkloads(root, files)
}

func indented[T any](value T) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return out.Bytes(), err
}
