package values

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// maxEntries bounds the tenants, and each CEL policy's exceptions.
const maxEntries = 1000

// checked has the values that the chart's templates can fail on.
type checked struct {
	Config       config.Document
	Replicas     int
	Webhook      struct{ FailurePolicy string }
	Certificates struct {
		Provider  string
		IssuerRef map[string]string
	}
	ExtraPolicies []struct {
		Kind     string
		Metadata struct{ Name string }
	}
}

// checkAsTemplates mirrors the chart's own checks, and tests/chart holds the two together. Executing the templates
// would be simpler, but text/template keeps the linker from dropping unused methods, which adds 20 MB to the server.
func checkAsTemplates(merged map[string]any) error {
	var v checked
	data, err := json.Marshal(merged)
	if err == nil {
		err = json.Unmarshal(data, &v)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && strings.HasPrefix(mismatch.Field, "ExtraPolicies") {
		return errors.New("extraPolicies: each entry must be a ValidatingAdmissionPolicy or ValidatingAdmissionPolicyBinding manifest")
	} else if err != nil {
		return err
	}
	switch issuer := v.Certificates.IssuerRef; {
	case len(issuer) > 0 && v.Certificates.Provider != "cert-manager":
		return fmt.Errorf("certificates.issuerRef: provider %s uses no issuer; set certificates.provider to cert-manager or remove issuerRef", v.Certificates.Provider)
	case len(issuer) > 0 && issuer["name"] == "":
		return errors.New("certificates.issuerRef: has no name; name an issuer, or remove issuerRef to use the chart's own")
	case v.Replicas < 1 && v.Webhook.FailurePolicy == "Fail":
		return errors.New("replicas: is 0 and webhook.failurePolicy is Fail, so no VM could be created or enlarged")
	case len(v.Config.Tenants) > maxEntries:
		return fmt.Errorf("config.tenants: %d tenants are above the limit of %d; save some as GuardrailTenants", len(v.Config.Tenants), maxEntries)
	}
	counts := map[string]int{}
	for _, e := range v.Config.Exceptions {
		if counts[e.Rule]++; counts[e.Rule] > maxEntries && rules.Find(e.Rule) != nil && rules.Find(e.Rule).IsCEL() {
			return fmt.Errorf("config.exceptions: %s has more than the limit of %d; use * to cover several with one", e.Rule, maxEntries)
		}
	}
	for i, manifest := range v.ExtraPolicies {
		switch name := manifest.Metadata.Name; {
		case !slices.Contains([]string{"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"}, manifest.Kind):
			return fmt.Errorf("extraPolicies[%d]: must be a ValidatingAdmissionPolicy or ValidatingAdmissionPolicyBinding manifest", i)
		case name == "":
			return fmt.Errorf("extraPolicies[%d].metadata.name: is required", i)
		case strings.HasPrefix(name, "harvester-guardrails-"):
			return fmt.Errorf("extraPolicies[%d].metadata.name: the prefix harvester-guardrails- is kept for the shipped rules; rename %.253q", i, name)
		}
	}
	return nil
}
