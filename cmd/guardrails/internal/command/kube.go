package command

import (
	"cmp"
	"errors"
	"net/url"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/kubeclient"
	"github.com/harvester-guardrails/harvester-guardrails/internal/version"
)

// kubeFlags are kubectl's flags for reaching a cluster.
type kubeFlags struct{ *genericclioptions.ConfigFlags }

// addKubeFlags accepts them all, and shows in the help only the usual ones and those in shown.
func addKubeFlags(cmd *cobra.Command, namespaceUsage string, shown ...string) kubeFlags {
	flags := genericclioptions.NewConfigFlags(true)
	// Here --cluster means "read the cluster"; --context chooses one.
	flags.ClusterName, flags.CacheDir, flags.Timeout = nil, nil, new("1m")
	set := pflag.NewFlagSet("kubectl", pflag.ContinueOnError)
	flags.AddFlags(set)
	set.VisitAll(func(flag *pflag.Flag) {
		flag.Hidden = !slices.Contains(append(shown, "kubeconfig", "context", "namespace"), flag.Name)
	})
	set.Lookup("namespace").Usage = namespaceUsage
	cmd.Flags().AddFlagSet(set)
	return kubeFlags{flags}
}

func (f kubeFlags) restConfig() (*rest.Config, error) {
	// With nothing configured, kubectl's loader would fall back on localhost:8080.
	loader := f.ToRawKubeConfigLoader()
	if raw, err := loader.RawConfig(); err == nil && clientcmdapi.IsConfigEmpty(&raw) && *f.APIServer == "" {
		if _, err := rest.InClusterConfig(); err != nil {
			return nil, errors.New("no cluster is configured; pass --kubeconfig or set " + clientcmd.RecommendedConfigPathEnvVar)
		}
	}
	config, err := f.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	config.UserAgent = "guardrails/" + version.Version
	return config, nil
}

// connect returns the cluster, and the namespace that the flag or else the context names.
func (f kubeFlags) connect() (*kubeclient.Client, string, error) {
	config, err := f.restConfig()
	if err != nil {
		return nil, "", err
	}
	namespace, _, err := f.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, "", err
	}
	cluster, err := kubeclient.New(config)
	return cluster, namespace, err
}

// describe names the cluster for a report.
func (f kubeFlags) describe() string {
	// Both have worked once already.
	config, _ := f.restConfig()
	raw, _ := f.ToRawKubeConfigLoader().RawConfig()
	if server, err := url.Parse(config.Host); err == nil {
		config.Host = server.Redacted()
	}
	if context := cmp.Or(*f.Context, raw.CurrentContext); context != "" {
		return context + " (" + config.Host + ")"
	}
	return config.Host
}
