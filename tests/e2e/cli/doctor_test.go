package cli

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

const (
	admissionAPI = "admissionregistration.k8s.io/v1"
	protection   = "harvester-guardrails-deletion-protection"
)

func ref(apiVersion, kind, namespace, name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetAPIVersion(apiVersion)
	obj.SetKind(kind)
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

// change applies a JSON patch to an object, or deletes it if there is none, until the test ends.
func (s *site) change(t *testing.T, obj *unstructured.Unstructured, patch string) {
	t.Helper()
	ctx, saved := context.WithoutCancel(t.Context()), obj.DeepCopy()
	must.Succeed(t, s.Client.Get(ctx, client.ObjectKeyFromObject(obj), saved))
	saved.SetUID("")
	if patch == "" {
		must.Succeed(t, s.Client.Delete(ctx, obj))
		saved.SetResourceVersion("")
		t.Cleanup(func() {
			must.Succeed(t, sandbox.Eventually(ctx, func(ctx context.Context) error { return s.Client.Create(ctx, saved) }))
		})
		return
	}
	must.Succeed(t, s.Client.Patch(ctx, obj.DeepCopy(), client.RawPatch(types.JSONPatchType, []byte(patch))))
	t.Cleanup(func() {
		must.Succeed(t, sandbox.Eventually(ctx, func(ctx context.Context) error {
			current := obj.DeepCopy()
			if err := s.Client.Get(ctx, client.ObjectKeyFromObject(obj), current); err != nil {
				return err
			}
			saved.SetResourceVersion(current.GetResourceVersion())
			return s.Client.Update(ctx, saved)
		}))
	})
}

// add creates objects that last until the test ends.
func (s *site) add(t *testing.T, manifests string) {
	t.Helper()
	for _, obj := range must.Value(sandbox.Decode(manifests)) {
		must.Succeed(t, s.Client.Create(t.Context(), obj))
		t.Cleanup(func() { must.Succeed(t, s.Client.Delete(context.WithoutCancel(t.Context()), obj)) })
	}
}

func replace(path, jsonValue string) string {
	return fmt.Sprintf(`[{"op": "add", "path": %q, "value": %s}]`, path, jsonValue)
}

// diagnose waits for a finding, since the API server and the replica learn of a change a moment later.
func (s *site) diagnose(t *testing.T, check string, status string, message string, flags ...string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must.Succeed(t, sandbox.Eventually(ctx, func(context.Context) error {
		r := s.run(t, append([]string{"doctor", "-o", "json"}, flags...)...)
		if !slices.ContainsFunc(decoded[[]doctorFinding](t, r), func(f doctorFinding) bool {
			return f.Check == check && f.Status == status && strings.Contains(f.Message, message) && (f.Remedy == "") == (status == "ok")
		}) || status == "fail" && r.code != 1 {
			return fmt.Errorf("want %s %s %q, got exit code %d and %s", status, check, message, r.code, r.stdout)
		}
		return nil
	}))
}

// awaitHealthy is the twin of every fault: with none injected, every check is ok.
func (s *site) awaitHealthy(t *testing.T) {
	t.Helper()
	sandbox.Await(t, func(context.Context) error {
		r := s.run(t, "doctor", "-o", "json")
		findings := decoded[[]doctorFinding](t, r)
		if r.code != 0 || len(findings) != 11 || slices.ContainsFunc(findings, func(f doctorFinding) bool { return f.Status != "ok" }) {
			return fmt.Errorf("exit code %d and %s", r.code, r.stdout)
		}
		return nil
	})
}

// The sandbox has no nodes, so the test stands in for the kubelet. Nothing connects to these addresses.
const endpoints = `
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: replicas, namespace: harvester-guardrails, labels: {kubernetes.io/service-name: harvester-guardrails}}
addressType: IPv4
endpoints: [{addresses: [192.0.2.1], conditions: {ready: true}}, {addresses: [192.0.2.2], conditions: {ready: true}}]
`

func testPolicy(expression string) string {
	return `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: theirs}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [statefulsets]}]
  validations: [{expression: "` + expression + `"}]
`
}

const testBinding = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: theirs}
spec: {policyName: theirs, validationActions: [Warn], matchResources: {namespaceSelector: {matchLabels: {env: prod}}}}
`

func TestDoctor(t *testing.T) {
	s := sharedSite(t)
	s.add(t, endpoints)
	s.awaitHealthy(t)
	validating := ref(admissionAPI, "ValidatingWebhookConfiguration", "", sandbox.Name)
	mutating := ref(admissionAPI, "MutatingWebhookConfiguration", "", "zz-"+sandbox.Name)
	configMap := ref("v1", "ConfigMap", sandbox.Namespace, sandbox.Name)
	slice := ref("discovery.k8s.io/v1", "EndpointSlice", sandbox.Namespace, "replicas")
	binding := ref(admissionAPI, "ValidatingAdmissionPolicyBinding", "", protection)
	monitor := ref("monitoring.coreos.com/v1", "ServiceMonitor", sandbox.Namespace, sandbox.Name)
	config := func(text string) string { return replace("/data/config.yaml", fmt.Sprintf("%q", text)) }

	for _, c := range []struct {
		object  *unstructured.Unstructured
		patch   string
		check   string
		status  string
		message string
	}{
		{validating, "", "installation", "fail", "does not exist, so no webhook rule is enforced"},
		{validating, replace("/webhooks", "[]"), "installation", "fail", "has no webhooks"},
		{mutating, "", "installation", "warn", "no default is filled in"},
		{validating, replace("/webhooks/0/namespaceSelector", `{"matchLabels": {"a": "b"}}`), "canary", "fail", "was admitted in namespace default"},
		{configMap, config("mode: warn"), "canary", "warn", "admitted with a warning"},
		{configMap, config("mode: audit"), "canary", "unknown", "the canary proves nothing"},
		{configMap, config("mode: dney"), "configuration", "fail", `unknown mode "dney"`},
		{configMap, config("exceptions: [{rule: vm-quota, namespace: a, reason: b, expires: '2020-01-31T00:00:00Z'}]"), "configuration", "warn", "expired on 2020-01-31"},
		{configMap, replace("/data", "{}"), "configuration", "fail", "has no key config.yaml"},
		{configMap, "", "configuration", "fail", "does not exist"},
		{slice, replace("/endpoints/0/conditions/ready", "false"), "endpoints", "warn", "only one replica"},
		{slice, "", "endpoints", "warn", "yet the webhook answers"},
		{binding, "", "bindings", "fail", "lacks its binding, so deletion-protection is not enforced"},
		{binding, replace("/spec/validationActions", `["Audit"]`), "bindings", "fail", "has the actions [Audit]"},
		{ref(admissionAPI, "ValidatingAdmissionPolicy", "", protection), "", "bindings", "fail", "does not exist, so deletion-protection"},
		{monitor, "", "monitoring", "warn", "not scraped"},
		{ref("monitoring.coreos.com/v1", "PrometheusRule", sandbox.Namespace, sandbox.Name), "", "monitoring", "warn", "nothing alerts"},
		{ref("v1", "ConfigMap", "cattle-dashboards", sandbox.Name+"-dashboards"), "", "monitoring", "warn", "no dashboard"},
		{ref("v1", "Service", sandbox.Namespace, sandbox.Name), "", "endpoints", "fail", "Service harvester-guardrails/harvester-guardrails does not exist"},
	} {
		t.Run(c.check+" "+c.message, func(t *testing.T) {
			s.change(t, c.object, c.patch)
			s.diagnose(t, c.check, c.status, c.message)
		})
	}
	for _, c := range []struct{ manifest, check, message string }{
		{testPolicy("true"), "bindings", "policy theirs has no binding"},
		{testBinding, "bindings", "names policy theirs, which does not exist"},
		{testPolicy("object.spec.replicaz > 1"), "type-checking", "undefined field 'replicaz'"},
		{`{apiVersion: harvesterhci.io/v1beta1, kind: Addon, metadata: {name: rancher-monitoring, namespace: cattle-monitoring-system},
		  spec: {repo: "", chart: c, version: "", enabled: false, valuesContent: ""}}`, "monitoring", "rancher-monitoring is disabled"},
	} {
		t.Run(c.check+" "+c.message, func(t *testing.T) {
			s.add(t, c.manifest)
			s.diagnose(t, c.check, "warn", c.message)
		})
	}
	t.Run("another policy stops the canary", func(t *testing.T) {
		s.add(t, strings.NewReplacer("apps", "kubevirt.io", "UPDATE", "CREATE", "statefulsets", "virtualmachines",
			"Warn", "Deny", "{env: prod}", "{}").Replace(testPolicy("false")+"---"+testBinding))
		s.diagnose(t, "canary", "unknown", "the canary was stopped before it had our verdict")
	})
	t.Run("no Prometheus Operator", func(t *testing.T) {
		s.change(t, monitor, "")
		s.change(t, ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "servicemonitors.monitoring.coreos.com"), "")
		s.diagnose(t, "monitoring", "warn", "the cluster has no Prometheus Operator")
	})
	s.awaitHealthy(t)

	t.Run("a replica that misses the configuration", func(t *testing.T) {
		t.Cleanup(s.addon.Replicas[0].Faults.FreezeWatches("configmaps"))
		s.change(t, configMap, config("mode: warn"))
		s.diagnose(t, "canary", "fail", "does not apply pvc-single-writer in the configured mode, warn")
	})

	t.Run("no replica", func(t *testing.T) {
		s.addon.Replicas[0].Kill()
		t.Cleanup(func() { s.restart(t) })
		s.change(t, slice, "")
		s.diagnose(t, "canary", "fail", "could not be called")
		s.diagnose(t, "endpoints", "fail", "no ready endpoint")
		s.diagnose(t, "ca-bundle", "unknown", "was not seen")
		s.diagnose(t, "ca-bundle", "unknown", "no certificate could be fetched from", "--webhook-address="+s.addon.Replicas[0].Address)
		s.run(t, "can-i", "-f", file(t, edit(t, read(t, web), "namespace: shop", "namespace: default"))).expect(t, 1, "could not be called")

		var open []string
		for i := range must.Value(s.Clientset.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(t.Context(), sandbox.Name, metav1.GetOptions{})).Webhooks {
			open = append(open, strings.Trim(replace(fmt.Sprintf("/webhooks/%d/failurePolicy", i), `"Ignore"`), "[]"))
		}
		s.change(t, validating, "["+strings.Join(open, ",")+"]")
		s.diagnose(t, "installation", "warn", "fail open")
		s.diagnose(t, "canary", "fail", "was admitted")
	})

	t.Run("certificates", func(t *testing.T) {
		// With a mounted certificate, the replica does not mend what the test breaks.
		replica, dir := s.addon.Replicas[0], t.TempDir()
		served := selfSigned(t, dir, time.Now().Add(72*time.Hour))
		replica.Kill()
		replica.Args = []string{"--cert-dir=" + dir}
		t.Cleanup(func() {
			replica.Args = nil
			s.restart(t)
		})
		must.Succeed(t, replica.Start(t.Context()))
		direct := "--webhook-address=" + replica.Address
		s.diagnose(t, "ca-bundle", "fail", "the API server does not trust the served certificate: x509:")
		s.diagnose(t, "ca-bundle", "fail", "does not verify the served certificate", direct)
		s.diagnose(t, "expiry", "warn", "the served certificate expires on", direct)

		bundle := func(certificate []byte) string {
			return replace("/webhooks/0/clientConfig/caBundle", string(must.Value(json.Marshal(certificate))))
		}
		s.change(t, validating, bundle(served))
		s.diagnose(t, "canary", "ok", "is denied")
		s.diagnose(t, "ca-bundle", "fail", "differs from that of")
		s.change(t, mutating, bundle(selfSigned(t, t.TempDir(), time.Now().Add(-time.Hour))))
		s.diagnose(t, "expiry", "fail", "the CA expired on")
		s.change(t, mutating, bundle(nil))
		s.diagnose(t, "ca-bundle", "fail", "holds no certificate")
	})
	s.awaitHealthy(t)
	s.diagnose(t, "ca-bundle", "ok", "every caBundle verifies", "--webhook-address="+s.addon.Replicas[0].Address)
	s.run(t, "doctor", "--as", "nobody").expect(t, 2, "is forbidden")
}

// selfSigned writes tls.crt and tls.key, and returns the certificate.
func selfSigned(t *testing.T, dir string, expires time.Time) []byte {
	t.Helper()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	must.Succeed(t, err)
	template := &x509.Certificate{DNSNames: []string{sandbox.Name + "." + sandbox.Namespace + ".svc"}, NotBefore: expires.AddDate(-1, 0, 0), NotAfter: expires}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must.Value(x509.CreateCertificate(rand.Reader, template, template, public, private))})
	key := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must.Value(x509.MarshalPKCS8PrivateKey(private))})
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "tls.crt"), certificate, 0o600))
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "tls.key"), key, 0o600))
	return certificate
}

func TestInterceptors(t *testing.T) {
	s := sharedSite(t)
	s.add(t, testPolicy("true")+"---"+testBinding+`---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: theirs}
webhooks:
  - name: all.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    clientConfig: {service: {namespace: default, name: absent}}
    objectSelector: {matchLabels: {inject: "yes"}}
    rules: [{apiGroups: [apps], apiVersions: ["*"], operations: ["*"], resources: ["*"]}]
`)
	list := func(resource, operation string) string {
		var lines []string
		for _, i := range decoded[[]interceptor](t, s.run(t, "doctor", "--intercepts", resource, "--operation", operation, "-o", "json").expect(t, 0)) {
			lines = append(lines, fmt.Sprint(i.Type, " ", i.Name, " ", i.Only))
		}
		return strings.Join(lines, "\n")
	}
	result{stdout: list("sts", "update")}.expect(t, 0, "mutating webhook all.example.com [objects inject=yes]\n", "validating policy theirs [namespaces env=prod]")
	result{stdout: list("sts", "create")}.expect(t, 0, "all.example.com").lacks(t, "theirs")
	result{stdout: list("vm/status", "update")}.expect(t, 0, "validating webhook vm-status.guardrails.harvesterhci.io").lacks(t, "vms.guardrails")
	s.run(t, "doctor", "--intercepts", "virtualmachines", "--operation", "delete").expect(t, 0, protection, "delete-virtualmachines.guardrails").lacks(t, "vms.guardrails")
	s.run(t, "doctor", "--intercepts", "nodes").expect(t, 0, "No webhook or policy intercepts create on nodes")
	s.run(t, "doctor", "--intercepts", "nodez").expect(t, 2, `the cluster has no resource "nodez"`)
}
