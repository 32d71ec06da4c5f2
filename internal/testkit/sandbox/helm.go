package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox/tools"
)

// Name is the name of the add-on's Deployment, ServiceAccount, Service, ConfigMap and validating configuration,
// and by default of its release.
const Name = "harvester-guardrails"

// Namespace is where the add-on is installed by default.
const Namespace = "harvester-guardrails"

// A Release says what Helm installs. The zero value is this checkout's chart with default values, by Helm 4.
type Release struct {
	Name, Namespace string
	// Chart is a path or URL, or with Repo the name of a chart in that repository.
	Chart, Repo, Version string
	// Values is a YAML document.
	Values string
	// Helm3 selects Helm 3 instead of Helm 4.
	Helm3 bool
}

func (r Release) name() string      { return cmp.Or(r.Name, Name) }
func (r Release) namespace() string { return cmp.Or(r.Namespace, Namespace) }

func (r Release) chartArgs() ([]string, error) {
	if r.Chart == "" {
		root, err := RepositoryRoot()
		if err != nil {
			return nil, err
		}
		dependOn(root, "chart", "policies")
		r.Chart = filepath.Join(root, "chart")
	}
	return []string{r.Chart, "--repo=" + r.Repo, "--version=" + r.Version, "--values=-"}, nil
}

// Render runs helm template, with no cluster, and returns the manifests.
func (r Release) Render(ctx context.Context, flags ...string) (string, error) {
	chart, err := r.chartArgs()
	if err != nil {
		return "", err
	}
	return r.helm(ctx, "template", append(chart, flags...)...)
}

// HelmInstall installs or upgrades a release. Like Harvester's add-on job, it does not wait. It starts no server.
func (c *Cluster) HelmInstall(ctx context.Context, release Release) error {
	chart, err := release.chartArgs()
	if err != nil {
		return err
	}
	// Without --reset-values, an upgrade to empty values would keep the old ones.
	_, err = release.helm(ctx, "upgrade", append(chart, "--install", "--create-namespace", "--reset-values", "--kubeconfig="+c.Kubeconfig)...)
	return err
}

// HelmUninstall removes a release and waits until its objects are gone.
func (c *Cluster) HelmUninstall(ctx context.Context, release Release) error {
	_, err := release.helm(ctx, "uninstall", "--wait", "--kubeconfig="+c.Kubeconfig)
	return err
}

func (r Release) helm(ctx context.Context, verb string, args ...string) (string, error) {
	tool := tools.Helm4
	if r.Helm3 {
		tool = tools.Helm3
	}
	path, err := tool.Path(ctx, "helm")
	if err != nil {
		return "", err
	}
	// An empty home keeps out the user's repositories and plugins, and any discovery cached from an earlier call.
	home, err := os.MkdirTemp("", "helm")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(home)

	cmd := exec.CommandContext(ctx, path, append([]string{verb, r.name(), "--namespace=" + r.namespace()}, args...)...)
	cmd.Env = []string{"HOME=" + home, "GOGC=300", "HELM_QPS=500", "HELM_BURST_LIMIT=1000"}
	cmd.Stdin = strings.NewReader(r.Values)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", tool, verb, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(output), nil
}
