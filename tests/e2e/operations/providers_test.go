package operations_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/must"
	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

var ours = client.ObjectKey{Namespace: sandbox.Namespace, Name: sandbox.Name}

// The test plays the provider and the kubelet: it reads what the chart asks of them, and supplies it.
func TestMountedCertificates(t *testing.T) {
	t.Parallel()
	cluster := sandbox.New(t, sandbox.Options{})
	for _, kind := range []string{"Issuer", "Certificate"} {
		must.Succeed(t, cluster.Apply(t.Context(), fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]ss.cert-manager.io}
spec:
  group: cert-manager.io
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]ss}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`, kind, strings.ToLower(kind))))
	}

	for _, provider := range []struct {
		name, annotation, value string
		secret                  func(*testing.T, site) string
	}{
		{"openshift", "service.beta.openshift.io/inject-cabundle", "true", secretOfService},
		{"cert-manager", "cert-manager.io/inject-ca-from", ours.String(), secretOfCertificate},
	} {
		t.Run(provider.name, func(t *testing.T) {
			ctx, dir, ca := t.Context(), t.TempDir(), newCA()
			s := site{cluster, sandbox.NewAddon(t, cluster, sandbox.AddonOptions{
				Release: sandbox.Release{Values: "certificates: {provider: " + provider.name + "}"},
				Routing: sandbox.Passthrough, Stopped: true, Args: []string{"--cert-dir=" + dir},
			})}
			configurations, _ := s.configurations(ctx)
			for _, configuration := range configurations {
				if got := configuration.GetAnnotations()[provider.annotation]; got != provider.value {
					t.Errorf("%s has %s: %q, want %q", configuration.GetName(), provider.annotation, got, provider.value)
				}
			}
			s.checkMounts(t, provider.secret(t, s))

			s.setBundles(t, ca.cert)
			project(t, dir, ca.issue())
			must.Succeed(t, s.addon.Start(ctx))
			sandbox.Await(t, s.tryBadVM)

			renewed := ca.issue()
			project(t, dir, renewed)
			for _, replica := range s.addon.Replicas {
				sandbox.Await(t, func(ctx context.Context) error {
					must.Succeed(t, s.tryBadVM(ctx))
					if !bytes.Equal(must.Value(handshake(ctx, replica, ca.cert)), renewed.cert) {
						return errors.New("the first certificate is still served")
					}
					return nil
				})

			}
			must.Succeed(t, s.addon.AwaitEnforcing(ctx))

			must.Succeed(t, s.bundlesAre(ctx, ca.cert))
			if err := s.Client.Get(ctx, client.ObjectKeyFromObject(caSecret()), caSecret()); !apierrors.IsNotFound(err) {
				t.Errorf("the server made a CA of its own (error: %v)", err)
			}
		})
	}
}

func secretOfService(t *testing.T, s site) string {
	var service corev1.Service
	must.Succeed(t, s.Client.Get(t.Context(), ours, &service))
	return service.Annotations["service.beta.openshift.io/serving-cert-secret-name"]
}

func secretOfCertificate(t *testing.T, s site) string {
	certificate := manifest("{apiVersion: cert-manager.io/v1, kind: Certificate}")
	must.Succeed(t, s.Client.Get(t.Context(), ours, certificate))
	if hosts, _, _ := unstructured.NestedStringSlice(certificate.Object, "spec", "dnsNames"); !slices.Contains(hosts, serviceHost) {
		t.Errorf("the Certificate is for %q, want %q", hosts, serviceHost)
	}
	name, _, _ := unstructured.NestedString(certificate.Object, "spec", "secretName")
	return name
}

func (s site) checkMounts(t *testing.T, secret string) {
	var deployment appsv1.Deployment
	must.Succeed(t, s.Client.Get(t.Context(), ours, &deployment))
	pod := deployment.Spec.Template.Spec
	for _, volume := range pod.Volumes {
		for _, mount := range pod.Containers[0].VolumeMounts {
			if volume.Secret != nil && volume.Secret.SecretName == secret && mount.Name == volume.Name &&
				slices.Contains(pod.Containers[0].Args, "--cert-dir="+mount.MountPath) {
				return
			}
		}
	}
	t.Errorf("Secret %q is not mounted at --cert-dir", secret)
}

// project writes a Secret's files as the kubelet does: into a new directory, to which it then swings a link.
func project(t *testing.T, dir string, p pair) {
	t.Helper()
	version, data := must.Value(os.MkdirTemp(dir, "..")), filepath.Join(dir, "..data")
	for name, content := range map[string][]byte{corev1.TLSCertKey: p.cert, corev1.TLSPrivateKeyKey: p.key} {
		must.Succeed(t, os.WriteFile(filepath.Join(version, name), content, 0o600))
		if err := os.Symlink(filepath.Join(data, name), filepath.Join(dir, name)); !os.IsExist(err) {
			must.Succeed(t, err)
		}
	}
	previous, _ := os.Readlink(data)
	must.Succeed(t, os.Symlink(version, data+"_tmp"))
	must.Succeed(t, os.Rename(data+"_tmp", data))
	must.Succeed(t, os.RemoveAll(previous))
}
