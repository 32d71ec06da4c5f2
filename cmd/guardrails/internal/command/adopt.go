package command

import (
	"github.com/spf13/cobra"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/adopt"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/report"
)

func newAdopt() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "adopt [DUMP...]",
		Short: "Print the tenants that describe how a cluster is used today",
		Long: `Print a GuardrailTenant for each Rancher project, and for each other namespace that
has VMs. It allows the networks, storage classes, images and devices that are in
use, caps the size of a VM at the largest, and only audits. Comments say what
deserves a second look. With no DUMP it reads the cluster, and changes nothing.

Exit status: 0, or 2 if something could not be read.`,
		Example: `  guardrails adopt > tenants.yaml
  guardrails audit --config tenants.yaml`,
	}
	s, output := addSource(cmd, addConfigFlags(cmd), ""), addOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, dumps []string) error {
		err := s.open(dumps)
		if err == nil {
			err = s.load(func() ([]error, error) { return s.LoadState(cmd.Context(), s.cluster, nil) })
		}
		if err != nil {
			return err
		}
		proposal, err := adopt.Propose(s.Snapshot, now())
		if err != nil {
			return err
		}
		gaps := s.gaps()
		for _, gap := range gaps {
			proposal.Notes = append(proposal.Notes, "INCOMPLETE: "+gap)
		}
		write := report.AdoptYAML
		if output.value == "json" {
			write = report.AdoptJSON
		}
		if err := write(cmd.OutOrStdout(), proposal); err != nil {
			return err
		}
		return outcome(len(gaps) > 0, false)
	}
	return cmd
}
