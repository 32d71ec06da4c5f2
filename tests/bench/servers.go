package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

// The names of the servers in the report.
const (
	floor     = "floor"
	plain     = "plain"
	ours      = "guardrails"
	noWebhook = "no webhook"
	both      = "both"
)

// The suffixes of the webhooks' names.
const (
	ourWebhooks   = ".guardrails.harvesterhci.io"
	otherWebhooks = ".example.com"
)

// server is a running webhook. It runs only while it is measured, so that no other pays for its watches.
type server struct {
	url    string
	pid    int
	caCert []byte
	stop   func(context.Context) error
}

func (b *bench) startOurs(ctx context.Context) (*server, error) {
	addon, err := b.cluster.Install(ctx, sandbox.AddonOptions{Binary: b.binary, Routing: sandbox.Direct})
	if err != nil {
		return nil, err
	}
	replica := addon.Replicas[0]
	return &server{url: "https://" + replica.Address + "/validate/virtualmachines", pid: replica.PID(), stop: func(ctx context.Context) error {
		defer addon.Close()
		return errors.Join(addon.Uninstall(ctx), b.awaitWebhook(ctx, ourWebhooks, false))
	}}, nil
}

func (b *bench) startBaseline(ctx context.Context, name string) (*server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return b.startProgram(ctx, name, self, "-serve", name)
}

func (b *bench) startProgram(ctx context.Context, name string, command ...string) (*server, error) {
	address, err := b.cluster.FreeAddress()
	if err != nil {
		return nil, err
	}
	host, _, _ := strings.Cut(address, ":")
	certificate, key, err := cert.GenerateSelfSignedCertKey(host, nil, nil)
	certFile, keyFile := filepath.Join(b.cluster.Dir(), "bench.crt"), filepath.Join(b.cluster.Dir(), "bench.key")
	if err = errors.Join(err, os.WriteFile(certFile, certificate, 0o600), os.WriteFile(keyFile, key, 0o600)); err != nil {
		return nil, err
	}
	environment := []string{"KUBECONFIG=" + b.cluster.Kubeconfig, "LISTEN=" + address, "TLS_CERT=" + certFile, "TLS_KEY=" + keyFile}
	process, err := sandbox.StartProcess(filepath.Join(b.cluster.Dir(), "bench.log"), "env", append(environment, command...)...)
	if err != nil {
		return nil, err
	}
	err = process.Await(ctx, func(ctx context.Context) error {
		connection, err := (&net.Dialer{}).DialContext(ctx, "tcp", address)
		if err == nil {
			err = connection.Close()
		}
		return err
	})
	if err != nil {
		process.Kill()
		return nil, fmt.Errorf("starting %s: %w", name, err)
	}
	return &server{url: "https://" + address + "/validate", pid: process.PID(), caCert: certificate, stop: func(context.Context) error {
		process.Kill()
		return nil
	}}, nil
}

// startOther registers the other webhook as Harvester registers its own: a mutator
// for VMs, and a validator for VMs and their status, with no conditions.
func (b *bench) startOther(ctx context.Context) (*server, error) {
	s, err := b.startProgram(ctx, b.otherName, b.other)
	if err != nil {
		return nil, err
	}
	rules := func(resources ...string) []registrationv1.RuleWithOperations {
		return []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
			Rule:       registrationv1.Rule{APIGroups: []string{"kubevirt.io"}, APIVersions: []string{"v1"}, Resources: resources},
		}}
	}
	meta, versions, none := metav1.ObjectMeta{Name: "other"}, []string{"v1"}, new(registrationv1.SideEffectClassNone)
	configurations := []client.Object{
		&registrationv1.MutatingWebhookConfiguration{ObjectMeta: meta, Webhooks: []registrationv1.MutatingWebhook{{
			Name: "mutator.example.com", AdmissionReviewVersions: versions, SideEffects: none, Rules: rules("virtualmachines"),
			ClientConfig: registrationv1.WebhookClientConfig{URL: new(strings.TrimSuffix(s.url, "validate") + "mutate"), CABundle: s.caCert},
		}}},
		&registrationv1.ValidatingWebhookConfiguration{ObjectMeta: meta, Webhooks: []registrationv1.ValidatingWebhook{{
			Name: "validator.example.com", AdmissionReviewVersions: versions, SideEffects: none, Rules: rules("virtualmachines", "virtualmachines/status"),
			ClientConfig: registrationv1.WebhookClientConfig{URL: &s.url, CABundle: s.caCert},
		}}},
	}
	kill := s.stop
	s.stop = func(ctx context.Context) error {
		return errors.Join(b.cluster.Client.Delete(ctx, configurations[0]), b.cluster.Client.Delete(ctx, configurations[1]), b.awaitWebhook(ctx, otherWebhooks, false), kill(ctx))
	}
	return s, errors.Join(b.cluster.Client.Create(ctx, configurations[0]), b.cluster.Client.Create(ctx, configurations[1]), b.awaitWebhook(ctx, otherWebhooks, true))
}

// awaitWebhook waits until the API server calls some webhook with this suffix for a VM, or none.
func (b *bench) awaitWebhook(ctx context.Context, suffix string, wanted bool) error {
	return sandbox.Eventually(ctx, func(ctx context.Context) error {
		calls, err := b.webhookCalls(ctx, suffix, func() error { return b.cluster.Client.Create(ctx, b.factory.vm(small), client.DryRunAll) })
		if err == nil && calls > 0 != wanted {
			err = fmt.Errorf("a create caused %v webhook calls", calls)
		}
		return err
	})
}
