package status

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/harvester-guardrails/harvester-guardrails/internal/api"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
)

// writeStatuses stops writing after a turn, and then sets c.unfinished.
func (c *Controller) writeStatuses(ctx context.Context, s snapshot, inForce map[string][]string, now time.Time) (first error) {
	advisor, deadline := c.newAdvisor(ctx, s), time.Now().Add(turn)
	written := map[string]digest{}
	for _, result := range s.config.Objects() {
		stored := c.Source.Stored(result.Kind, result.Name)
		if stored == nil || stored.Object != result.Object {
			// It has changed since, and the next pass is about that.
			continue
		}
		var status api.Status
		ready := readiness(result, now)
		if ready.Reason == api.Active {
			namespaces := inForce[result.String()]
			warnings := advisor.warnings(result, len(namespaces))
			status = api.Status{NamespaceCount: int64(len(namespaces)), Namespaces: head(namespaces), Warnings: head(warnings)}
		}
		ready.ObservedGeneration = stored.Generation
		status.Conditions = []metav1.Condition{ready}
		wanted := digestOf(status)
		status.Conditions = slices.Clone(stored.Status.Conditions)
		meta.SetStatusCondition(&status.Conditions, ready)
		if c.statuses[stored.UID] != wanted && digestOf(status) != digestOf(stored.Status) {
			if time.Now().After(deadline) {
				c.unfinished = true
				continue
			}
			_, err := c.Client.Resource(api.Resource(result.Kind)).Patch(ctx, result.Name, types.JSONPatchType, replacing("status", status), metav1.PatchOptions{}, "status")
			if err != nil && !apierrors.IsNotFound(err) {
				keepFirst(&first, fmt.Errorf("the status of %s: %w", result, err))
				continue
			}
		}
		written[stored.UID] = wanted
	}
	c.statuses = written
	keepFirst(&first, advisor.err)
	return first
}

func head(list []string) []string { return list[:min(len(list), api.MaxListed)] }

func readiness(result config.ObjectResult, now time.Time) metav1.Condition {
	ready := metav1.Condition{Type: api.Ready, Status: metav1.ConditionTrue, Reason: api.Active, Message: "in force"}
	switch expires := result.Exception.Expires.UTC().Format(time.RFC3339); {
	case result.Err != nil:
		ready.Status, ready.Reason = metav1.ConditionFalse, api.Invalid
		ready.Message = fmt.Sprintf("ignored: %.4000s", strings.ReplaceAll(result.Err.Error(), "\n", " | "))
	case result.Exception.Expired(now):
		// It stays ready, since ending is what it was meant to do, and GitOps tools would wait for it otherwise.
		ready.Reason, ready.Message = api.Expired, "ended at "+expires+", and can be deleted"
	case !result.Exception.Expires.IsZero():
		ready.Message = "in force until " + expires
	}
	return ready
}
