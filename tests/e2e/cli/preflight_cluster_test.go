package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

// drainSite has the namespaces, and the kinds that the sandbox lacks. The trial profile lets any VM in.
func drainSite(t *testing.T) *site {
	t.Helper()
	s := sharedSite(t)
	for _, namespace := range []string{"drain-a", "drain-q"} {
		must.Value(s.Tenant(t.Context(), namespace, map[string]string{"profile": "trial"}))
	}
	for _, namespace := range []string{"fleet-local", "longhorn-system"} {
		must.Succeed(t, client.IgnoreAlreadyExists(s.Client.Create(t.Context(), ref("v1", "Namespace", "", namespace))))
	}
	var definitions string
	for version, kinds := range map[schema.GroupVersion][]string{
		{Group: "longhorn.io", Version: "v1beta2"}:      {"Volume", "Replica"},
		{Group: "harvesterhci.io", Version: "v1beta1"}:  {"VirtualMachineBackup", "ScheduleVMBackup"},
		{Group: "cluster.x-k8s.io", Version: "v1beta1"}: {"Cluster", "Machine"},
	} {
		for _, kind := range kinds {
			plural := strings.ToLower(kind) + "s"
			definitions += drainObject("apiextensions.k8s.io/v1", "CustomResourceDefinition",
				"name: "+plural+"."+version.Group+", annotations: {api-approved.kubernetes.io: unapproved}", fmt.Sprintf(
					"spec: {group: %s, scope: Namespaced, names: {kind: %s, plural: %s}, versions: [{name: %s, served: true, storage: true, "+
						"schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}", version.Group, kind, plural, version.Version))
		}
	}
	drainApply(t, s, definitions)
	// With no Volume at all, the claims that other tests leave would make every verdict unknown.
	drainApply(t, s, drainVolume("sound", 2, "healthy", "drain-2", "drain-3"))
	return s
}

// drainApply stores objects until the test ends.
func drainApply(t *testing.T, s *site, manifests string) {
	t.Helper()
	objects := must.Value(sandbox.Decode(manifests))
	t.Cleanup(func() { drainRemove(t, s, objects) })
	for _, o := range objects {
		manifest := string(must.Value(o.MarshalJSON()))
		// A new kind, or a new namespace's profile, takes a moment to be known.
		sandbox.Await(t, func(ctx context.Context) error {
			err := s.Apply(ctx, manifest)
			if apierrors.IsInvalid(err) {
				t.Fatal(err)
			}
			return err
		})
		if o.GetKind() == "Node" {
			// This takes off the not-ready taint that admission gives every new node.
			must.Succeed(t, s.Apply(t.Context(), manifest))
		}
	}
}

func drainRemove(t *testing.T, s *site, objects []*unstructured.Unstructured) {
	t.Helper()
	ctx := context.WithoutCancel(t.Context())
	for _, o := range slices.Backward(objects) {
		must.Succeed(t, client.IgnoreNotFound(s.Client.Delete(ctx, o, client.GracePeriodSeconds(0))))
	}
	for _, o := range objects {
		must.Succeed(t, sandbox.Eventually(ctx, func(ctx context.Context) error {
			if err := s.Client.Get(ctx, client.ObjectKeyFromObject(o), o); err != nil {
				return client.IgnoreNotFound(err)
			}
			return fmt.Errorf("%s %s is still there", o.GetKind(), o.GetName())
		}))
	}
}

func TestPreflightOfAClusterFindsEachBlockerAndClearsItsTwin(t *testing.T) {
	s := drainSite(t)
	scenes, _ := drainScenes(t)
	for _, scene := range scenes {
		t.Run(scene.name, func(t *testing.T) {
			var blocked, twins string
			var wants []drainWant
			for _, c := range scene.cases {
				blocked, twins, wants = blocked+c.objects, twins+edit(t, c.objects, c.twin...), append(wants, c.want...)
			}
			drainApply(t, s, scene.base)
			args := scene.args(t, "-o", "json")
			t.Run("blocked", func(t *testing.T) {
				drainApply(t, s, blocked)
				drainExpect(t, decoded[drainReport](t, s.run(t, args...).expect(t, 1, `"verdict": "blocked"`)), wants...)
			})
			t.Run("twins", func(t *testing.T) {
				drainApply(t, s, twins)
				r := s.run(t, args...)
				report := decoded[drainReport](t, r)
				drainExpect(t, report)
				if vms := strings.Count(twins, "kind: VirtualMachineInstance\n"); report.Running < vms || len(report.Incomplete) > 0 {
					t.Errorf("%d of %d VMs were seen, and this was not read: %q", report.Running, vms, report.Incomplete)
				}
				// The VMs that other tests leave can be in the way of an upgrade, but not of these nodes.
				if scene.node != "" {
					r.expect(t, 0, `"verdict": "none-found"`)
				}
			})
		})
	}
}

func TestPreflightSaysWhichListItMayNotRead(t *testing.T) {
	s := drainSite(t)
	drainApply(t, s, drainNodes("64Gi", "64Gi")+drainVM("vm", "1Gi", ""))
	core := []string{"nodes", "pods", "persistentvolumes", "resourcequotas", "persistentvolumeclaims", "namespaces", "limitranges", "configmaps"}
	var groups []string
	for _, group := range must.Value(s.Clientset.Discovery().ServerGroups()).Groups {
		if group.Name != "" {
			groups = append(groups, group.Name)
		}
	}
	for _, c := range []struct{ without, node, want string }{
		{"nothing", "drain-1", "nothing that was checked is in the way, with 1 running VM"},
		{"nodes", "drain-1", "not checked: the nodes, and whether the VMs fit on the others"},
		{"pods", "drain-1", "not checked: the room that other pods take"},
		{"resourcequotas", "drain-1", "not checked: whether quotas let the VMs migrate"},
		{"longhorn.io", "drain-1", `cannot list resource "replicas" in API group "longhorn.io"`},
		{"cluster.x-k8s.io", "", "not checked: Harvester's check of each Machine"},
	} {
		t.Run(c.without, func(t *testing.T) {
			user := "drain-without-" + c.without
			rest := func(all []string) string {
				return strings.Join(slices.DeleteFunc(slices.Clone(all), func(name string) bool { return name == c.without }), ", ")
			}
			const rbac = "rbac.authorization.k8s.io"
			drainApply(t, s, drainObject(rbac+"/v1", "ClusterRole", "name: "+user, fmt.Sprintf(
				"rules: [{apiGroups: [''], resources: [%s], verbs: [get, list]}, {apiGroups: [%s], resources: ['*'], verbs: [get, list]}]", rest(core), rest(groups)))+
				drainObject(rbac+"/v1", "ClusterRoleBinding", "name: "+user, fmt.Sprintf("roleRef: {apiGroup: %s, kind: ClusterRole, name: %s}\nsubjects: [{kind: User, name: %[2]s}]", rbac, user)))
			sandbox.Await(t, func(ctx context.Context) error {
				allowed, err := s.Can(ctx, user, authorizationv1.ResourceAttributes{Verb: "list", Resource: "namespaces"})
				if err == nil && !allowed {
					return fmt.Errorf("%s has no rights yet", user)
				}
				return err
			})
			r := s.run(t, drainScene{node: c.node}.args(t, "--as", user)...)
			if c.without == "nothing" {
				r.expect(t, 0, c.want)
			} else {
				r.expect(t, 2, c.want, c.without+" is forbidden").lacks(t, "nothing that was checked")
			}
		})
	}
}
