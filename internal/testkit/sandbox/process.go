package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// A Process is a child that writes to a log file and cannot outlive its parent.
type Process struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{}
	err  error // valid once done is closed
}

// StartProcess starts a program and appends its output to the file log.
func StartProcess(log, program string, args ...string) (*Process, error) {
	return startProcess(log, nil, program, args)
}

func startProcess(log string, env []string, program string, args []string) (*Process, error) {
	output, err := os.OpenFile(log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer output.Close()

	p := &Process{cmd: exec.Command(program, args...), log: log, done: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = output, output
	// Without NO_PROXY, a developer's proxy would be asked for names like harvester-guardrails.harvester-guardrails.svc.
	p.cmd.Env = append(append(os.Environ(), "NO_PROXY=*", "no_proxy=*"), env...)
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	started := make(chan error)
	go func() {
		// Pdeathsig fires when the starting thread ends, so this one is kept for the child's lifetime.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		started <- err
		if err == nil {
			p.err = p.cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// PID returns the process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Log returns the output so far.
func (p *Process) Log() string {
	content, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(content)
}

// Kill sends SIGKILL and waits for the process to end.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended already
	<-p.done
}

// Pause sends SIGSTOP, and resume SIGCONT.
func (p *Process) Pause() (resume func()) {
	_ = p.cmd.Process.Signal(syscall.SIGSTOP) // fails only if it has ended already
	return func() { _ = p.cmd.Process.Signal(syscall.SIGCONT) }
}

// Stop sends SIGTERM and waits. It reports an error unless the process exits with status 0.
func (p *Process) Stop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // fails only if it has ended already
	select {
	case <-p.done:
		if p.err != nil {
			return p.explain(p.err)
		}
		return nil
	case <-ctx.Done():
		p.Kill()
		return p.explain(fmt.Errorf("still running after SIGTERM: %w", ctx.Err()))
	}
}

// Await is Eventually, but gives up as soon as the process ends, and adds the end of its log to the error.
func (p *Process) Await(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		select {
		case <-p.done:
			cancel(fmt.Errorf("ended with %s", p.cmd.ProcessState))
		case <-ctx.Done():
		}
	}()
	if err := Eventually(ctx, check); err != nil {
		return p.explain(err)
	}
	return nil
}

func (p *Process) explain(err error) error {
	return fmt.Errorf("%s: %w\n%s", filepath.Base(p.cmd.Path), err, tail(p.Log()))
}

func tail(log string) string {
	lines := strings.Split(strings.TrimSpace(log), "\n")
	return strings.Join(lines[max(0, len(lines)-30):], "\n")
}
