package report

import (
	"bufio"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/adopt"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
)

type tenantObject struct {
	APIVersion string `json:"apiVersion" yaml:"apiVersion"`
	Kind       string `json:"kind" yaml:"kind"`
	Metadata   struct {
		Name string `json:"name" yaml:"name"`
	} `json:"metadata" yaml:"metadata"`
	Spec adopt.Spec `json:"spec" yaml:"spec"`
}

func objectOf(t *adopt.Tenant) tenantObject {
	o := tenantObject{APIVersion: config.APIVersion, Kind: config.KindTenant, Spec: t.Spec}
	o.Metadata.Name = t.Name
	return o
}

const adoptHeader = `# These tenants allow what is in use today. While one has maxMode: audit, the webhook denies nothing in its
# namespaces, not even a second writer on a disk. Read the comments, apply, and then raise maxMode to warn and remove it.
`

// AdoptYAML writes manifests that can be applied, with comments above each.
func AdoptYAML(w io.Writer, p *adopt.Proposal) error {
	out := bufio.NewWriter(w)
	comment := func(prefix string, lines ...string) {
		for _, line := range lines {
			fmt.Fprintf(out, "# %s%s\n", prefix, Plain(line))
		}
	}
	if len(p.Tenants) == 0 {
		comment("", "There is no tenant to propose.")
	} else {
		fmt.Fprint(out, adoptHeader)
	}
	comment("", p.Notes...)
	for _, t := range p.Tenants {
		fmt.Fprintln(out, "---")
		comment("Namespaces: ", t.Members())
		comment("Not proposed: ", t.NotProposed...)
		comment("Second look: ", t.SecondLook...)
		encoder := yaml.NewEncoder(out)
		encoder.SetIndent(2)
		if err := encoder.Encode(objectOf(t)); err != nil {
			return err
		}
	}
	return out.Flush()
}

// AdoptJSON writes a List that can be applied too. Its comments are by tenant.
func AdoptJSON(w io.Writer, p *adopt.Proposal) error {
	type comments struct {
		NotProposed []string `json:"notProposed"`
		SecondLook  []string `json:"secondLook"`
	}
	list := struct {
		APIVersion string              `json:"apiVersion"`
		Kind       string              `json:"kind"`
		Items      []tenantObject      `json:"items"`
		Comments   map[string]comments `json:"comments"`
		Notes      []string            `json:"notes"`
	}{"v1", "List", []tenantObject{}, map[string]comments{}, append([]string{}, p.Notes...)}
	for _, t := range p.Tenants {
		list.Items = append(list.Items, objectOf(t))
		list.Comments[t.Name] = comments{append([]string{}, t.NotProposed...), append([]string{}, t.SecondLook...)}
	}
	return JSON(w, list)
}
