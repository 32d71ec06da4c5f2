// Command tool prints the path of a pinned program, and installs it first if it is missing.
package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/signal"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox/tools"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "tool:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	kubernetes, err := tools.Kubernetes("")
	if err != nil {
		return err
	}
	programs := map[string]tools.Tool{
		"golangci-lint": tools.GolangciLint,
		"helm":          tools.Helm4,
		"kubectl":       kubernetes,
		"prometheus":    tools.Prometheus,
		"promtool":      tools.Prometheus,
	}
	names := slices.Sorted(maps.Keys(programs))
	if len(args) != 1 || !slices.Contains(names, args[0]) {
		return fmt.Errorf("name one of %v", names)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	path, err := programs[args[0]].Path(ctx, args[0])
	if err != nil {
		return err
	}
	fmt.Println(path)
	return nil
}
