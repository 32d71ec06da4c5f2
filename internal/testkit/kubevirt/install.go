package kubevirt

import (
	"compress/gzip"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

// An installStrategy is every object that virt-operator would install.
type installStrategy []*unstructured.Unstructured

func (s installStrategy) ofKind(kinds ...string) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(s), func(o *unstructured.Unstructured) bool { return !slices.Contains(kinds, o.GetKind()) })
}

func (p *Platform) dumpInstallStrategy(ctx context.Context) (installStrategy, error) {
	if err := p.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Namespace}}); err != nil {
		return nil, err
	}
	operator := exec.CommandContext(ctx, filepath.Join(p.dir, "virt-operator"), "--dump-install-strategy", "--kubeconfig="+p.Kubeconfig)
	// The images are never pulled.
	operator.Env = []string{
		"VIRT_OPERATOR_IMAGE=example.invalid/virt-operator:sandbox",
		`TARGET_DEPLOYMENT_CONFIG={"id": "sandbox", "namespace": "` + Namespace + `", "registry": "example.invalid", "kubeVirtVersion": "sandbox"}`,
	}
	if output, err := operator.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("virt-operator --dump-install-strategy: %w\n%s", err, output)
	}
	dumps, err := p.Clientset.CoreV1().ConfigMaps(Namespace).List(ctx, metav1.ListOptions{LabelSelector: "kubevirt.io/install-strategy"})
	if err != nil {
		return nil, err
	}
	if len(dumps.Items) != 1 {
		return nil, fmt.Errorf("virt-operator wrote %d install strategies, not one", len(dumps.Items))
	}
	unzipped, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(dumps.Items[0].Data["manifests"])))
	if err != nil {
		return nil, fmt.Errorf("read the install strategy: %w", err)
	}
	manifests, err := io.ReadAll(unzipped)
	if err != nil {
		return nil, fmt.Errorf("read the install strategy: %w", err)
	}
	return sandbox.Decode(string(manifests))
}

// foreignKinds are those of CDI and of CSI snapshots that KubeVirt reads, and the sandbox lacks.
var foreignKinds = []struct{ group, version, kind, plural, scope string }{
	{"cdi.kubevirt.io", "v1beta1", "CDI", "cdis", "Cluster"},
	{"cdi.kubevirt.io", "v1beta1", "CDIConfig", "cdiconfigs", "Cluster"},
	{"cdi.kubevirt.io", "v1beta1", "DataSource", "datasources", "Namespaced"},
	{"snapshot.storage.k8s.io", "v1", "VolumeSnapshot", "volumesnapshots", "Namespaced"},
	{"snapshot.storage.k8s.io", "v1", "VolumeSnapshotClass", "volumesnapshotclasses", "Cluster"},
}

const schemalessCRD = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: %[4]s.%[1]s
  annotations: {api-approved.kubernetes.io: "unapproved, a stand-in"}
spec:
  group: %[1]s
  names: {kind: %[3]s, plural: %[4]s}
  scope: %[5]s
  versions: [{name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

// seed is what the operators of KubeVirt and CDI would write. KubeVirt ignores a resource of its own that has no phase.
const seed = `
apiVersion: kubevirt.io/v1
kind: KubeVirt
metadata: {namespace: kubevirt, name: kubevirt}
spec:
  workloadUpdateStrategy: {workloadUpdateMethods: [LiveMigrate]}
status: {phase: Deployed, defaultArchitecture: amd64}
---
apiVersion: cdi.kubevirt.io/v1beta1
kind: CDI
metadata: {name: cdi}
---
apiVersion: cdi.kubevirt.io/v1beta1
kind: CDIConfig
metadata: {name: config}
status: {filesystemOverhead: {global: "0.06"}}
---
apiVersion: snapshot.storage.k8s.io/v1
kind: VolumeSnapshotClass
metadata: {name: longhorn}
driver: driver.longhorn.io
deletionPolicy: Delete
`

// installKinds installs the CRDs, accounts and roles, and what the programs read as they start.
func (p *Platform) installKinds(ctx context.Context, strategy installStrategy) error {
	root, err := sandbox.RepositoryRoot()
	if err != nil {
		return err
	}
	// This one CRD comes with the operator's manifest, and not with its install strategy.
	definition, err := os.ReadFile(filepath.Join(root, "tests", "crds", "kubevirt.io_kubevirts.yaml"))
	if err != nil {
		return err
	}
	var manifests strings.Builder
	manifests.Write(definition)
	for _, k := range foreignKinds {
		fmt.Fprintf(&manifests, schemalessCRD, k.group, k.version, k.kind, k.plural, k.scope)
	}
	objects, err := sandbox.Decode(manifests.String())
	if err != nil {
		return err
	}
	objects = append(objects, strategy.ofKind("CustomResourceDefinition", "ServiceAccount", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding")...)
	writes, writeCtx := errgroup.WithContext(ctx)
	writes.SetLimit(4)
	for _, object := range objects {
		writes.Go(func() error { return p.create(writeCtx, object) })
	}
	if err := writes.Wait(); err != nil {
		return err
	}
	err = p.create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: "kubevirt-ca"},
		Data:       map[string]string{"ca-bundle": string(p.certificate.pem)},
	})
	if err != nil {
		return err
	}
	return sandbox.Eventually(ctx, func(ctx context.Context) error { return p.Apply(ctx, seed) })
}

func (p *Platform) create(ctx context.Context, object client.Object) error {
	if err := p.Client.Create(ctx, object); err != nil {
		return fmt.Errorf("create %s %s: %w", object.GetObjectKind().GroupVersionKind().Kind, object.GetName(), err)
	}
	return nil
}

// registerAPI points KubeVirt's webhooks and APIServices at virt-api.
func (p *Platform) registerAPI(ctx context.Context, strategy installStrategy) error {
	host, portText, err := net.SplitHostPort(p.api.address)
	if err != nil {
		return err
	}
	port, err := strconv.ParseInt(portText, 10, 32)
	if err != nil {
		return err
	}
	// An APIService behind any other type of Service needs endpoints, which cannot be on loopback.
	objects := []client.Object{&corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: "virt-api"},
		Spec:       corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName, ExternalName: host},
	}}
	var validating registrationv1.ValidatingWebhookConfiguration
	var mutating registrationv1.MutatingWebhookConfiguration
	for name, configuration := range map[string]client.Object{"virt-api-validator": &validating, "virt-api-mutator": &mutating} {
		index := slices.IndexFunc(strategy, func(o *unstructured.Unstructured) bool { return o.GetName() == name })
		if index < 0 {
			return fmt.Errorf("the install strategy lacks %s", name)
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(strategy[index].Object, configuration); err != nil {
			return err
		}
		objects = append(objects, configuration)
	}
	point := func(config *registrationv1.WebhookClientConfig) {
		config.CABundle, config.Service.Port = p.certificate.pem, new(int32(port))
	}
	for i := range validating.Webhooks {
		point(&validating.Webhooks[i].ClientConfig)
	}
	for i := range mutating.Webhooks {
		point(&mutating.Webhooks[i].ClientConfig)
	}
	for _, service := range strategy.ofKind("APIService") {
		if err := unstructured.SetNestedField(service.Object, port, "spec", "service", "port"); err != nil {
			return err
		}
		if err := unstructured.SetNestedField(service.Object, base64.StdEncoding.EncodeToString(p.certificate.pem), "spec", "caBundle"); err != nil {
			return err
		}
		objects = append(objects, service)
	}
	for _, object := range objects {
		if err := p.create(ctx, object); err != nil {
			return err
		}
	}
	return nil
}
