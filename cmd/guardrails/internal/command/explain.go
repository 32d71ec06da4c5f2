package command

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/explain"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/kubeclient"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/report"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/snapshot"
)

type explainOptions struct {
	rules    ruleFlags
	kube     kubeFlags
	output   *choice
	fit      string
	complete bool
}

func newExplain() *cobra.Command {
	o := &explainOptions{}
	cmd := &cobra.Command{
		Use:   "explain [DUMP...]",
		Short: "Say what is in force in a namespace, and why",
		Long: `Say what is in force in a namespace: its tenant, each rule's mode and settings with
where they were set, the exceptions, and the room in its quotas. With no DUMP it
reads the cluster, for which the right to view the namespace is enough.

Exit status: 0, or 2 if the configuration cannot be read.`,
		Example: `  guardrails explain -n shop
  guardrails explain -n shop --fit 4/16Gi
  guardrails explain -n shop dump.yaml --config policy/`,
		RunE: o.run,
	}
	addConfigFlag(cmd, &o.rules.config)
	o.output = addOutput(cmd)
	o.kube = addKubeFlags(cmd, `namespace to explain (default the context's, or with a dump "default")`)
	cmd.Flags().StringVar(&o.fit, "fit", "", "also count how many more VMs of this size fit, as CPUS/MEMORY")
	cmd.Flags().BoolVar(&o.complete, "complete", false, completeUsage)
	return cmd
}

func (o *explainOptions) run(cmd *cobra.Command, dumps []string) (err error) {
	var size *explain.Size
	if cmd.Flags().Changed("fit") {
		if size, err = explain.ParseSize(o.fit); err != nil {
			return fmt.Errorf("--fit: %w", err)
		}
	}
	if err := stdinOnce(dumps, o.rules.config); err != nil {
		return err
	}
	snap, namespace, err := o.snapshot(cmd, dumps)
	if err != nil {
		return err
	} else if len(snap.Problems) > 0 {
		return joinProblems(snap.Problems)
	}
	explanation, err := explain.Namespace(snap, namespace, size, time.Now())
	if err != nil {
		return err
	} else if o.output.value == "json" {
		return report.JSON(cmd.OutOrStdout(), explanation)
	}
	return report.ExplainText(cmd.OutOrStdout(), explanation)
}

func (o *explainOptions) snapshot(cmd *cobra.Command, dumps []string) (snap *snapshot.Snapshot, namespace string, err error) {
	var cluster *kubeclient.Client
	switch namespace = cmp.Or(*o.kube.Namespace, "default"); {
	case len(validation.IsDNS1123Label(namespace)) > 0:
		return nil, "", fmt.Errorf("--namespace: %.80q is not a namespace name", namespace)
	case len(dumps) == 0 && o.complete:
		return nil, "", errors.New("--complete is about a dump, and none is named")
	case len(dumps) == 0:
		if cluster, namespace, err = o.kube.connect(); err != nil {
			return nil, "", err
		}
	}
	snap, err = o.rules.snapshot(cmd, cluster, namespace, namespace)
	if err = errors.Join(append(o.rules.gaps, err)...); err != nil {
		return nil, "", err
	}
	if cluster != nil {
		// The explanation says what a forbidden read leaves open.
		_, err = snap.LoadFor(cmd.Context(), cluster, explain.Probe(namespace, nil).Documents)
		return snap, namespace, err
	}
	set, err := readSome(cmd, dumps)
	o.rules.noteUnusedObjects(cmd, set)
	if snap.AddState(set); o.complete {
		snap.Complete()
	}
	return snap, namespace, err
}
