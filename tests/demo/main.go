// Command demo starts a sandbox, sends it the manifests of examples/, and prints what the API server answers.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

func main() {
	examples := flag.String("examples", "examples", "folder that holds the manifests")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, *examples, os.Stdout)
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, examples string, out io.Writer) (err error) {
	namespace, err := os.ReadFile(filepath.Join(examples, "namespace.yaml"))
	if err != nil {
		return err
	}
	cluster, err := sandbox.Start(ctx, sandbox.Options{Progress: out})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	// Before the add-on, so that every replica knows the quota from its start.
	if err := cluster.Apply(ctx, string(namespace)); err != nil {
		return err
	}
	if _, err := cluster.Install(ctx, sandbox.AddonOptions{}); err != nil {
		return err
	}
	s, err := newStage(cluster, examples, out)
	if err != nil {
		return err
	}
	return s.play(ctx, script)
}
