// Command guardrails checks manifests, audits clusters and examines the add-on. Under the name kubectl-guardrails it
// is a kubectl plugin.
package main

import (
	"os"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/command"
)

func main() {
	os.Exit(command.Run(os.Args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
}
