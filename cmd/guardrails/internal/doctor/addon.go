package doctor

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/harvester-guardrails/harvester-guardrails/internal/values"
)

var addons = schema.GroupVersionResource{Group: "harvesterhci.io", Version: "v1beta1", Resource: "addons"}

type addon struct {
	Spec struct {
		Enabled       bool   `json:"enabled"`
		ValuesContent string `json:"valuesContent"`
	} `json:"spec"`
	Status struct {
		Status     string      `json:"status"`
		Conditions []condition `json:"conditions"`
	} `json:"status"`
}

type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Message string `json:"message"`
}

// addon looks for what wedges Harvester's Addon, which also blocks Harvester's upgrades.
func (e *examination) addon(ctx context.Context) error {
	found, err := e.cluster.Dynamic.Resource(addons).Namespace(e.namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		e.report(OK, "", "there is no Addon %s/%s that could be stuck", e.namespace, name)
		return nil
	}
	var a addon
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(found.Object, &a)
	}
	if err != nil {
		return err
	}
	if err := values.Check([]byte(a.Spec.ValuesContent)); err != nil {
		e.report(Fail, "correct them, or use the CLI of the add-on's release", "the Addon's values are invalid: %s", strings.ReplaceAll(err.Error(), "\n", " | "))
	}
	logs := "kubectl -n " + e.namespace + " logs job/helm-install-" + name
	switch failed := slices.IndexFunc(a.Status.Conditions, func(c condition) bool { return c.Type == "OperationFailed" && c.Status == "True" }); {
	case failed >= 0:
		e.report(Fail, "read "+logs+"; then disable the add-on, correct it and enable it",
			"the Addon's Helm job failed, so Harvester ignores its edits and refuses upgrades: %s", a.Status.Conditions[failed].Message)
	case !a.Spec.Enabled:
		e.report(Warn, "enable it, or remove the release that is left", "the Addon is disabled, but its webhooks are registered")
	case a.Status.Status != "AddonDeploySuccessful":
		e.report(Warn, "if that lasts, read "+logs, "the Addon is in state %q, and Harvester refuses upgrades until it has settled", a.Status.Status)
	}
	e.otherwise("Addon %s/%s is deployed, and its values are valid", e.namespace, name)
	return nil
}
