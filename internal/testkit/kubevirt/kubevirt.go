// Package kubevirt runs the real virt-api and virt-controller in a sandbox, with fake nodes in place of all that
// needs a hypervisor. docs/platform-tests.md says what the directory of programs holds.
package kubevirt

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"sigs.k8s.io/yaml"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

// Namespace is the one that KubeVirt's programs assume outside a pod.
const Namespace = "kubevirt"

// The accounts under which KubeVirt writes.
var (
	APIServer  = sandbox.Account{Namespace: Namespace, Name: "kubevirt-apiserver"}
	Controller = sandbox.Account{Namespace: Namespace, Name: "kubevirt-controller"}
	Handler    = sandbox.Account{Namespace: Namespace, Name: "kubevirt-handler"}
)

// Options say what runs.
type Options struct {
	// Dir holds virt-api, virt-controller and virt-operator of one release.
	Dir string
	// Sandbox shapes the cluster. KubeVirt's own CRDs take the place of the sandbox's.
	Sandbox sandbox.Options
}

// A Platform is a sandbox in which KubeVirt runs. Pods stay pending until StartNodes.
type Platform struct {
	*sandbox.Cluster
	// Version is what virt-api reports, such as "v1.6.6".
	Version string

	dir         string
	certificate *certificate
	api         *program
	controller  *program
	stops       []func()
}

// Start starts a sandbox and KubeVirt, configured as in Harvester. Both run until Close.
func Start(ctx context.Context, options Options) (*Platform, error) {
	if options.Dir == "" {
		return nil, errors.New("no directory of KubeVirt programs was given; see docs/platform-tests.md")
	}
	for _, name := range []string{"virt-api", "virt-controller", "virt-operator"} {
		if _, err := exec.LookPath(filepath.Join(options.Dir, name)); err != nil {
			return nil, fmt.Errorf("%s must hold the program %s (see docs/platform-tests.md): %w", options.Dir, name, err)
		}
	}
	certificate, err := newCertificate()
	if err != nil {
		return nil, err
	}
	shape := options.Sandbox
	shape.Without = append([]string{"kubevirt.io", "instancetype.kubevirt.io"}, shape.Without...)
	shape.APIServerArgs = append([]string{
		// virt-controller recognises an attachment pod by its number of volumes, the token's included.
		"--enable-admission-plugins=ServiceAccount",
		// With these, the API server passes the subresources on to virt-api.
		"--requestheader-client-ca-file=" + certificate.file, "--requestheader-allowed-names=" + commonName,
		"--requestheader-username-headers=X-Remote-User", "--requestheader-group-headers=X-Remote-Group",
		"--requestheader-extra-headers-prefix=X-Remote-Extra-",
		"--proxy-client-cert-file=" + certificate.file, "--proxy-client-key-file=" + certificate.keyFile,
	}, shape.APIServerArgs...)
	// The quota controller can overwrite status.used from a stale cache, and would correct it only five minutes later.
	shape.ControllerArgs = append([]string{"--resource-quota-sync-period=10s"}, shape.ControllerArgs...)
	cluster, err := sandbox.Start(ctx, shape)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(certificate.dir))
	}
	p := &Platform{Cluster: cluster, dir: options.Dir, certificate: certificate}
	if err := p.start(ctx); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *Platform) start(ctx context.Context) error {
	strategy, err := p.dumpInstallStrategy(ctx)
	if err != nil {
		return err
	}
	if err := p.installKinds(ctx, strategy); err != nil {
		return err
	}
	if err := p.launchPrograms(ctx); err != nil {
		return err
	}
	if err := p.registerAPI(ctx, strategy); err != nil {
		return err
	}
	if err := p.reportVersion(ctx); err != nil {
		return err
	}
	if err := p.Configure(ctx, p.HarvesterConfiguration()); err != nil {
		return err
	}
	return p.awaitLeader(ctx)
}

// Close ends KubeVirt, the nodes and the sandbox.
func (p *Platform) Close() error {
	for _, stop := range p.stops {
		stop()
	}
	return errors.Join(p.Cluster.Close(), os.RemoveAll(p.certificate.dir))
}

// Install installs the add-on, and tells it where KubeVirt is.
func (p *Platform) Install(ctx context.Context, options sandbox.AddonOptions) (*sandbox.Addon, error) {
	values, err := merge(options.Values, "kubevirtNamespace: "+Namespace)
	if err != nil {
		return nil, fmt.Errorf("read the values: %w", err)
	}
	document, err := yaml.JSONToYAML(values)
	if err != nil {
		return nil, err
	}
	options.Values = string(document)
	return p.Cluster.Install(ctx, options)
}
