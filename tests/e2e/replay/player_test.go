package replay_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
	"github.com/harvester-guardrails/harvester-guardrails/tests/internal/recording"
)

// patience is for caches, which lag more here because the writes come faster than they did. It is shorter than a
// reservation lasts, so that one which is never retired fails the flow.
const patience = 40 * time.Second

// A player repeats one flow in a namespace of its own.
type player struct {
	cluster             *sandbox.Cluster
	recorded, namespace string
	// uids has pairs of a recorded UID and the one that its object has now.
	uids []string
}

func newPlayer(t *testing.T, cluster *sandbox.Cluster, recorded, namespace string) *player {
	must.Succeed(t, cluster.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
	return &player{cluster: cluster, recorded: recorded, namespace: namespace}
}

func (p *player) play(ctx context.Context, step recording.Step) error {
	if step.Check != nil {
		return p.check(ctx, *step.Check)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if step.Checkpoint != nil {
		return sandbox.Eventually(ctx, func(ctx context.Context) error { return step.Checkpoint.Verify(ctx, p.cluster, p.namespace) })
	}
	w, repeat := step.Write, p.admitted
	if len(w.Refusal) > 0 {
		repeat = p.refused
	}
	if err := sandbox.Eventually(ctx, func(ctx context.Context) error { return repeat(ctx, w) }); err != nil {
		return fmt.Errorf("%s %s by %s: %w\n%s", w.Method, w.Path, w.User, err, w.Body)
	}
	return nil
}

func (p *player) check(ctx context.Context, check recording.Check) (err error) {
	var manifest unstructured.Unstructured
	if err := manifest.UnmarshalJSON(check.Manifest); err != nil {
		return err
	}
	manifest.SetNamespace(p.namespace)
	if check.Manifest, err = manifest.MarshalJSON(); err != nil {
		return err
	}
	return check.Verify(ctx, p.cluster)
}

func (p *player) admitted(ctx context.Context, w *recording.Write) error {
	result := p.request(w).Do(ctx)
	if err := result.Error(); err != nil {
		if w.Method == http.MethodDelete && apierrors.IsNotFound(err) {
			return nil // two controllers deleted it, and the last finalizer went in between
		}
		return err
	}
	if w.UID == "" {
		return nil
	}
	var created metav1.PartialObjectMetadata
	body, _ := result.Raw()
	err := json.Unmarshal(body, &created)
	p.uids = append(p.uids, w.UID, string(created.UID))
	return err
}

// refused begins with a dry run, so that a replica whose cache is behind cannot let the write be stored.
func (p *player) refused(ctx context.Context, w *recording.Write) error {
	dryRun := p.request(w).Param("dryRun", metav1.DryRunAll)
	if w.Method == http.MethodDelete {
		// Options in the body would take the place of the parameter.
		dryRun.Body([]byte{})
	}
	for _, request := range []*rest.Request{dryRun, p.request(w)} {
		if err := request.Do(ctx).Error(); !apierrors.IsInvalid(err) || !recording.Says(err.Error(), w.Refusal) {
			return fmt.Errorf("want a refusal with %q, got: %w", w.Refusal, err)
		}
	}
	return nil
}

func (p *player) request(w *recording.Write) *rest.Request {
	contentType := "application/json"
	if w.Method == http.MethodPatch {
		contentType = string(types.MergePatchType)
	}
	// The real KubeVirt ran in a namespace of its own.
	user := strings.Replace(w.User, "system:serviceaccount:kubevirt:", "system:serviceaccount:harvester-system:", 1)
	uids := strings.NewReplacer(p.uids...)
	return p.cluster.Clientset.Discovery().RESTClient().Verb(w.Method).
		AbsPath(uids.Replace(strings.Replace(w.Path, "/namespaces/"+p.recorded+"/", "/namespaces/"+p.namespace+"/", 1))).
		SetHeader("Impersonate-User", user).SetHeader("Impersonate-Group", "system:masters").
		SetHeader("Content-Type", contentType).Body([]byte(uids.Replace(string(w.Body))))
}
