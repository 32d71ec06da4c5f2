package tools

import (
	"fmt"
	"os"
	"runtime"
	"strings"
)

// KubernetesEnv names the variable that selects the Kubernetes version, as "1.33" or "1.33.4".
const KubernetesEnv = "GUARDRAILS_KUBERNETES"

// kubernetesVersions are the tested versions, newest first.
var kubernetesVersions = []string{"1.34.3", "1.33.4", "1.32.3"}

// The pinned tools other than Kubernetes.
var (
	Etcd         = etcd("3.4.16")
	Helm3        = helm("3.19.0")
	Helm4        = helm("4.2.0")
	Prometheus   = prometheus("2.34.0")
	GolangciLint = golangciLint("2.12.2")
)

// Kubernetes returns kube-apiserver, kube-controller-manager, kube-scheduler and kubectl in one of the tested versions.
// An empty version means the one in KubernetesEnv, or else the newest.
func Kubernetes(version string) (Tool, error) {
	if version == "" {
		version = os.Getenv(KubernetesEnv)
	}
	for _, known := range kubernetesVersions {
		if version == "" || version == known || version == known[:strings.LastIndex(known, ".")] {
			return kubernetes(known), nil
		}
	}
	return Tool{}, fmt.Errorf("unknown Kubernetes version %q; use one of %s", version, strings.Join(kubernetesVersions, ", "))
}

func kubernetes(version string) Tool {
	tool := Tool{
		name: "kubernetes", version: version,
		programs:      []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"},
		condaPackages: []string{"kubernetes-server", "kubernetes-client"},
	}
	for _, program := range tool.programs {
		url := fmt.Sprintf("https://dl.k8s.io/release/v%s/bin/%s/%s/%s", version, runtime.GOOS, runtime.GOARCH, program)
		tool.downloads = append(tool.downloads, download{url: url, checksums: url + ".sha256"})
	}
	return tool
}

func etcd(version string) Tool {
	release := "https://github.com/etcd-io/etcd/releases/download/v" + version
	return Tool{
		name: "etcd", version: version, programs: []string{"etcd"}, condaPackages: []string{"etcd"},
		downloads: []download{{
			url:       fmt.Sprintf("%s/etcd-v%s-%s.tar.gz", release, version, platform),
			checksums: release + "/SHA256SUMS",
		}},
	}
}

func helm(version string) Tool {
	url := fmt.Sprintf("https://get.helm.sh/helm-v%s-%s.tar.gz", version, platform)
	return Tool{
		name: "helm", version: version, programs: []string{"helm"}, condaPackages: []string{"kubernetes-helm"},
		downloads: []download{{url: url, checksums: url + ".sha256sum"}},
	}
}

func prometheus(version string) Tool {
	release := "https://github.com/prometheus/prometheus/releases/download/v" + version
	return Tool{
		name: "prometheus", version: version, programs: []string{"prometheus", "promtool"},
		condaPackages: []string{"prometheus"}, notInConda: "promtool",
		downloads: []download{{
			url:       fmt.Sprintf("%s/prometheus-%s.%s.tar.gz", release, version, platform),
			checksums: release + "/sha256sums.txt",
		}},
	}
}

func golangciLint(version string) Tool {
	prefix := fmt.Sprintf("https://github.com/golangci/golangci-lint/releases/download/v%[1]s/golangci-lint-%[1]s", version)
	return Tool{
		name: "golangci-lint", version: version, programs: []string{"golangci-lint"}, condaPackages: []string{"golangci-lint"},
		downloads: []download{{url: prefix + "-" + platform + ".tar.gz", checksums: prefix + "-checksums.txt"}},
	}
}

const platform = runtime.GOOS + "-" + runtime.GOARCH
