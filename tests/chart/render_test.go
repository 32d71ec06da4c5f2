package chart_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

// rendered holds a release's objects by "Kind/name".
type rendered map[string]*unstructured.Unstructured

func render(t *testing.T, values string, flags ...string) rendered {
	t.Helper()
	manifests, err := sandbox.Release{Values: values}.Render(t.Context(), flags...)
	must.Succeed(t, err)
	objects, err := sandbox.Decode(manifests)
	must.Succeed(t, err)
	result := rendered{}
	for _, object := range objects {
		result[object.GetKind()+"/"+object.GetName()] = object
	}
	return result
}

// get returns the object of a kind that bears the add-on's name.
func get[T any](t *testing.T, objects rendered, kind string) (typed T) {
	t.Helper()
	object := objects[kind+"/"+sandbox.Name]
	if object == nil {
		t.Fatalf("no %s was rendered", kind)
	}
	data, err := object.MarshalJSON()
	must.Succeed(t, err)
	must.Succeed(t, yaml.Unmarshal(data, &typed))
	return typed
}

func podOf(t *testing.T, objects rendered) corev1.PodSpec {
	t.Helper()
	return get[appsv1.Deployment](t, objects, "Deployment").Spec.Template.Spec
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestRendersAreIdentical(t *testing.T) {
	for _, helm3 := range []bool{false, true} {
		for _, provider := range []string{"self", "cert-manager", "openshift"} {
			release := sandbox.Release{Helm3: helm3, Values: "certificates: {provider: " + provider + "}"}
			first, err := release.Render(t.Context())
			must.Succeed(t, err)
			second, err := release.Render(t.Context())
			must.Succeed(t, err)
			equal(t, fmt.Sprintf("second render of %+v", release), second, first)
		}
	}
}

func TestNamesDoNotDependOnTheRelease(t *testing.T) {
	manifests, err := sandbox.Release{Name: "other", Namespace: "123"}.Render(t.Context())
	must.Succeed(t, err)
	objects, err := sandbox.Decode(manifests)
	must.Succeed(t, err)
	usual := render(t, "")
	equal(t, "number of objects", len(objects), len(usual))
	for _, object := range objects {
		twin := usual[object.GetKind()+"/"+object.GetName()]
		if twin == nil {
			t.Errorf("%s %s exists only under another release name", object.GetKind(), object.GetName())
		} else if twin.GetNamespace() == sandbox.Namespace {
			equal(t, "namespace of the "+object.GetKind(), object.GetNamespace(), "123")
		}
	}
}

func TestImage(t *testing.T) {
	digest := "sha256:" + strings.Repeat("a", 64)
	for values, want := range map[string]string{
		"": "harvester-guardrails:" + render(t, "")["Service/"+sandbox.Name].GetLabels()["app.kubernetes.io/version"],
		"image: {repository: registry.example.com/g, tag: v2}": "registry.example.com/g:v2",
		"image: {tag: v2, digest: " + digest + "}":             "harvester-guardrails@" + digest,
	} {
		equal(t, "image for "+values, podOf(t, render(t, values)).Containers[0].Image, want)
	}
}

func TestValuesReachThePod(t *testing.T) {
	objects := render(t, `
logLevel: debug
kubevirtNamespace: kubevirt
reservationSeconds: 90
auditIntervalSeconds: 1000000
priorityClassName: mine
imagePullSecrets: [{name: registry}]
tolerations: []
flowControl: {enabled: false}
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, preference: {matchExpressions: [{key: fast, operator: Exists}]}}
`)
	pod := podOf(t, objects)
	equal(t, "arguments", pod.Containers[0].Args, []string{
		"--namespace=harvester-guardrails", "--kubevirt-namespace=kubevirt", "--reservation-ttl=90s", "--audit-interval=1000000s", "--log-level=debug",
	})
	equal(t, "priority class", pod.PriorityClassName, "mine")
	equal(t, "pull secrets", pod.ImagePullSecrets, []corev1.LocalObjectReference{{Name: "registry"}})
	equal(t, "tolerations", len(pod.Tolerations), 0)
	if pod.Affinity.NodeAffinity == nil || pod.Affinity.PodAntiAffinity == nil {
		t.Errorf("affinity = %v, want the given node affinity beside the default anti-affinity", pod.Affinity)
	}
	for _, kind := range []string{"PriorityClass", "FlowSchema", "PriorityLevelConfiguration"} {
		if objects[kind+"/"+sandbox.Name] != nil {
			t.Errorf("the %s is still rendered", kind)
		}
	}
}

func TestConfigurationStaysText(t *testing.T) {
	const reason = "{{ fail \"x\" }}\n---\nkind: 'Secret' # $(x)\n"
	objects := render(t, fmt.Sprintf("config: {exceptions: [{rule: vm-quota, namespace: db, reason: %q}]}", reason))
	var config struct{ Exceptions []struct{ Reason string } }
	must.Succeed(t, yaml.Unmarshal([]byte(get[corev1.ConfigMap](t, objects, "ConfigMap").Data["config.yaml"]), &config))
	equal(t, "exceptions", config.Exceptions, []struct{ Reason string }{{reason}})
	equal(t, "pod template, which a new configuration must leave alone", podOf(t, objects), podOf(t, render(t, "")))
}

func TestCertificateProviders(t *testing.T) {
	type certificate struct {
		Spec struct {
			SecretName string
			DNSNames   []string
			IssuerRef  struct{ Name string }
		}
	}
	// mountedSecret also checks what every provider other than self implies.
	mountedSecret := func(t *testing.T, objects rendered) string {
		t.Helper()
		pod := podOf(t, objects)
		container := pod.Containers[0]
		if !slices.Contains(container.Args, "--cert-dir="+container.VolumeMounts[0].MountPath) {
			t.Errorf("arguments %q do not name the mount", container.Args)
		}
		for _, rule := range slices.Concat(get[rbacv1.Role](t, objects, "Role").Rules, get[rbacv1.ClusterRole](t, objects, "ClusterRole").Rules) {
			if slices.Contains(rule.Resources, "secrets") || slices.Contains(rule.APIGroups, "admissionregistration.k8s.io") && !slices.Equal(rule.Verbs, []string{"get"}) {
				t.Errorf("the server keeps a right it does not need: %v", rule)
			}
		}
		return pod.Volumes[0].Secret.SecretName
	}

	t.Run("cert-manager", func(t *testing.T) {
		objects := render(t, "certificates: {provider: cert-manager}")
		spec := get[certificate](t, objects, "Certificate").Spec
		equal(t, "Secret", mountedSecret(t, objects), spec.SecretName)
		equal(t, "names", spec.DNSNames, []string{"harvester-guardrails.harvester-guardrails.svc"})
		if objects["Issuer/"+spec.IssuerRef.Name] == nil {
			t.Errorf("Issuer %s is not rendered", spec.IssuerRef.Name)
		}
	})
	t.Run("cert-manager with an issuer", func(t *testing.T) {
		objects := render(t, "certificates: {provider: cert-manager, issuerRef: {name: corporate, kind: ClusterIssuer}}")
		equal(t, "issuer", get[certificate](t, objects, "Certificate").Spec.IssuerRef.Name, "corporate")
		if objects["Issuer/"+sandbox.Name] != nil {
			t.Error("the chart's own Issuer is still rendered")
		}
	})
	t.Run("openshift", func(t *testing.T) {
		objects := render(t, "certificates: {provider: openshift}")
		annotations := get[corev1.Service](t, objects, "Service").Annotations
		equal(t, "Secret", mountedSecret(t, objects), annotations["service.beta.openshift.io/serving-cert-secret-name"])
		equal(t, "user, which OpenShift assigns", podOf(t, objects).SecurityContext.RunAsUser, nil)
	})
}

func TestImpossibleValuesAreRefused(t *testing.T) {
	// The schema is skipped because it would answer first for some of these.
	const noSchema = "--skip-schema-validation"
	for _, tc := range []struct{ values, want, twin string }{
		{"certificates: {provider: vault}", `certificates.provider is "vault"; use self, cert-manager or openshift`, "certificates: {provider: self}"},
		{"certificates: {issuerRef: {name: x}}", "provider self uses no issuer", "certificates: {provider: cert-manager, issuerRef: {name: x}}"},
		{"certificates: {provider: cert-manager, issuerRef: {kind: Issuer}}", "certificates.issuerRef has no name", "certificates: {provider: cert-manager}"},
		{"replicas: 0", "no VM could be created or enlarged", "{replicas: 0, webhook: {failurePolicy: Ignore}}"},
	} {
		if _, err := (sandbox.Release{Values: tc.values}).Render(t.Context(), noSchema); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: error = %v, want %q", tc.values, err, tc.want)
		}
		render(t, tc.twin, noSchema)
	}
}
