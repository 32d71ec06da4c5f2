package command

import (
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/report"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/snapshot"
	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
)

type auditOptions struct {
	rules    *ruleFlags
	kube     kubeFlags
	output   *choice
	complete bool
}

func newAudit() *cobra.Command {
	o := &auditOptions{}
	cmd := &cobra.Command{
		Use:   "audit [DUMP...]",
		Short: "List what breaks a rule now, in a cluster or in a dump of one",
		Long: `List what breaks a rule now, by tenant and rule, with quota use and the VMs that
would stall an upgrade. With no DUMP it reads the cluster, and changes nothing.

Exit status: 0 nothing breaks a rule in deny mode, 1 something does, 2 the audit
is incomplete.`,
		Example: `  guardrails audit
  guardrails audit --config stricter.yaml
  guardrails audit dump.yaml -o html > audit.html`,
		RunE: o.run,
	}
	o.rules, o.output = addRuleFlags(cmd), addOutput(cmd, "html")
	o.kube = addKubeFlags(cmd, "audit only this namespace (default all)")
	cmd.Flags().BoolVar(&o.complete, "complete", false, completeUsage)
	return cmd
}

func (o *auditOptions) run(cmd *cobra.Command, dumps []string) error {
	if err := stdinOnce(dumps, o.rules.policies, o.rules.config); err != nil {
		return err
	}
	var snap *snapshot.Snapshot
	var gaps []error
	var err error
	if len(dumps) > 0 {
		snap, err = o.fromDumps(cmd, dumps)
	} else {
		snap, gaps, err = o.fromCluster(cmd)
	}
	if err != nil {
		return err
	}
	if namespace := *o.kube.Namespace; namespace != "" {
		if err := snap.Only(namespace); err != nil {
			return errors.Join(append(o.rules.gaps, err)...)
		}
	}
	auditor := audit.New(snap.Config.Config, snap.Store, time.Now().UTC().Truncate(time.Second))
	if err := snap.Scan(cmd.Context(), auditor); err != nil {
		return err
	}
	result := auditor.Report()
	for _, problem := range snap.Problems {
		gaps = append(gaps, problem)
	}
	for _, gap := range gaps {
		result.Incomplete = append(result.Incomplete, gap.Error())
		note(cmd, "error: %v", gap)
	}
	write := map[string]func(io.Writer, *audit.Report) error{
		"text": report.AuditText, "json": report.JSON[*audit.Report], "html": report.AuditHTML,
	}[o.output.value]
	if err := write(cmd.OutOrStdout(), result); err != nil {
		return err
	}
	return outcome(len(gaps) > 0, result.Denied())
}

func (o *auditOptions) fromDumps(cmd *cobra.Command, dumps []string) (*snapshot.Snapshot, error) {
	set, err := readSome(cmd, dumps)
	if err != nil {
		return nil, err
	}
	if len(set.Documents) == 0 {
		return nil, joinProblems(set.Problems)
	}
	snap, err := o.rules.snapshot(cmd, nil, cmp.Or(*o.kube.Namespace, "default"))
	if err != nil {
		return nil, err
	}
	o.rules.noteUnusedObjects(cmd, set)
	snap.AddState(set)
	if o.complete {
		snap.Complete()
	}
	return snap, nil
}

func (o *auditOptions) fromCluster(cmd *cobra.Command) (*snapshot.Snapshot, []error, error) {
	if o.complete {
		return nil, nil, errors.New("--complete is about a dump, and none is named")
	}
	cluster, namespace, err := o.kube.connect()
	if err != nil {
		return nil, nil, err
	}
	showProgress(cmd, cluster)
	snap, err := o.rules.snapshot(cmd, cluster, namespace, namespace)
	if err != nil {
		return nil, nil, err
	}
	forbidden, err := snap.LoadAll(cmd.Context(), cluster, *o.kube.Namespace)
	return snap, append(o.rules.gaps, forbidden...), err
}
