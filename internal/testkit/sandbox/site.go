package sandbox

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

const sitePrefix = "harvester-guardrails-sandbox-"

// A site is what keeps sandboxes apart: a /24 inside 127.0.0.0/8, and a directory named after it.
// Nothing else binds or connects from those addresses, so a port found free stays free across a restart.
type site struct {
	subnet string // the first three octets
	dir    string
	claim  net.Listener

	mu    sync.Mutex
	given map[string]bool
}

func newSite() (*site, error) {
	parent := scratchDir()
	sweep(parent)
	var err error
	for range 20 {
		s := &site{subnet: fmt.Sprintf("127.%d.%d", 16+rand.IntN(224), rand.IntN(256)), given: map[string]bool{}}
		if s.claim, err = claimSubnet(s.subnet); err != nil {
			continue
		}
		s.dir = filepath.Join(parent, sitePrefix+s.subnet)
		if err = os.Mkdir(s.dir, 0o700); err == nil {
			return s, nil
		}
		err = errors.Join(err, s.claim.Close())
	}
	return nil, fmt.Errorf("reserve a loopback subnet: %w", err)
}

// claimSubnet locks a subnet with an abstract socket, which the kernel releases however the owner ends.
func claimSubnet(subnet string) (net.Listener, error) {
	return net.Listen("unix", "@"+sitePrefix+subnet)
}

// sweep removes the directories of sandboxes whose owner was killed.
func sweep(parent string) {
	dirs, _ := filepath.Glob(filepath.Join(parent, sitePrefix+"*"))
	for _, dir := range dirs {
		if claim, err := claimSubnet(strings.TrimPrefix(filepath.Base(dir), sitePrefix)); err == nil {
			_ = os.RemoveAll(dir)
			_ = claim.Close()
		}
	}
}

func (s *site) host() string { return s.subnet + ".1" }

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

// listen opens a port that this site has not given out before.
func (s *site) listen() (net.Listener, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for {
		listener, err := net.Listen("tcp", s.host()+":0")
		if err != nil {
			return nil, err
		}
		if address := listener.Addr().String(); !s.given[address] {
			s.given[address] = true
			return listener, nil
		}
		if err := listener.Close(); err != nil {
			return nil, err
		}
	}
}

// assign sets each string to a free host:port.
func (s *site) assign(addresses ...*string) error {
	for _, address := range addresses {
		listener, err := s.listen()
		if err != nil {
			return err
		}
		*address = listener.Addr().String()
		if err := listener.Close(); err != nil {
			return err
		}
	}
	return nil
}

func (s *site) release() error {
	return errors.Join(os.RemoveAll(s.dir), s.claim.Close())
}

// scratchDir prefers memory, unless there is as little as a container gets by default.
func scratchDir() string {
	const shm, needed = "/dev/shm", 2 << 30
	var stat syscall.Statfs_t
	if syscall.Statfs(shm, &stat) == nil && stat.Bavail*uint64(stat.Bsize) >= needed {
		return shm
	}
	return os.TempDir()
}
