package status

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/harvester-guardrails/harvester-guardrails/internal/api"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
)

type digest [sha256.Size]byte

// encode is for the types of this package's own making, which always have a JSON form.
func encode[T any](value T) []byte {
	data, _ := json.Marshal(value)
	return data
}

func digestOf[T any](value T) digest { return sha256.Sum256(encode(value)) }

// replacing returns a JSON Patch that sets one top-level field as a whole.
func replacing[T any](field string, value T) []byte {
	return fmt.Appendf(nil, `[{"op":"add","path":"/%s","value":%s}]`, field, encode(value))
}

// listProfiles learns what is stored, unless that is known.
func (c *Controller) listProfiles(ctx context.Context, s snapshot) error {
	if c.profiles != nil {
		return nil
	}
	profiles := map[string]digest{}
	for options := (metav1.ListOptions{Limit: 100, FieldSelector: "metadata.name=" + api.ProfileName}); ; {
		page, err := c.Client.Resource(api.Resource(api.KindProfile)).List(ctx, options)
		if err != nil {
			return fmt.Errorf("listing profiles: %w", err)
		}
		for _, item := range page.Items {
			var stored config.Effective
			// A profile that cannot be read differs from the right one, and is written again.
			_ = json.Unmarshal(encode(item.Object["spec"]), &stored)
			profiles[s.uids[item.GetNamespace()]] = digestOf(stored)
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			c.profiles = profiles
			return nil
		}
	}
}

func (c *Controller) writeProfile(ctx context.Context, namespace, uid string, effective config.Effective) error {
	wanted := digestOf(effective)
	if c.profiles[uid] == wanted {
		return nil
	}
	client := c.Client.Resource(api.Resource(api.KindProfile)).Namespace(namespace)
	_, err := client.Patch(ctx, api.ProfileName, types.JSONPatchType, replacing("spec", effective), metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		profile := &unstructured.Unstructured{}
		if err = profile.UnmarshalJSON(encode(api.Profile{
			TypeMeta: metav1.TypeMeta{APIVersion: config.APIVersion, Kind: api.KindProfile}, Spec: effective,
			ObjectMeta: metav1.ObjectMeta{Name: api.ProfileName, Labels: map[string]string{"app.kubernetes.io/managed-by": "harvester-guardrails"}},
		})); err == nil {
			_, err = client.Create(ctx, profile, metav1.CreateOptions{})
		}
	}
	// Another replica that was first, and was behind, writes again when it has caught up.
	if err != nil && !apierrors.IsAlreadyExists(err) && !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return fmt.Errorf("the profile of namespace %s: %w", namespace, err)
	}
	c.profiles[uid] = wanted
	return nil
}
