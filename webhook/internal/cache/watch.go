package cache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// WatchSeconds returns a timeout for a Feed's watch. It is long, because the end of a watch costs a list.
func WatchSeconds() int64 { return int64(wait.Jitter(12*time.Hour, 1).Seconds()) }

// follow is the Feed of one kind.
func (c *Client) follow(ctx context.Context, store *state.Store, kind object.Kind, watching func()) error {
	records, version, err := c.records(ctx, store, kind, "")
	if err == nil || errors.Is(err, ErrNotServed) {
		store.Replace(kind, records, version)
	}
	if err != nil {
		return err
	}
	t := kind.Type()
	body, err := c.request(t, "").Param("watch", "true").Param("allowWatchBookmarks", "true").
		Param("resourceVersion", strconv.FormatUint(version, 10)).
		Param("timeoutSeconds", strconv.FormatInt(WatchSeconds(), 10)).Stream(ctx)
	if err != nil {
		return fmt.Errorf("watching %s: %w", t.Resource.GroupResource(), err)
	}
	defer body.Close()
	for events := jsontext.NewDecoder(body, unchecked); ; {
		watching()
		if err := c.applyEvent(events, t, store); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("watching %s: %w", t.Resource.GroupResource(), err)
		}
	}
}

func (c *Client) applyEvent(events *jsontext.Decoder, t object.Type, store *state.Store) error {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object jsontext.Value  `json:"object"`
	}
	if err := json.UnmarshalDecode(events, &event); err != nil {
		return err
	}
	switch event.Type {
	case watch.Added, watch.Modified:
		store.Put(state.Summarize(c.decode(t, event.Object)))
	case watch.Deleted:
		store.Delete(state.Summarize(c.decode(t, event.Object)))
	case watch.Bookmark:
		store.Advance(t.Kind, c.decode(t, event.Object).Metadata().Version())
	case watch.Error:
		var status metav1.Status
		return errors.Join(object.Unmarshal(event.Object, &status), &apierrors.StatusError{ErrStatus: status})
	}
	return nil
}
