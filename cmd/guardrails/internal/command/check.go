package command

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/check"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/finding"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/kubeclient"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/report"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/repository"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/snapshot"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

const completeUsage = "take the files to hold everything that exists, even of kinds that they have none of"

type checkOptions struct {
	rules             *ruleFlags
	kube              kubeFlags
	output            *choice
	state, old        []string
	exclude, failOn   []string
	cluster, complete bool
}

func newCheck() *cobra.Command {
	o := &checkOptions{}
	cmd := &cobra.Command{
		Use:   "check PATH...",
		Short: "Judge manifests as admission would, with or without a cluster",
		Long: `Judge manifests as admission would, with or without a cluster.

A PATH is a file, a folder, or - for standard input. The manifests are judged in
order and against each other. A kustomization is built, and a Terraform plan is
read from the output of show -json. A rule that lacks state says "not evaluated".

Exit status: 0 nothing is denied, 1 something is denied or matches --fail-on,
2 unusable input, or a configuration that cannot be read.`,
		Example: `  guardrails check .
  guardrails check vms/ --config values.yaml --complete --fail-on warn,not-evaluated
  helm template . | guardrails check - --config values.yaml
  terraform show -json plan.out | guardrails check -
  guardrails check vms/ --old main/vms/ -o sarif
  guardrails check vm.yaml --cluster`,
		RunE: o.run,
	}
	o.rules, o.output = addRuleFlags(cmd), addOutput(cmd, "sarif", "junit")
	o.kube = addKubeFlags(cmd, `namespace of objects that name none (default "default", or with --cluster the context's)`)
	cmd.Flags().StringArrayVar(&o.state, "state", nil, "file or folder of existing objects, such as kubectl get -o yaml prints (repeatable)")
	cmd.Flags().StringArrayVar(&o.old, "old", nil, "file or folder of the manifests' previous versions, to judge updates (repeatable)")
	cmd.Flags().StringArrayVar(&o.exclude, "exclude", nil, "leave out the paths that match, as a line of .gitignore or .guardrailsignore would (repeatable)")
	cmd.Flags().StringSliceVar(&o.failOn, "fail-on", nil, "also exit with 1 for these levels: warn, audit, not-evaluated")
	cmd.Flags().BoolVar(&o.cluster, "cluster", false, "read existing objects and the configuration from the cluster")
	cmd.Flags().BoolVar(&o.complete, "complete", false, completeUsage)
	return cmd
}

func (o *checkOptions) run(cmd *cobra.Command, paths []string) error {
	switch {
	case len(paths) == 0:
		return errors.New("name a file, a folder, or - for standard input")
	case o.cluster && (len(o.state) > 0 || o.complete):
		return errors.New("--cluster takes the place of --state and --complete; give one or the other")
	}
	for _, level := range o.failOn {
		if !slices.Contains([]rules.Mode{rules.Deny, rules.Warn, rules.Audit, finding.NotEvaluated}, rules.Mode(level)) {
			return fmt.Errorf("--fail-on: unknown level %q; use warn, audit or not-evaluated", level)
		}
	}
	if err := stdinOnce(paths, o.state, o.old, o.rules.policies, o.rules.config); err != nil {
		return err
	}
	write := map[string]func(io.Writer, *check.Report) error{
		"text": report.CheckText, "json": report.JSON[*check.Report], "sarif": report.CheckSARIF, "junit": report.CheckJUnit,
	}[o.output.value]
	result, err := o.check(cmd, paths)
	if err != nil && o.output.value != "text" {
		// A program that reads the output gets a document, whatever went wrong.
		result = check.NewReport(nil)
		problem, _ := errors.AsType[manifest.Problem](err)
		result.Problems = []manifest.Problem{{File: cmp.Or(problem.File, paths[0]), Line: problem.Line, Message: err.Error()}}
		return errors.Join(err, write(cmd.OutOrStdout(), result))
	} else if err != nil {
		return err
	}
	if err := write(cmd.OutOrStdout(), result); err != nil {
		return err
	}
	for _, remark := range result.Notes {
		note(cmd, "note: %s", remark)
	}
	for _, problem := range result.Problems {
		note(cmd, "error: %v", problem)
	}
	return outcome(len(result.Problems) > 0, result.Summary.Denied > 0 || slices.ContainsFunc(o.failOn, func(level string) bool { return result.Has(rules.Mode(level)) }))
}

func (o *checkOptions) check(cmd *cobra.Command, paths []string) (*check.Report, error) {
	contents := repository.Read(paths, cmd.InOrStdin(), o.exclude, *o.kube.Namespace)
	// Finding nothing is an error, so that a failed step earlier in a pipeline does not look like a pass.
	hasPlan := slices.ContainsFunc(contents.Deployments, func(d *repository.Deployment) bool { return d.IsPlan })
	if len(contents.Documents())+len(contents.Problems)+len(contents.Unbuilt)+len(contents.Skipped) == 0 && !hasPlan {
		for _, remark := range contents.Notes {
			note(cmd, "note: %s", remark)
		}
		return nil, errNoObjects(paths)
	}
	contents.SetOld(repository.Read(o.old, cmd.InOrStdin(), o.exclude, *o.kube.Namespace))
	snap, err := o.snapshot(cmd, contents)
	if err != nil {
		return nil, err
	}
	result, err := check.Run(cmd.Context(), snap, contents, time.Now())
	for _, gap := range o.rules.gaps {
		if err == nil {
			result.Problems = append(result.Problems, manifest.Problem{File: "<cluster>", Message: gap.Error()})
		}
	}
	return result, err
}

func (o *checkOptions) snapshot(cmd *cobra.Command, contents *repository.Contents) (*snapshot.Snapshot, error) {
	// A variable names no namespace or object that could be read.
	manifests := slices.DeleteFunc(contents.Documents(), func(d *manifest.Document) bool { return strings.ContainsAny(d.Namespace, "${") })
	var cluster *kubeclient.Client
	namespace := cmp.Or(*o.kube.Namespace, "default")
	if o.cluster {
		var err error
		if cluster, namespace, err = o.kube.connect(); err != nil {
			return nil, err
		}
		showProgress(cmd, cluster)
	}
	snap, err := o.rules.snapshot(cmd, cluster, namespace, snapshot.NamespacesOf(manifests, namespace)...)
	if err != nil {
		return nil, err
	}
	if o.cluster {
		leftOut, err := snap.LoadPolicies(cmd.Context(), cluster)
		if err != nil {
			return nil, err
		}
		for _, err := range leftOut {
			contents.Skipped = append(contents.Skipped, manifest.Problem{File: "<cluster>", Message: err.Error()})
		}
		forbidden, err := snap.LoadFor(cmd.Context(), cluster, manifests)
		if err != nil {
			return nil, err
		}
		for _, err := range forbidden {
			note(cmd, "note: %v", err)
		}
	}
	state := manifest.Read(o.state, cmd.InOrStdin())
	o.rules.noteUnusedObjects(cmd, state)
	snap.AddState(state)
	if o.complete {
		snap.AssumeBuiltInClass()
		snap.Complete()
	}
	return snap, nil
}
