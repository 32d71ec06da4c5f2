package kubevirt

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"path/filepath"

	"k8s.io/apimachinery/pkg/version"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

// A program is virt-api or virt-controller, running.
type program struct {
	*sandbox.Process
	address string
	client  *http.Client
}

func (p *Platform) launchPrograms(ctx context.Context) (err error) {
	file, key := p.certificate.file, p.certificate.keyFile
	p.api, err = p.launch(ctx, "virt-api", APIServer,
		"--tls-cert-file="+file, "--tls-key-file="+key, "--handler-cert-file="+file, "--handler-key-file="+key)
	if err != nil {
		return err
	}
	// A busy machine must not cost virt-controller its lease, which ends it.
	p.controller, err = p.launch(ctx, "virt-controller", Controller, "--prom-cert-file="+file, "--prom-key-file="+key,
		"--leader-elect-lease-duration=10m", "--leader-elect-renew-deadline=5m", "--leader-elect-retry-period=1m",
		"--kubevirt-share-dir="+filepath.Join(p.Dir(), "share"),
		"--ephemeral-disk-dir="+filepath.Join(p.Dir(), "ephemeral-disks"),
		"--container-disk-dir="+filepath.Join(p.Dir(), "container-disks"),
		"--hotplug-disk-dir="+filepath.Join(p.Dir(), "hotplug-disks"))
	if err != nil {
		return err
	}
	return p.api.Await(ctx, func(ctx context.Context) error { return p.api.get(ctx, "/healthz", &health{}) })
}

func (p *Platform) launch(ctx context.Context, name string, account sandbox.Account, args ...string) (*program, error) {
	config, err := p.Token(ctx, account)
	if err != nil {
		return nil, err
	}
	kubeconfig := filepath.Join(p.Dir(), name+".kubeconfig")
	if err := sandbox.WriteKubeconfig(config, kubeconfig); err != nil {
		return nil, err
	}
	address, err := p.FreeAddress()
	if err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	// virt-api leaves a temporary directory behind.
	command := []string{"TMPDIR=" + p.Dir(), "GOGC=300", filepath.Join(p.dir, name), "--kubeconfig=" + kubeconfig, "--listen=" + host, "--port=" + port}
	process, err := sandbox.StartProcess(filepath.Join(p.Dir(), name+".log"), "env", append(command, args...)...)
	if err != nil {
		return nil, err
	}
	p.stops = append(p.stops, process.Kill)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(p.certificate.pem)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, ServerName: commonName}}
	return &program{Process: process, address: address, client: &http.Client{Transport: transport}}, nil
}

// health is what both programs answer at /healthz.
type health struct {
	ConfigVersion string `json:"config-resource-version"`
}

func (r *program) get(ctx context.Context, path string, answer any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+r.address+path, nil)
	if err != nil {
		return err
	}
	response, err := r.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", path, response.Status)
	}
	return json.NewDecoder(response.Body).Decode(answer)
}

func (p *Platform) awaitLeader(ctx context.Context) error {
	return p.controller.Await(ctx, func(ctx context.Context) error {
		var answer struct{ APIServer struct{ Leader string } }
		if err := p.controller.get(ctx, "/leader", &answer); err != nil {
			return err
		}
		if answer.APIServer.Leader != "true" {
			return fmt.Errorf("leader is %q", answer.APIServer.Leader)
		}
		return nil
	})
}

// reportVersion asks virt-api through the API server, and writes the answer where virt-operator would.
func (p *Platform) reportVersion(ctx context.Context) error {
	var info version.Info
	err := p.api.Await(ctx, func(ctx context.Context) error {
		body, err := p.Clientset.Discovery().RESTClient().Get().AbsPath("/apis/subresources.kubevirt.io/v1/version").MaxRetries(0).DoRaw(ctx)
		if err != nil {
			return fmt.Errorf("%w: %s", err, body)
		}
		return json.Unmarshal(body, &info)
	})
	if err != nil {
		return err
	}
	p.Version = info.GitVersion
	if !p.AtLeast("1.0") {
		return fmt.Errorf("virt-api reports the version %q, which is no release; see docs/platform-tests.md", p.Version)
	}
	return p.Client.Status().Patch(ctx, kubeVirtResource(),
		mergePatch(`{"status": {"observedKubeVirtVersion": %[1]q, "targetKubeVirtVersion": %[1]q}}`, p.Version))
}
