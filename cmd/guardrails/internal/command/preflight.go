package command

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/preflight"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/report"
)

func newPreflight() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "preflight [DUMP...]",
		Short: "Say what is in the way of an upgrade, or of draining a node",
		Long: `Say what is in the way of a Harvester upgrade, or with --node of that node's
maintenance: whose it is, what Harvester will do about it, and the remedy. With no
DUMP it reads the cluster, and changes nothing.

Exit status: 0 nothing that was checked is in the way, 1 something is, 2 too little
is known to tell, or something could not be read.`,
		Example: `  guardrails preflight
  guardrails preflight --node node-2 -o html > node-2.html`,
	}
	s, output := addSource(cmd, addConfigFlags(cmd), ""), addOutput(cmd, "html")
	node := cmd.Flags().String("node", "", "ask about draining this node instead of an upgrade")
	cmd.RunE = func(cmd *cobra.Command, dumps []string) error {
		if *node == "" && cmd.Flags().Changed("node") {
			return errors.New("--node is empty")
		} else if err := s.open(dumps); err != nil {
			return err
		}
		checks := preflight.New(s.Snapshot)
		if err := s.load(func() ([]error, error) { return s.LoadState(cmd.Context(), s.cluster, preflight.Kinds(*node == "")) }); err != nil {
			return err
		}
		result, err := checks.Run(*node, s.gaps(), now())
		if err != nil {
			return err
		}
		result.Source = s.describe()
		write := map[string]func(io.Writer, *preflight.Report) error{
			"text": report.PreflightText, "json": report.JSON[*preflight.Report], "html": report.PreflightHTML,
		}[output.value]
		if err := write(cmd.OutOrStdout(), result); err != nil {
			return err
		}
		return outcome(len(result.Incomplete) > 0 || result.Verdict == preflight.Unknown, result.Verdict == preflight.Blocked)
	}
	return cmd
}
