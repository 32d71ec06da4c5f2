package command

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/doctor"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/kubeclient"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/report"
)

type doctorOptions struct {
	kube                kubeFlags
	output, operation   *choice
	address, intercepts string
}

func newDoctor() *cobra.Command {
	o := &doctorOptions{}
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Examine the installed add-on, or list what intercepts a resource",
		Long: `Examine the installed add-on, and give the remedy for each fault. Its only write
is the dry run of a VM that must be denied.

Exit status: 0 no check failed, 1 one did, 2 the cluster could not be read.`,
		Example: `  guardrails doctor
  guardrails doctor --intercepts virtualmachines/status --operation update`,
		Args: cobra.NoArgs,
		RunE: o.run,
	}
	o.output, o.operation = addOutput(cmd), addChoice(cmd, "operation", "", "operation for --intercepts", "create", "update", "delete", "connect")
	o.kube = addKubeFlags(cmd, "namespace in which to try the canary (default the context's)")
	cmd.Flags().StringVar(&o.intercepts, "intercepts", "", "instead, list every webhook and policy that intercepts this resource")
	cmd.Flags().StringVar(&o.address, "webhook-address", "", "host:port of a replica or a port-forward, to look at the served certificate itself")
	return cmd
}

func (o *doctorOptions) run(cmd *cobra.Command, _ []string) error {
	if o.intercepts == "" && cmd.Flags().Changed("operation") {
		return errors.New("--operation needs --intercepts")
	}
	cluster, namespace, err := o.kube.connect()
	if err != nil {
		return err
	}
	if o.intercepts != "" {
		return o.listInterceptors(cmd, cluster)
	}
	findings, err := doctor.Examine(cmd.Context(), cluster, doctor.Options{CanaryNamespace: namespace, Address: o.address, Now: time.Now()})
	if err != nil {
		return err
	}
	failed := outcome(false, slices.ContainsFunc(findings, func(f doctor.Finding) bool { return f.Status == doctor.Fail }))
	if o.output.value == "json" {
		return cmp.Or(report.JSON(cmd.OutOrStdout(), findings), failed)
	}
	for _, f := range findings {
		fmt.Fprintf(cmd.OutOrStdout(), "%-8s %-14s %s\n", f.Status, f.Check, report.Plain(f.Message))
		if f.Remedy != "" {
			fmt.Fprintf(cmd.OutOrStdout(), "%-23s remedy: %s\n", "", report.Plain(f.Remedy))
		}
	}
	return failed
}

func (o *doctorOptions) listInterceptors(cmd *cobra.Command, cluster *kubeclient.Client) error {
	interceptors, err := doctor.Interceptors(cmd.Context(), cluster, o.intercepts, o.operation.value)
	if err != nil {
		return err
	}
	if o.output.value == "json" {
		return report.JSON(cmd.OutOrStdout(), interceptors)
	}
	if len(interceptors) == 0 {
		fmt.Fprintf(cmd.OutOrStdout(), "No webhook or policy intercepts %s on %s.\n", o.operation.value, o.intercepts)
	}
	report.Table(cmd.OutOrStdout(), []string{"TYPE", "NAME", "VIA", "ON FAILURE", "ACTIONS", "ONLY"}, interceptors, func(i doctor.Interceptor) []string {
		return []string{i.Type, i.Name, i.Via, i.FailurePolicy, cmp.Or(strings.Join(i.Actions, ","), "-"), cmp.Or(strings.Join(i.Only, "; "), "-")}
	})
	return nil
}
