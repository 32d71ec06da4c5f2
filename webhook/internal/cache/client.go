// Package cache keeps a state.Store in step with the cluster, by list and watch.
package cache

import (
	"context"
	"errors"
	"fmt"
	"path"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

const pageSize = 500

// ErrNotServed means that the cluster lacks a kind's CRD.
var ErrNotServed = errors.New("the cluster does not serve this kind")

// Client reads objects straight into the slim types, never through a cache.
type Client struct {
	rest *rest.RESTClient
	// Unreadable, if set, hears of each listed or watched object that could not be
	// decoded in full. Such an object counts with the fields read up to the fault.
	Unreadable func(object.Ref, error)
}

// NewClient does not contact the cluster.
func NewClient(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.ContentType, config.AcceptContentTypes = "application/json", "application/json"
	config.NegotiatedSerializer = scheme.Codecs.WithoutConversion()
	config.WarningHandler = rest.NoWarnings{}
	client, err := rest.UnversionedRESTClientFor(config)
	return &Client{rest: client}, err
}

func (c *Client) request(t object.Type, namespace string) *rest.Request {
	prefix := path.Join("/apis", t.Resource.Group, t.Resource.Version)
	if t.Resource.Group == "" {
		prefix = "/api/" + t.Resource.Version
	}
	return c.rest.Get().AbsPath(prefix).NamespaceIfScoped(namespace, t.Namespaced && namespace != "").Resource(t.Resource.Resource)
}

// Get returns nil if there is no such object.
func (c *Client) Get(ctx context.Context, ref object.Ref) (object.Object, error) {
	t := ref.Kind.Type()
	// Names come from tenants' manifests.
	if ref.Name == "" || len(rest.IsValidPathSegmentName(ref.Name)) > 0 ||
		t.Namespaced && (ref.Namespace == "" || len(rest.IsValidPathSegmentName(ref.Namespace)) > 0) {
		return nil, nil
	}
	body, err := c.request(t, ref.Namespace).Name(ref.Name).DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading %s %q: %w", ref.Kind, ref.Name, err)
	}
	return c.decode(t, body), nil
}

// List calls each for every object of a kind in a namespace, or in all if that
// is empty, a page at a time. It returns the resourceVersion of the whole list,
// which is no older than the call.
func (c *Client) List(ctx context.Context, t object.Type, namespace string, each func(object.Object)) (version uint64, err error) {
	for next := ""; ; {
		request := c.request(t, namespace).Param("limit", strconv.Itoa(pageSize))
		if next != "" {
			request.Param("continue", next)
		}
		var page struct {
			Metadata struct {
				ResourceVersion string `json:"resourceVersion"`
				Continue        string `json:"continue"`
			} `json:"metadata"`
			Items []visited `json:"items"`
		}
		body, err := request.Stream(ctx)
		if apierrors.IsNotFound(err) {
			err = ErrNotServed
		}
		if err == nil {
			// Items are handed over as they arrive, so that no page is ever held in memory.
			visit := json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, _ *visited) error {
				item, err := decoder.ReadValue()
				if err == nil {
					each(c.decode(t, item))
				}
				return err
			})
			err = errors.Join(json.UnmarshalRead(body, &page, unchecked, json.WithUnmarshalers(visit)), body.Close())
		}
		if err != nil {
			return 0, fmt.Errorf("listing %s: %w", t.Resource.GroupResource(), err)
		}
		if next = page.Metadata.Continue; next == "" {
			return object.ParseVersion(page.Metadata.ResourceVersion), nil
		}
	}
}

// visited is what remains of an item.
type visited struct{}

// decode never fails: one odd object must not keep everybody else's requests waiting.
func (c *Client) decode(t object.Type, data []byte) object.Object {
	obj, err := t.Decode(data)
	// For a list or a watch this holds only until the next object is read.
	obj.Metadata().RawSpec = object.RawSpecOf(data)
	if meta := obj.Metadata(); err != nil && c.Unreadable != nil {
		c.Unreadable(object.Ref{Kind: t.Kind, Namespace: meta.Namespace, Name: meta.Name}, err)
	}
	return obj
}

// Load replaces all that a store has of some kinds by what a namespace, or the
// whole cluster if that is empty, has now. A kind that is not served has no objects.
func (c *Client) Load(ctx context.Context, store *state.Store, namespace string, kinds ...object.Kind) error {
	for _, kind := range kinds {
		records, version, err := c.records(ctx, store, kind, namespace)
		if err != nil && !errors.Is(err, ErrNotServed) {
			return err
		}
		store.Replace(kind, records, version)
	}
	return nil
}

func (c *Client) records(ctx context.Context, store *state.Store, kind object.Kind, namespace string) (records []state.Record, version uint64, err error) {
	version, err = c.List(ctx, kind.Type(), namespace, func(obj object.Object) { records = append(records, store.Reuse(state.Summarize(obj))) })
	return records, version, err
}

// unchecked passes each object of a list or a watch on as it is. Judging its content is left to its own decoding.
var unchecked = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
