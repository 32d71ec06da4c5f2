package command

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/report"
	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
)

type auditOptions struct {
	*source
	output *choice
	tenant string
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
  guardrails audit --tenant shop -o html > shop.html
  guardrails audit supportbundle.zip --complete`,
		RunE: o.run,
	}
	o.source, o.output = addSource(cmd, addRuleFlags(cmd), "audit only this namespace (default all)"), addOutput(cmd, "html")
	cmd.Flags().StringVar(&o.tenant, "tenant", "", "audit only the namespaces of this tenant")
	return cmd
}

func (o *auditOptions) run(cmd *cobra.Command, dumps []string) error {
	err := o.open(dumps)
	if err == nil {
		err = o.load(func() ([]error, error) { return o.LoadAll(cmd.Context(), o.cluster, *o.kube.Namespace) })
	}
	if err != nil {
		return err
	}
	if namespace := *o.kube.Namespace; namespace != "" {
		err = o.Only(namespace)
	}
	if err == nil && o.tenant != "" {
		err = o.OnlyTenant(o.tenant)
	}
	if err != nil {
		return errors.Join(append(o.rules.gaps, err)...)
	}
	result, err := o.Audit(cmd.Context(), now())
	if err != nil {
		return err
	}
	result.Source, result.Incomplete = o.describe(), o.gaps()
	result.Source.Tenant = o.tenant
	write := map[string]func(io.Writer, *audit.Report) error{
		"text": report.AuditText, "json": report.JSON[*audit.Report], "html": report.AuditHTML,
	}[o.output.value]
	if err := write(cmd.OutOrStdout(), result); err != nil {
		return err
	}
	return outcome(len(result.Incomplete) > 0, result.Denied())
}
