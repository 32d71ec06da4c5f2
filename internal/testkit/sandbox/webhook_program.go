package sandbox

import (
	"context"
	"errors"
	"net"
	"os"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A WebhookProgram is someone else's webhook for VMs, running. It serves /validate and /mutate under URL.
type WebhookProgram struct {
	*Process
	URL string
	CA  []byte
}

// StartWebhookProgram gives a command KUBECONFIG, LISTEN, TLS_CERT and TLS_KEY, and waits until it listens.
// It ends with the cluster.
func (c *Cluster) StartWebhookProgram(ctx context.Context, command ...string) (*WebhookProgram, error) {
	address, err := c.FreeAddress()
	if err != nil {
		return nil, err
	}
	certificate, key, err := cert.GenerateSelfSignedCertKey(c.site.host(), nil, nil)
	base := c.site.path("webhook-" + address)
	if err = errors.Join(err, os.WriteFile(base+".crt", certificate, 0o600), os.WriteFile(base+".key", key, 0o600)); err != nil {
		return nil, err
	}
	environment := []string{"KUBECONFIG=" + c.Kubeconfig, "LISTEN=" + address, "TLS_CERT=" + base + ".crt", "TLS_KEY=" + base + ".key"}
	process, err := startProcess(base+".log", environment, command[0], command[1:])
	if err != nil {
		return nil, err
	}
	c.onClose(process.Kill)
	err = process.Await(ctx, func(ctx context.Context) error {
		connection, err := (&net.Dialer{}).DialContext(ctx, "tcp", address)
		if err == nil {
			err = connection.Close()
		}
		return err
	})
	if err != nil {
		process.Kill()
		return nil, err
	}
	return &WebhookProgram{Process: process, URL: "https://" + address, CA: certificate}, nil
}

// Configurations register the program as Harvester registers its own webhook: a mutator for VMs, and a validator
// for VMs and their status. The names give them Harvester's place among the other webhooks. Nil selects every namespace.
func (w *WebhookProgram) Configurations(namespaces *metav1.LabelSelector) []client.Object {
	rules := func(resources ...string) []registrationv1.RuleWithOperations {
		return []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
			Rule:       registrationv1.Rule{APIGroups: []string{"kubevirt.io"}, APIVersions: []string{"v1"}, Resources: resources},
		}}
	}
	versions, none := []string{"v1"}, new(registrationv1.SideEffectClassNone)
	return []client.Object{
		&registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "harvester-mutator"}, Webhooks: []registrationv1.MutatingWebhook{{
			Name: "mutator.harvesterhci.io", AdmissionReviewVersions: versions, SideEffects: none, NamespaceSelector: namespaces,
			Rules: rules("virtualmachines"), ClientConfig: registrationv1.WebhookClientConfig{URL: new(w.URL + "/mutate"), CABundle: w.CA},
		}}},
		&registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "harvester-validator"}, Webhooks: []registrationv1.ValidatingWebhook{{
			Name: "validator.harvesterhci.io", AdmissionReviewVersions: versions, SideEffects: none, NamespaceSelector: namespaces,
			Rules: rules("virtualmachines", "virtualmachines/status"), ClientConfig: registrationv1.WebhookClientConfig{URL: new(w.URL + "/validate"), CABundle: w.CA},
		}}},
	}
}
