// Command sandbox keeps a sandbox running in the background, for make sandbox-up and make sandbox-down.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

const usage = "usage: sandbox up [-replicas N] [-values FILE] | sandbox down"

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) == 0 {
		return errors.New(usage)
	}
	root, err := sandbox.RepositoryRoot()
	if err != nil {
		return err
	}
	state := stateDir(filepath.Join(root, ".sandbox"))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	switch args[0] {
	case "up":
		return detach(ctx, args[1:])
	case "serve":
		options, err := parseOptions(args[1:])
		if err != nil {
			return err
		}
		return serve(ctx, state, options)
	case "down":
		return state.stopOwner(ctx)
	default:
		return errors.New(usage)
	}
}

func parseOptions(args []string) (sandbox.AddonOptions, error) {
	var options sandbox.AddonOptions
	flags := flag.NewFlagSet("up", flag.ExitOnError)
	replicas := flags.Uint("replicas", 0, "number of server processes (default: the chart's)")
	flags.Func("values", "file of chart values", func(path string) error {
		values, err := os.ReadFile(path)
		options.Values = string(values)
		return err
	})
	if err := flags.Parse(args); err != nil || flags.NArg() > 0 {
		return options, errors.New(usage)
	}
	options.Replicas = int(*replicas)
	return options, nil
}
