package cli

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

// A site is a cluster that has a webhook authorizer in front of RBAC, and the add-on with one replica.
type site struct {
	*sandbox.Cluster
	addon *sandbox.Addon
}

var startSite = sync.OnceValues(func() (*site, error) {
	authorizer := httptest.NewServer(http.HandlerFunc(authorize))
	cleanups = append(cleanups, authorizer.Close)
	authorizerConfig := filepath.Join(scratch, "authorizer")
	if err := clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"a": {Server: authorizer.URL}},
		Contexts: map[string]*clientcmdapi.Context{"a": {Cluster: "a"}}, CurrentContext: "a",
	}, authorizerConfig); err != nil {
		return nil, err
	}
	cluster, err := sandbox.Start(context.Background(), sandbox.Options{APIServerArgs: []string{
		"--authorization-mode=Webhook,RBAC", "--authorization-webhook-version=v1", "--authorization-webhook-config-file=" + authorizerConfig,
		"--authorization-webhook-cache-unauthorized-ttl=1h",
	}})
	if err != nil {
		return nil, err
	}
	cleanups = append(cleanups, func() { _ = cluster.Close() })
	addon, err := cluster.Install(context.Background(), sandbox.AddonOptions{
		Release: sandbox.Release{Values: siteValues}, Replicas: 1, Routing: sandbox.Direct, Faults: true,
	})
	return &site{cluster, addon}, err
})

// authorize lets oncall do anything to VMs and forbids leaver everything. On the rest it has no opinion.
func authorize(w http.ResponseWriter, r *http.Request) {
	var review authorizationv1.SubjectAccessReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	if action := review.Spec.ResourceAttributes; action != nil && action.Resource == "virtualmachines" {
		switch review.Spec.User {
		case "oncall":
			review.Status = authorizationv1.SubjectAccessReviewStatus{Allowed: true, Reason: "on call this week"}
		case "leaver":
			review.Status = authorizationv1.SubjectAccessReviewStatus{Denied: true, Reason: "the account is suspended"}
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review)
}

func sharedSite(t *testing.T) *site {
	t.Helper()
	return must.Value(startSite())
}

// run runs a command as the administrator.
func (s *site) run(t *testing.T, args ...string) result {
	t.Helper()
	return guardrails(t, append(args, "--kubeconfig", s.Kubeconfig)...)
}

func kubeconfigOf(t *testing.T, config *rest.Config) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must.Succeed(t, sandbox.WriteKubeconfig(config, path))
	return path
}

// restart leaves the replica with a cache that has everything written so far.
func (s *site) restart(t *testing.T) {
	t.Helper()
	s.addon.Replicas[0].Kill()
	must.Succeed(t, s.addon.Start(context.WithoutCancel(t.Context())))
}

// siteValues leave namespaces without a profile label at the defaults.
const siteValues = `
config:
  tenants:
    - name: strict
      namespaceSelector: {matchLabels: {profile: strict}}
      rules:
        vm-grace-period: {minSeconds: 30, maxSeconds: 600}
        vm-reserved-memory: {min: 128Mi}
        vm-storage-class: {mode: deny, storageClasses: [harvester-longhorn, ceph-rbd]}
        vm-network: {mode: deny}
        vm-host-access: {mode: deny}
        vm-migratable: {mode: warn}
        image-backend: {backends: [backingimage], storageClasses: [harvester-longhorn]}
        workload-limits: {mode: deny, maxCPU: "2"}
        workload-labels: {mode: warn}
        workload-seccomp: {mode: warn}
    - name: trial
      namespaceSelector: {matchLabels: {profile: trial}}
      mode: warn
    - name: cel
      namespaceSelector: {matchLabels: {profile: cel}}
      rules:
        pvc-single-writer: {allowThirdPartyRWX: true}
        image-backend: {mode: audit, backends: [cdi], storageClasses: [lvm-striped, nfs]}
        vmimage-provisioners: {mode: deny}
  exceptions:
    - {rule: vm-quota, namespace: "random-*", name: "*-3", reason: a test}
`
