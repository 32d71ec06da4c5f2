package report

import (
	"bufio"
	"embed"
	"fmt"
	"hash/fnv"
	"html/template"
	"io"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/preflight"
	"github.com/harvester-guardrails/harvester-guardrails/internal/version"
)

//go:embed html/*.html
var pages embed.FS

// writePage fills one of the pages, which share the parts in layout.html.
func writePage[T any](w io.Writer, name string, page T) error {
	layout, err := template.New(name).Funcs(template.FuncMap{
		"tenant": tenantName, "anchor": anchor, "use": quotaUse, "amounts": amounts, "fullUse": fullUse, "count": Count, "reasons": reasons, "gauge": gaugeOf,
		"effect":  func(e preflight.Effect) string { return effects[e] },
		"capped":  func(percent int) int { return min(percent, 100) },
		"version": func() string { return version.Version },
	}).ParseFS(pages, "html/layout.html", "html/"+name)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	if err := layout.Execute(out, page); err != nil {
		return err
	}
	return out.Flush()
}

// anchor makes an ID of any name.
func anchor(kind, name string) string {
	sum := fnv.New64a()
	sum.Write([]byte(name))
	return fmt.Sprintf("%s-%x", kind, sum.Sum64())
}
