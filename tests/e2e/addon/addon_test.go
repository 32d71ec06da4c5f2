// Package addon_test takes a built release through an add-on's life, doing what Harvester's controller does.
package addon_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/build"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

// verdict is what becomes of a request that breaks a rule.
type verdict string

const (
	denied   verdict = "denied"
	warned   verdict = "warned"
	admitted verdict = "admitted"
)

// site is a cluster that has the Addon.
type site struct {
	*sandbox.Cluster
	// shipped is the release that the Addon describes.
	shipped sandbox.Release
	binary  string
}

func TestAddon(t *testing.T) {
	release := hostRelease(t)
	t.Run("the CLI works outside the checkout", func(t *testing.T) { testReleasedCLI(t, release) })
	s := &site{Cluster: sandbox.New(t, sandbox.Options{Without: sandbox.MonitoringGroups})}
	must.Succeed(t, s.Apply(t.Context(), string(must.Value(os.ReadFile(filepath.Join(release, "addon.yaml"))))))
	s.shipped = readAddon(t, s.Cluster)
	protected := build.PVC("default", "protected", "", "1Gi")
	protected.Labels = map[string]string{"guardrails.harvesterhci.io/protected": "true"}
	must.Succeed(t, s.Client.Create(t.Context(), protected))

	var deployment appsv1.Deployment
	for _, object := range must.Value(sandbox.Decode(must.Value(s.shipped.Render(t.Context())))) {
		if object.GetKind() == "Deployment" {
			must.Succeed(t, yaml.Unmarshal(must.Value(object.MarshalJSON()), &deployment))
		}
	}
	s.binary = pullEntrypoint(t, deployment.Spec.Template.Spec.Containers[0].Image)

	// Each Helm meets the whole life, both with and without monitoring.
	t.Run("Helm 3 without monitoring", func(t *testing.T) { s.life(t, true, 0, 0) })
	t.Run("Helm 4 without monitoring", func(t *testing.T) { s.life(t, false, 0, 0) })
	must.Succeed(t, s.InstallCRDs(t.Context(), sandbox.MonitoringGroups...))
	t.Run("Helm 4 with the CRDs alone", func(t *testing.T) { s.enableAndDisable(t, s.release(false), 1, 0, nil) })
	must.Succeed(t, s.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "cattle-dashboards"}}))
	t.Run("Helm 3 with monitoring", func(t *testing.T) { s.life(t, true, 1, 1) })
	t.Run("Helm 4 with monitoring", func(t *testing.T) { s.life(t, false, 1, 1) })
}

func readAddon(t *testing.T, c *sandbox.Cluster) sandbox.Release {
	addons := schema.GroupVersionResource{Group: "harvesterhci.io", Version: "v1beta1", Resource: "addons"}
	stored := must.Value(c.Dynamic.Resource(addons).List(t.Context(), metav1.ListOptions{})).Items[0]
	var addon struct {
		Spec struct {
			Repo, Chart, Version, ValuesContent string
			Enabled                             bool
		}
	}
	must.Succeed(t, yaml.Unmarshal(must.Value(stored.MarshalJSON()), &addon))
	if addon.Spec.Enabled {
		t.Error("applying the manifest switches the add-on on")
	}
	return sandbox.Release{
		Name: stored.GetName(), Namespace: stored.GetNamespace(),
		Repo: addon.Spec.Repo, Chart: addon.Spec.Chart, Version: addon.Spec.Version, Values: addon.Spec.ValuesContent,
	}
}

func (s *site) release(helm3 bool) sandbox.Release {
	release := s.shipped
	release.Helm3 = helm3
	return release
}

func (s *site) life(t *testing.T, helm3 bool, monitors, dashboards int) {
	release := s.release(helm3)
	s.enableAndDisable(t, release, monitors, dashboards, func(addon *sandbox.Addon) {
		if err := addon.Upgrade(t.Context(), "config: {mode: wran}"); err == nil || !strings.Contains(err.Error(), "/config/mode") {
			t.Errorf("a typo: error = %v, want its path", err)
		}
		must.Succeed(t, s.expect(t.Context(), denied))
		must.Succeed(t, addon.Upgrade(t.Context(), strings.Replace(release.Values, "mode: deny", "mode: warn", 1)))
		must.Succeed(t, addon.AwaitEach(t.Context(), func(ctx context.Context) error { return s.expect(ctx, warned) }))
	})
	release.Values = "config: {mode: audit, rules: {vm-grace-period: {mode: deny}, deletion-protection: {mode: deny}}}"
	s.enableAndDisable(t, release, monitors, dashboards, nil)
}

func (s *site) enableAndDisable(t *testing.T, release sandbox.Release, monitors, dashboards int, meanwhile func(*sandbox.Addon)) {
	addon := sandbox.NewAddon(t, s.Cluster, sandbox.AddonOptions{
		Release: release, Binary: s.binary, Replicas: 1, Routing: sandbox.Direct,
	})
	must.Succeed(t, addon.AwaitEach(t.Context(), func(ctx context.Context) error { return s.expect(ctx, denied) }))
	s.expectMonitoring(t, monitors, dashboards)
	if meanwhile != nil {
		meanwhile(addon)
	}

	must.Succeed(t, addon.Uninstall(t.Context()))
	addon.Close()
	sandbox.Await(t, func(ctx context.Context) error { return s.expect(ctx, admitted) })
	s.expectMonitoring(t, 0, 0)
	for _, resource := range []string{
		"validatingwebhookconfigurations", "mutatingwebhookconfigurations", "validatingadmissionpolicies", "validatingadmissionpolicybindings",
	} {
		s.expectCount(t, schema.GroupVersionResource{Group: "admissionregistration.k8s.io", Version: "v1", Resource: resource}, "", 0)
	}
}

func (s *site) expectMonitoring(t *testing.T, monitors, dashboards int) {
	for _, resource := range []string{"servicemonitors", "prometheusrules"} {
		s.expectCount(t, schema.GroupVersionResource{Group: "monitoring.coreos.com", Version: "v1", Resource: resource}, "", monitors)
	}
	s.expectCount(t, corev1.SchemeGroupVersion.WithResource("configmaps"), "grafana_dashboard=1", dashboards)
}

func (s *site) expectCount(t *testing.T, resource schema.GroupVersionResource, selector string, want int) {
	list, err := s.Dynamic.Resource(resource).List(t.Context(), metav1.ListOptions{LabelSelector: selector})
	if apierrors.IsNotFound(err) && want == 0 {
		return
	}
	if must.Succeed(t, err); len(list.Items) != want {
		t.Errorf("%d %s, want %d", len(list.Items), resource.Resource, want)
	}
}

// expect tries a rule of the webhook and one in CEL, and a VM that breaks none.
func (s *site) expect(ctx context.Context, want verdict) error {
	api := s.Clientset.CoreV1().RESTClient()
	const vms = "/apis/kubevirt.io/v1/namespaces/default/virtualmachines"
	for message, request := range map[string]*rest.Request{
		"[vm-grace-period] spec.template.spec.terminationGracePeriodSeconds: -1 seconds is negative": api.Post().AbsPath(vms).
			SetHeader("Content-Type", "application/json").Body(build.JSON(build.VM("default", "bad").Grace(-1).Obj())),
		`PersistentVolumeClaim "protected" is protected from deletion`: api.Delete().Namespace("default").Resource("persistentvolumeclaims").Name("protected"),
	} {
		result := request.Param("dryRun", metav1.DryRunAll).Do(ctx)
		var got verdict
		switch err := result.Error(); {
		case err != nil && strings.Contains(err.Error(), message):
			got = denied
		case err != nil:
			return err
		case strings.Contains(fmt.Sprint(result.Warnings()), message):
			got = warned
		default:
			got = admitted
		}
		if got != want {
			return fmt.Errorf("%s: %s, want %s", message, got, want)
		}
	}
	return s.Client.Create(ctx, build.VM("default", "good").Obj(), client.DryRunAll)
}
