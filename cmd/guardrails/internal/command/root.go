// Package command is the command line: flags, help and exit codes.
package command

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/report"
	"github.com/harvester-guardrails/harvester-guardrails/internal/version"
)

// An exitCode ends a command that has already said why.
type exitCode int

const (
	refused  exitCode = 1
	unusable exitCode = 2
)

func (c exitCode) Error() string { return fmt.Sprintf("exit status %d", int(c)) }

// outcome puts unusable input first: the verdict on the rest may then be incomplete.
func outcome(isUnusable, isRefused bool) error {
	switch {
	case isUnusable:
		return unusable
	case isRefused:
		return refused
	}
	return nil
}

// Run executes a command line, whose first element is the program's name, and returns the exit code.
func Run(args []string, streams genericiooptions.IOStreams) int {
	name := "guardrails"
	if strings.HasPrefix(filepath.Base(args[0]), "kubectl-") {
		name = "kubectl guardrails"
	}
	root := &cobra.Command{
		Use:           "guardrails",
		Short:         "Check manifests and clusters against the Harvester guardrails",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: name},
		Version:       versionText(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(newCheck(), newAudit(), newAdopt(), newPreflight(), newWhatIf(), newCanI(), newDoctor(), newExplain(), newRules(), newTest(), &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "guardrails", versionText()) },
	})
	for _, cmd := range root.Commands() {
		cmd.Example = strings.ReplaceAll(cmd.Example, " guardrails ", " "+name+" ")
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.SetArgs(args[1:])
	root.SetIn(streams.In)
	out := &checkedWriter{Writer: streams.Out}
	root.SetOut(out)
	root.SetErr(streams.ErrOut)

	err := root.Execute()
	if out.err != nil {
		err = fmt.Errorf("writing the output: %w", out.err)
	}
	if code, ok := errors.AsType[exitCode](err); ok || err == nil {
		return int(code)
	}
	prefix := "error: "
	for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
		fmt.Fprintln(streams.ErrOut, prefix+report.Plain(strings.ReplaceAll(line, "\t", "  ")))
		prefix = ""
	}
	return int(unusable)
}

// A checkedWriter remembers a failed write, so that no command has to.
type checkedWriter struct {
	io.Writer
	err error
}

func (w *checkedWriter) Write(data []byte) (int, error) {
	n, err := w.Writer.Write(data)
	w.err = cmp.Or(w.err, err)
	return n, err
}

// versionText falls back on what the Go toolchain recorded, which is all that go install leaves.
func versionText() string {
	if info, ok := debug.ReadBuildInfo(); ok && version.Version == "dev" && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[1:]
	}
	return version.Version
}

// A choice is a flag that takes one of a few words, the first by default.
type choice struct {
	value   string
	allowed []string
}

func addChoice(cmd *cobra.Command, name, shorthand, usage string, allowed ...string) *choice {
	c := &choice{allowed[0], allowed}
	cmd.Flags().VarP(c, name, shorthand, usage+": "+strings.Join(allowed, ", "))
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
	return c
}

func addOutput(cmd *cobra.Command, formats ...string) *choice {
	return addChoice(cmd, "output", "o", "output format", append([]string{"text", "json"}, formats...)...)
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return "string" }

func (c *choice) Set(value string) error {
	if c.value = strings.ToLower(value); !slices.Contains(c.allowed, c.value) {
		return fmt.Errorf("must be one of %s", strings.Join(c.allowed, ", "))
	}
	return nil
}

func note(cmd *cobra.Command, format string, args ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), report.Plain(fmt.Sprintf(format, args...)))
}
