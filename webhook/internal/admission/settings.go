package admission

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/harvester-guardrails/harvester-guardrails/internal/values"
	"github.com/harvester-guardrails/harvester-guardrails/internal/version"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/liveconfig"
)

// addSettingsRoutes serves the writes that configure the add-on itself. All their webhooks fail open.
func (s *Server) addSettingsRoutes(mux *http.ServeMux) {
	for _, kind := range config.Kinds() {
		mux.Handle("POST /validate/"+strings.ToLower(kind)+"s", handle(kind, policyObject{}, s.validatePolicyObject, admit))
	}
	mux.Handle("POST /validate/own-addon", handle("Addon", addon{}, validateAddon, admit))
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

// otherRelease admits values that are meant for another release, whose keys this one cannot know.
func otherRelease(release string) (answered response, other bool) {
	if release == "" || version.Version == "dev" || strings.TrimPrefix(release, "v") == version.Version {
		return response{}, false
	}
	return response{Allowed: true, Warnings: []string{fmt.Sprintf("the values were not checked: they are for release %.64q, and %s is running", release, version.Version)}}, true
}

type addon struct {
	Spec struct {
		Version       string `json:"version"`
		ValuesContent string `json:"valuesContent"`
	} `json:"spec"`
}

// validateAddon is sent only an edit of the values of our own Addon that stays enabled and keeps its version.
func validateAddon(_ *http.Request, req *request[addon]) response {
	if answered, other := otherRelease(req.Object.Spec.Version); other {
		return answered
	}
	if err := values.Check([]byte(req.Object.Spec.ValuesContent)); err != nil {
		return refuseSettings("spec.valuesContent is invalid, and would leave the add-on stuck: ", err)
	}
	return response{Allowed: true}
}

type configMap struct {
	Data map[string]string `json:"data"`
}

// validateProposedConfig is sent the chart's pre-upgrade hook. A refusal ends the upgrade before Helm has applied anything.
func validateProposedConfig(_ *http.Request, req *request[configMap]) response {
	if answered, other := otherRelease(req.Object.Data["release"]); other {
		return answered
	}
	if _, err := config.Parse([]byte(req.Object.Data[liveconfig.Key])); err != nil {
		return refuseSettings("config is invalid, so nothing was changed: ", err)
	}
	return response{Allowed: true}
}
