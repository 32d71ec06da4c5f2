package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

const readyLine = "The sandbox is enforcing. End it with make sandbox-down."

// detach runs serve in a session of its own, and relays its output until it is ready or has failed.
func detach(ctx context.Context, args []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(self, append([]string{"serve"}, args...)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })()
	for lines := bufio.NewScanner(output); lines.Scan(); {
		fmt.Println(lines.Text())
		if lines.Text() == readyLine {
			return nil
		}
	}
	return fmt.Errorf("could not start: %w", cmd.Wait())
}

func serve(ctx context.Context, state stateDir, options sandbox.AddonOptions) (err error) {
	release, err := state.own()
	if err != nil {
		return err
	}
	defer release()
	cluster, err := sandbox.Start(ctx, sandbox.Options{Progress: os.Stdout})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()
	addon, err := cluster.Install(ctx, options)
	if err != nil {
		return err
	}
	if err := state.publish(cluster); err != nil {
		return err
	}

	fmt.Println()
	for _, r := range addon.Replicas {
		fmt.Printf("%s: pid %d, metrics at http://%s/metrics, log in %s\n", r, r.PID(), r.MetricsAddress, r.LogFile())
	}
	fmt.Printf("\n    export KUBECONFIG=%s\n\n%s\n", state.path(kubeconfigFile), readyLine)
	<-ctx.Done()
	return nil
}
