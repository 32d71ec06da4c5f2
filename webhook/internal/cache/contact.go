package cache

import (
	"context"
	"errors"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

const (
	// contactTimeout is how long the cache is used after the API server's last answer to a probe.
	contactTimeout = 10 * time.Second
	probeInterval  = time.Second
)

// ErrNoContact means that the API server has not answered for contactTimeout.
var ErrNoContact = errors.New("this replica has lost contact with the API server")

// InContact reports whether the API server has lately answered a probe.
func (c *Cache) InContact() bool {
	last := c.lastContact.Load()
	return last != nil && time.Since(*last) < contactTimeout
}

// probe reads one object from etcd. An open watch proves nothing: a dead connection is as silent as a quiet cluster.
func (c *Cache) probe(ctx context.Context, deadline time.Time) error {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	_, err := c.Client.Get(ctx, object.Ref{Kind: object.KindNamespace, Name: metav1.NamespaceSystem})
	return err
}

// keepContact runs the feeds whenever the API server answers, until the context ends.
func (c *Cache) keepContact(ctx context.Context) {
	for {
		asked := time.Now()
		err := c.probe(ctx, asked.Add(contactTimeout/2))
		if err == nil {
			c.lastContact.Store(&asked)
			err = c.followWhileInContact(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		c.Log.Error(err, "No contact with the API server; everything will be listed once it answers")
		c.CloseConnections()
		sleep(ctx, probeInterval/2)
	}
}

// followWhileInContact ends every watch when contact is lost, because etcd may be restored during the silence.
func (c *Cache) followWhileInContact(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	defer running.Wait()
	defer cancel()
	for _, f := range c.feeds {
		running.Go(func() { f.repeat(ctx, c.Log) })
	}
	for sleep(ctx, probeInterval) {
		asked := time.Now()
		err := c.probe(ctx, c.lastContact.Load().Add(contactTimeout))
		if !c.InContact() {
			return errors.Join(ErrNoContact, err)
		}
		if err == nil {
			c.lastContact.Store(&asked)
		}
	}
	return ctx.Err()
}
