package sandbox

import (
	"context"
	"errors"
	"os"

	"github.com/harvester-guardrails/harvester-guardrails/internal/testkit/sandbox/tools"
)

const etcdDir = "etcd"

// EtcdURL returns the address at which etcd serves its API, for reading what was really stored.
func (c *Cluster) EtcdURL() string { return "http://" + c.plane.etcdAddress }

func (c *Cluster) startEtcd(ctx context.Context) (err error) {
	peerURL := "http://" + c.plane.etcdPeerAddress
	c.plane.etcd, err = c.run(ctx, tools.Etcd, "etcd",
		"--data-dir="+c.site.path(etcdDir), "--unsafe-no-fsync",
		"--listen-client-urls="+c.EtcdURL(), "--advertise-client-urls="+c.EtcdURL(),
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL,
		"--heartbeat-interval=20", "--election-timeout=200")
	if err != nil {
		return err
	}
	return c.plane.etcd.Await(ctx, func(ctx context.Context) error { return probe(ctx, c.EtcdURL()+"/health") })
}

// An EtcdSnapshot is a copy of etcd's data. It can be restored once.
type EtcdSnapshot struct{ dir string }

// SnapshotEtcd holds etcd still while it copies its files.
func (c *Cluster) SnapshotEtcd() (EtcdSnapshot, error) {
	dir, err := os.MkdirTemp(c.Dir(), "snapshot-")
	if err != nil {
		return EtcdSnapshot{}, err
	}
	resume := c.plane.etcd.Pause()
	defer resume()
	return EtcdSnapshot{dir}, os.CopyFS(dir, os.DirFS(c.site.path(etcdDir)))
}

// RestoreEtcd does what an administrator would: it stops the control plane, puts the data back, revision included,
// and starts everything again. The add-on's replicas keep running.
func (c *Cluster) RestoreEtcd(ctx context.Context, snapshot EtcdSnapshot) error {
	c.plane.controllerManager.Kill()
	for _, server := range c.plane.apiServers {
		server.process.Kill()
	}
	c.plane.etcd.Kill()
	if err := errors.Join(os.RemoveAll(c.site.path(etcdDir)), os.Rename(snapshot.dir, c.site.path(etcdDir))); err != nil {
		return err
	}
	if err := c.startEtcd(ctx); err != nil {
		return err
	}
	if err := c.startAPIServers(ctx); err != nil {
		return err
	}
	return c.startControllers(ctx)
}
