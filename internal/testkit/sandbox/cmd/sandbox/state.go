package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox"
)

const (
	lockFile       = "lock"
	kubeconfigFile = "kubeconfig"
	logsLink       = "logs"
)

// A stateDir is the checkout's .sandbox. Its owner holds a POSIX lock, and the kernel tells who that is,
// so no stale process ID can ever be signalled.
type stateDir string

func (s stateDir) path(name string) string { return filepath.Join(string(s), name) }

func (s stateDir) openLock() (*os.File, error) {
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(s.path(lockFile), os.O_RDWR|os.O_CREATE, 0o600)
}

func wholeFile() *syscall.Flock_t {
	return &syscall.Flock_t{Type: syscall.F_WRLCK, Whence: io.SeekStart}
}

func (s stateDir) own() (release func(), err error) {
	lock, err := s.openLock()
	if err != nil {
		return nil, err
	}
	if err := syscall.FcntlFlock(lock.Fd(), syscall.F_SETLK, wholeFile()); err != nil {
		if errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.EACCES) {
			err = errors.New("a sandbox is already running; end it with make sandbox-down")
		}
		return nil, errors.Join(err, lock.Close())
	}
	s.withdraw()
	return func() {
		s.withdraw()
		_ = lock.Close()
	}, nil
}

func (s stateDir) publish(cluster *sandbox.Cluster) error {
	return errors.Join(sandbox.WriteKubeconfig(cluster.Config, s.path(kubeconfigFile)), os.Symlink(cluster.Dir(), s.path(logsLink)))
}

func (s stateDir) withdraw() {
	_ = os.Remove(s.path(kubeconfigFile))
	_ = os.Remove(s.path(logsLink))
}

func (s stateDir) stopOwner(ctx context.Context) error {
	lock, err := s.openLock()
	if err != nil {
		return err
	}
	defer lock.Close()
	return sandbox.Eventually(ctx, func(context.Context) error {
		holder := wholeFile()
		if err := syscall.FcntlFlock(lock.Fd(), syscall.F_GETLK, holder); err != nil {
			return err
		}
		if holder.Type == syscall.F_UNLCK {
			s.withdraw()
			return nil
		}
		if holder.Pid <= 0 {
			return errors.New("the sandbox runs in another PID namespace; end it there")
		}
		return errors.Join(fmt.Errorf("process %d is still running", holder.Pid), syscall.Kill(int(holder.Pid), syscall.SIGTERM))
	})
}
