// Command dist builds every release artifact, without a container daemon.
// The same source, flags and Go version give the same bytes.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
)

func main() {
	if err := run(); err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	opts, err := parseOptions(os.Args[1:])
	if err != nil {
		return err
	}
	return release(ctx, opts, os.Stdout)
}
