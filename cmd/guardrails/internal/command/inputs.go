package command

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/addonconfig"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/kubeclient"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/snapshot"
)

// ruleFlags say which rules and policies to judge by.
type ruleFlags struct {
	config   string
	policies []string
}

func addRuleFlags(cmd *cobra.Command) *ruleFlags {
	f := &ruleFlags{}
	addConfigFlag(cmd, &f.config)
	cmd.Flags().StringArrayVar(&f.policies, "policy", nil, "file or folder of your own ValidatingAdmissionPolicies, bindings and parameters (repeatable)")
	return f
}

func addConfigFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "config", "", "configuration: the bare document, a values file or the Addon manifest")
}

// snapshot returns one with the configuration and the policies, and no objects yet. cluster is nil when offline.
func (f *ruleFlags) snapshot(cmd *cobra.Command, cluster *kubeclient.Client, namespace string) (*snapshot.Snapshot, error) {
	cfg, err := loadConfig(cmd, f.config, cluster)
	if err != nil {
		return nil, err
	}
	own, err := readSome(cmd, f.policies)
	if err != nil {
		return nil, err
	}
	if len(own.Problems) > 0 {
		return nil, joinProblems(own.Problems)
	}
	if len(f.policies) > 0 && !slices.ContainsFunc(own.Documents, func(d *manifest.Document) bool {
		return strings.HasPrefix(d.Kind, "ValidatingAdmissionPolicy")
	}) {
		return nil, fmt.Errorf("--policy: no ValidatingAdmissionPolicy or binding in %s", strings.Join(f.policies, ", "))
	}
	return snapshot.New(cfg, own.Documents, namespace)
}

func loadConfig(cmd *cobra.Command, path string, cluster *kubeclient.Client) (*addonconfig.Config, error) {
	switch {
	case path != "":
		name, data, err := manifest.Load(path, cmd.InOrStdin())
		if err != nil {
			return nil, fmt.Errorf("--config: %w", err)
		}
		cfg, err := addonconfig.Parse(name, data)
		if err != nil || cluster == nil {
			return cfg, err
		}
		return cfg, cfg.AdoptNamespaces(cmd.Context(), cluster)
	case cluster == nil:
		return addonconfig.Default(), nil
	}
	cfg, err := addonconfig.Installed(cmd.Context(), cluster)
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		note(cmd, "note: using the default configuration, for want of --config and of the add-on's: %v", err)
		return addonconfig.Default(), nil
	}
	return cfg, err
}

// readSome refuses to find nothing, so that a failed step earlier in a pipeline does not look like a pass.
func readSome(cmd *cobra.Command, paths []string) (manifest.Set, error) {
	set := manifest.Read(paths, cmd.InOrStdin())
	if len(paths) > 0 && len(set.Documents)+len(set.Problems) == 0 {
		names := slices.Clone(paths)
		if i := slices.Index(names, "-"); i >= 0 {
			names[i] = "standard input"
		}
		return set, fmt.Errorf("no Kubernetes objects in %s", strings.Join(names, ", "))
	}
	return set, nil
}

func stdinOnce(paths ...[]string) error {
	if all := slices.Concat(paths...); slices.Contains(all[slices.Index(all, "-")+1:], "-") {
		return errors.New(`standard input can be read only once, and "-" is given twice`)
	}
	return nil
}

func joinProblems(problems []manifest.Problem) error {
	var errs []error
	for _, problem := range problems {
		errs = append(errs, problem)
	}
	return errors.Join(errs...)
}

// showProgress rewrites one line on a terminal. In a log it reports only lists of more than a page.
func showProgress(cmd *cobra.Command, cluster *kubeclient.Client) {
	out := cmd.ErrOrStderr()
	terminal := printers.IsTerminal(out)
	cluster.Progress = func(resource string, read int, done bool) {
		switch {
		case terminal && done:
			fmt.Fprint(out, "\r\x1b[K")
		case terminal:
			fmt.Fprintf(out, "\r\x1b[Kreading %s: %d", resource, read)
		case !done || read > kubeclient.PageSize:
			fmt.Fprintf(out, "reading %s: %d\n", resource, read)
		}
	}
}
