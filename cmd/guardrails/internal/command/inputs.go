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
	config, policies []string
	// gaps are the namespaces whose configuration could not be read.
	gaps []error
	// origin names the configuration that the files were laid over. It is empty if they replaced it.
	origin string
	// own has the documents of --policy.
	own []*manifest.Document
}

func addRuleFlags(cmd *cobra.Command) *ruleFlags {
	f := addConfigFlags(cmd)
	cmd.Flags().StringArrayVar(&f.policies, "policy", nil, "file or folder of your own ValidatingAdmissionPolicies, bindings and parameters (repeatable)")
	return f
}

// addConfigFlags is for a command that evaluates no policy.
func addConfigFlags(cmd *cobra.Command) *ruleFlags {
	f := &ruleFlags{}
	addConfigFlag(cmd, &f.config)
	return f
}

func addConfigFlag(cmd *cobra.Command, paths *[]string) {
	cmd.Flags().StringArrayVar(paths, "config", nil,
		"configuration: the bare document, a values file, fleet.yaml, the Addon, or a file or folder of Guardrail objects (repeatable)")
}

// snapshot returns one with the configuration and the policies, and no objects yet. cluster is nil when offline.
// namespace is that of objects that name none, and wanted has those whose configuration is needed.
func (f *ruleFlags) snapshot(cmd *cobra.Command, cluster *kubeclient.Client, namespace string, wanted ...string) (*snapshot.Snapshot, error) {
	cfg, err := f.loadConfig(cmd, cluster, wanted)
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
	f.own = own.Documents
	return snapshot.New(cfg, f.own, namespace)
}

// loadConfig lays the files of --config over the cluster's configuration, if there is a cluster.
func (f *ruleFlags) loadConfig(cmd *cobra.Command, cluster *kubeclient.Client, namespaces []string) (*addonconfig.Config, error) {
	// An empty path is no path, as when a script passes an unset variable.
	paths := slices.DeleteFunc(slices.Clone(f.config), func(path string) bool { return path == "" })
	files, err := addonconfig.Read(paths, cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	cfg := addonconfig.Default()
	if f.origin = "the built-in defaults"; cluster != nil {
		cfg, err = f.installedConfig(cmd, cluster, files.HasDocument())
	}
	if files.HasDocument() {
		f.origin = ""
	}
	switch forbidden := apierrors.IsForbidden(err); {
	case forbidden && len(paths) == 0:
		f.origin = "the GuardrailProfile of the namespace"
		cfg, f.gaps, err = addonconfig.FromProfiles(cmd.Context(), cluster, namespaces)
		return cfg, err
	case forbidden && files.HasDocument():
		note(cmd, "note: only --config counts, and not the cluster's tenants, exceptions and own rules: %v", err)
	case forbidden:
		return nil, fmt.Errorf("--config has only objects, and the configuration that they add to cannot be read: %w", err)
	case err != nil:
		return nil, err
	}
	cfg, err = files.Over(cfg)
	for _, remark := range files.Notes {
		note(cmd, "note: %s", remark)
	}
	return cfg, err
}

// installedConfig leaves out a document that is about to be replaced, and returns what it has read beside an error.
func (f *ruleFlags) installedConfig(cmd *cobra.Command, cluster *kubeclient.Client, replaced bool) (cfg *addonconfig.Config, err error) {
	if replaced {
		cfg = addonconfig.Default()
		err = cfg.AdoptNamespaces(cmd.Context(), cluster)
	} else if cfg, err = addonconfig.Installed(cmd.Context(), cluster); apierrors.IsNotFound(err) {
		note(cmd, "note: using the default configuration, since the add-on is not installed: %v", err)
		cfg, err = addonconfig.Default(), nil
	} else {
		f.origin = "the installed configuration"
	}
	if err == nil {
		_, err = cfg.AddObjects(cmd.Context(), cluster)
	}
	return cfg, err
}

// noteUnusedObjects keeps the tenants, exceptions and own rules in a dump from being overlooked unseen.
func (f *ruleFlags) noteUnusedObjects(cmd *cobra.Command, dump manifest.Set) {
	if i := slices.IndexFunc(dump.Documents, addonconfig.IsObject); i >= 0 && len(f.config) == 0 {
		note(cmd, "note: %s has a %s, which counts only if --config names the file", dump.Documents[i].File, dump.Documents[i].Kind)
	}
}

// readSome refuses to find nothing, so that a failed step earlier in a pipeline does not look like a pass.
func readSome(cmd *cobra.Command, paths []string) (manifest.Set, error) {
	set := manifest.Read(paths, cmd.InOrStdin())
	if len(paths) > 0 && len(set.Documents)+len(set.Problems) == 0 {
		return set, errNoObjects(paths)
	}
	return set, nil
}

func errNoObjects(paths []string) error {
	return fmt.Errorf("no Kubernetes objects in %s", names(paths))
}

func names(paths []string) string {
	shown := slices.Clone(paths)
	if i := slices.Index(shown, "-"); i >= 0 {
		shown[i] = "standard input"
	}
	return strings.Join(shown, ", ")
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
