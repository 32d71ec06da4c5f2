package cluster

import (
	"context"
	"errors"
	"io"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/harvester-guardrails/harvester-guardrails/internal/kubejson"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// crdPoll is how often a kind whose CRD is missing is looked for.
const crdPoll = 5 * time.Second

// feed connects client-go's reflector, the engine of an informer, directly to the
// store. An informer would keep whole objects, and its version runs ahead of its store's.
type feed struct {
	kind   object.Kind
	client *Client
	store  *state.Store
}

func (f feed) run(ctx context.Context) {
	toolscache.NewReflectorWithOptions(f, &item{}, f, toolscache.ReflectorOptions{
		Name: string(f.kind), TypeDescription: string(f.kind),
		// The default grows to half a minute, for which new claims would wait after an API server restart.
		Backoff: &wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 5, Cap: 3 * time.Second},
	}).RunWithContext(ctx)
}

// IsWatchListSemanticsUnSupported opts out of streaming lists, which older etcd cannot serve.
func (feed) IsWatchListSemanticsUnSupported() bool { return true }

func (f feed) List(options metav1.ListOptions) (runtime.Object, error) {
	return f.ListWithContext(context.Background(), options)
}

func (f feed) Watch(options metav1.ListOptions) (watch.Interface, error) {
	return f.WatchWithContext(context.Background(), options)
}

// ListWithContext ignores the reflector's wish for a cached list, which could be stale and would not be paged.
func (f feed) ListWithContext(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
	for {
		records, version, err := f.client.records(ctx, f.kind, "")
		if !errors.Is(err, ErrNotServed) {
			list := &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: strconv.FormatUint(version, 10)}}
			for _, record := range records {
				list.Items = append(list.Items, runtime.RawExtension{Object: &item{record: record}})
			}
			return list, err
		}
		f.store.Declare(f.kind)
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(crdPoll):
		}
	}
}

func (f feed) WatchWithContext(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	request := f.client.request(f.kind.Type(), "").
		Param("watch", "true").Param("allowWatchBookmarks", "true").Param("resourceVersion", options.ResourceVersion)
	if options.TimeoutSeconds != nil {
		request.Param("timeoutSeconds", strconv.FormatInt(*options.TimeoutSeconds, 10))
	}
	body, err := request.Stream(ctx)
	if err != nil {
		return nil, err
	}
	events := &eventDecoder{feed: f, body: body, json: jsontext.NewDecoder(body, kubejson.Options)}
	return watch.NewStreamWatcher(events, apierrors.NewClientErrorReporter(500, "GET", "ClientWatchDecoding")), nil
}

func (f feed) Add(obj any) error { return f.Update(obj) }

func (f feed) Update(obj any) error {
	f.store.Put(obj.(*item).record)
	return nil
}

func (f feed) Delete(obj any) error {
	f.store.Delete(obj.(*item).record)
	return nil
}

func (f feed) Replace(items []any, resourceVersion string) error {
	records := make([]state.Record, len(items))
	for i, obj := range items {
		records[i] = obj.(*item).record
	}
	f.store.Replace(f.kind, records, object.ParseVersion(resourceVersion))
	return nil
}

// UpdateResourceVersion is called after every event has been applied, bookmarks included.
func (f feed) UpdateResourceVersion(resourceVersion string) {
	f.store.Advance(f.kind, object.ParseVersion(resourceVersion))
}

func (feed) Resync() error { return nil }

// item is a record in the dress that a reflector expects.
type item struct {
	record          state.Record
	resourceVersion string
}

func (*item) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (i *item) DeepCopyObject() runtime.Object { return i }
func (i *item) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{ResourceVersion: i.resourceVersion}
}

type eventDecoder struct {
	feed
	body io.Closer
	json *jsontext.Decoder
}

func (d *eventDecoder) Close() { _ = d.body.Close() }

func (d *eventDecoder) Decode() (watch.EventType, runtime.Object, error) {
	var event struct {
		Type   watch.EventType `json:"type"`
		Object jsontext.Value  `json:"object"`
	}
	if err := json.UnmarshalDecode(d.json, &event); err != nil {
		// However the stream ended, the reflector can resume from the last event.
		return "", nil, io.EOF
	}
	if event.Type == watch.Error {
		status := &metav1.Status{}
		return event.Type, status, kubejson.Unmarshal(event.Object, status)
	}
	obj := d.client.decode(d.kind.Type(), event.Object)
	return event.Type, &item{state.Summarize(obj), obj.Metadata().ResourceVersion}, nil
}
