package command

import (
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/check"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/kubeclient"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/report"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/snapshot"
)

const completeUsage = "take the files to hold everything that exists, even of kinds that they have none of"

type checkOptions struct {
	rules             *ruleFlags
	kube              kubeFlags
	output            *choice
	state, old        []string
	cluster, complete bool
}

func newCheck() *cobra.Command {
	o := &checkOptions{}
	cmd := &cobra.Command{
		Use:   "check PATH...",
		Short: "Judge manifests as admission would, with or without a cluster",
		Long: `Judge manifests as admission would, with or without a cluster.

A PATH is a file, a folder, or - for standard input. The manifests are judged in
order and against each other. A rule that lacks state says "not evaluated".

Exit status: 0 nothing is denied, 1 something is denied, 2 unusable input, or a
configuration that cannot be read.`,
		Example: `  guardrails check vms/
  helm template . | guardrails check - --config values.yaml
  guardrails check vms/ --old main/vms/ -o sarif
  guardrails check vm.yaml --cluster`,
		RunE: o.run,
	}
	o.rules, o.output = addRuleFlags(cmd), addOutput(cmd, "sarif", "junit")
	o.kube = addKubeFlags(cmd, `namespace of objects that name none (default "default", or with --cluster the context's)`)
	cmd.Flags().StringArrayVar(&o.state, "state", nil, "file or folder of existing objects, such as kubectl get -o yaml prints (repeatable)")
	cmd.Flags().StringArrayVar(&o.old, "old", nil, "file or folder of the manifests' previous versions, to judge updates (repeatable)")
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
	if err := stdinOnce(paths, o.state, o.old, o.rules.policies, o.rules.config); err != nil {
		return err
	}
	manifests, err := readSome(cmd, paths)
	if err != nil {
		return err
	}
	snap, err := o.snapshot(cmd, manifests)
	if err != nil {
		return err
	}
	result, err := check.Run(cmd.Context(), snap, manifests, time.Now())
	if err != nil {
		return err
	}
	for _, gap := range o.rules.gaps {
		result.Problems = append(result.Problems, manifest.Problem{File: "<cluster>", Message: gap.Error()})
	}
	write := map[string]func(io.Writer, *check.Report) error{
		"text": report.CheckText, "json": report.JSON[*check.Report], "sarif": report.CheckSARIF, "junit": report.CheckJUnit,
	}[o.output.value]
	if err := write(cmd.OutOrStdout(), result); err != nil {
		return err
	}
	for _, remark := range result.Notes {
		note(cmd, "note: %v", remark)
	}
	for _, problem := range result.Problems {
		note(cmd, "error: %v", problem)
	}
	return outcome(len(result.Problems) > 0, result.Summary.Denied > 0)
}

func (o *checkOptions) snapshot(cmd *cobra.Command, manifests manifest.Set) (*snapshot.Snapshot, error) {
	var cluster *kubeclient.Client
	namespace := cmp.Or(*o.kube.Namespace, "default")
	if o.cluster {
		var err error
		if cluster, namespace, err = o.kube.connect(); err != nil {
			return nil, err
		}
		showProgress(cmd, cluster)
	}
	snap, err := o.rules.snapshot(cmd, cluster, namespace, snapshot.NamespacesOf(manifests.Documents, namespace)...)
	if err != nil {
		return nil, err
	}
	if o.cluster {
		forbidden, err := snap.LoadFor(cmd.Context(), cluster, manifests.Documents)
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
	snap.AddOld(manifest.Read(o.old, cmd.InOrStdin()))
	if o.complete {
		snap.Complete()
	}
	return snap, nil
}
