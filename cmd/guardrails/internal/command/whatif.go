package command

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/addonconfig"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/placement"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/report"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/snapshot"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/whatif"
	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
)

type whatIfOptions struct {
	*source
	output *choice
	change []string
	// unread are the objects of the change that no audit looks at.
	unread []audit.Unevaluated
}

func newWhatIf() *cobra.Command {
	o := &whatIfOptions{}
	cmd := &cobra.Command{
		Use:   "what-if -f CHANGE [DUMP...]",
		Short: "Show what a Setting, a quota or a configuration would do",
		Long: `Show by tenant the findings that a change would add and remove, and quota use before
and after. CHANGE holds Settings, quotas, Guardrail objects or a configuration, and
counts as kubectl apply would make it. With no DUMP it reads the cluster, and
changes nothing.

Exit status: 0 nothing would newly break, 1 something would be denied, pass its
quota or lose the room to migrate, 2 something could not be read.`,
		Example: `  guardrails what-if -f overhead-ratio.yaml
  guardrails what-if -f tenants.yaml -o html > change.html
  guardrails what-if -f new-values.yaml dump.yaml --complete --config values.yaml`,
		RunE: o.run,
	}
	o.source, o.output = addSource(cmd, addRuleFlags(cmd), "namespace of objects that name none"), addOutput(cmd, "html")
	cmd.Flags().StringArrayVarP(&o.change, "filename", "f", nil, "file or folder that holds the change (repeatable)")
	return cmd
}

func (o *whatIfOptions) run(cmd *cobra.Command, dumps []string) error {
	if len(o.change) == 0 {
		return errors.New("name the change with -f")
	}
	if err := o.open(dumps, o.change...); err != nil {
		return err
	} else if o.Config.Described != nil {
		return errors.New("the configuration may not be read; what-if needs the right to get the add-on's ConfigMap and to list its objects, or --config")
	}
	if err := o.expectChange(cmd); err != nil {
		return err
	}
	nodes := placement.New()
	o.Observe = nodes.Observe
	if err := o.load(func() ([]error, error) { return o.LoadAll(cmd.Context(), o.cluster, "") }); err != nil {
		return err
	}
	described := o.describe()
	result, err := whatif.Run(cmd.Context(), o.Snapshot, nodes, now())
	if err != nil {
		return err
	}
	described.Namespace, result.Unevaluated = "", append(result.Unevaluated, o.unread...)
	result.Source, result.Change, result.Incomplete = described, o.change, o.gaps()
	write := map[string]func(io.Writer, *whatif.Report) error{
		"text": report.WhatIfText, "json": report.JSON[*whatif.Report], "html": report.WhatIfHTML,
	}[o.output.value]
	if err := write(cmd.OutOrStdout(), result); err != nil {
		return err
	}
	return outcome(len(result.Incomplete) > 0, result.Breaks)
}

func (o *whatIfOptions) expectChange(cmd *cobra.Command) error {
	files, objects, err := addonconfig.ReadChange(o.change, cmd.InOrStdin())
	if err != nil {
		return err
	}
	cfg, err := files.Over(o.Config)
	if err != nil {
		return err
	}
	for _, remark := range files.Notes {
		note(cmd, "note: %s", remark)
	}
	next, err := snapshot.New(cfg, o.rules.own, o.namespace)
	if err != nil {
		return err
	}
	unread, problems := o.Expect(next, objects)
	for _, problem := range unread {
		o.unread = append(o.unread, audit.Unevaluated{Rule: "change", Reason: problem.Error(), Objects: 1})
	}
	if len(unread) == len(objects) && files.Empty() {
		problems = append(problems, unread...)
	}
	return joinProblems(problems)
}
