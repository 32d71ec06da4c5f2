package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/addonconfig"
	"github.com/harvester-guardrails/harvester-guardrails/internal/api"
)

// mostReported keeps thousands of lapsed exceptions from burying the other checks.
const mostReported = 20

// objects passes on what the server says of the tenants, exceptions and own rules, and finds the invalid ones itself.
func (e *examination) objects(ctx context.Context) error {
	cfg := cmp.Or(e.config, addonconfig.Default())
	documents, err := cfg.AddObjects(ctx, e.cluster)
	if err != nil {
		return err
	}
	stored := map[string]api.Object[json.RawMessage]{}
	for _, d := range documents {
		var o api.Object[json.RawMessage]
		if err := json.Unmarshal(d.JSON, &o); err != nil {
			return fmt.Errorf("%s %s: %w", d.Kind, d.Name, err)
		}
		stored[d.Kind+" "+d.Name] = o
	}
	warnings := 0
	warn := func(remedy, format string, args ...any) {
		if warnings++; warnings <= mostReported {
			e.report(Warn, remedy, format, args...)
		}
	}
	for _, result := range cfg.Objects() {
		o, named := stored[result.String()], strings.ToLower(result.Kind)+" "+result.Name
		switch ready := meta.FindStatusCondition(o.Status.Conditions, api.Ready); {
		case result.Err != nil:
			e.report(Fail, "kubectl edit "+named, "%s is ignored: %s", result.Object, strings.ReplaceAll(result.Err.Error(), "\n", " | "))
		case result.Exception.Expired(e.Now):
			warn("kubectl delete "+named, "%s expired on %s", result.Object, result.Exception.Expires.Format(time.DateOnly))
		case ready == nil || ready.ObservedGeneration != o.Generation:
			warn("if that lasts, see "+e.logs(), "no replica has reported on %s since it was saved", result.Object)
		default:
			for _, warning := range o.Status.Warnings {
				warn("kubectl edit "+named, "%s: %s", result.Object, warning)
			}
		}
	}
	if warnings > mostReported {
		e.report(Warn, "kubectl get guardrails", "and %d more warnings", warnings-mostReported)
	}
	e.otherwise("tenants, exceptions and own rules as objects: %d, none with a warning", len(documents))
	return nil
}
