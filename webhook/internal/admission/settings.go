package admission

import (
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/liveconfig"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/values"
)

// addSettingsRoutes serves the writes that configure the add-on itself. All their webhooks fail open.
func (s *Server) addSettingsRoutes(mux *http.ServeMux) {
	for _, kind := range config.Kinds() {
		mux.Handle("POST /validate/"+strings.ToLower(kind)+"s", handle(kind, policyObject{}, s.validatePolicyObject, admit))
	}
	mux.Handle("POST /validate/own-addon", handle("Addon", addon{}, s.validateAddon, admit))
	mux.Handle("POST /validate/proposed-config", handle("ConfigMap", configMap{}, validateProposedConfig, admit))
}

func admit(*http.Request, []byte) response { return response{Allowed: true} }

// refuseSettings lists every fault in one line.
func refuseSettings(prefix string, err error) response {
	return response{Status: refuse(prefix + strings.ReplaceAll(err.Error(), "\n", " | "))}
}

type policyObject struct {
	Meta object.Meta    `json:"metadata"`
	Spec jsontext.Value `json:"spec"`
}

func (s *Server) validatePolicyObject(r *http.Request, req *request[policyObject]) response {
	if err := s.Available(); err != nil {
		return response{unavailable: err}
	}
	ctx, cancel := withCallerDeadline(r)
	defer cancel()
	review, err := s.Review(ctx, config.NewObject(req.Kind.Kind, req.Object.Meta.Name, req.Object.Spec))
	if review.Refusal != nil {
		return refuseSettings("", review.Refusal)
	}
	return response{Allowed: true, Warnings: review.Warnings, unavailable: err}
}

type addon struct {
	Spec struct {
		ValuesContent string `json:"valuesContent"`
	} `json:"spec"`
}

// validateAddon is sent only an edit of the values of our own Addon that stays enabled and keeps its version.
func (s *Server) validateAddon(_ *http.Request, req *request[addon]) response {
	if err := values.Check([]byte(req.Object.Spec.ValuesContent), s.Namespace); err != nil {
		return refuseSettings("spec.valuesContent is invalid, and would leave the add-on stuck: ", err)
	}
	return response{Allowed: true}
}

type configMap struct {
	Data map[string]string `json:"data"`
}

// validateProposedConfig is sent the chart's pre-upgrade hook. A refusal ends the upgrade before Helm has applied anything.
func validateProposedConfig(_ *http.Request, req *request[configMap]) response {
	if _, err := config.Parse([]byte(req.Object.Data[liveconfig.Key])); err != nil {
		return refuseSettings("config is invalid, so nothing was changed: ", err)
	}
	return response{Allowed: true}
}
