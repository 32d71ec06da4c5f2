package liveconfig

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/harvester-guardrails/harvester-guardrails/internal/api"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/config"
	"github.com/harvester-guardrails/harvester-guardrails/webhook/internal/cache"
)

// spacing lets a burst of saved objects share one rebuild of the configuration.
const spacing = 200 * time.Millisecond

// Stored is an object as it was last seen. It is immutable.
type Stored struct {
	*config.Object
	UID        string
	Generation int64
	Status     api.Status
	spec       string
}

// Stored returns nil if there is no such object.
func (s *Source) Stored(kind, name string) *Stored {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.objects[kind][name]
}

// decode keeps the config.Object of a spec that has not changed, so that a status write compiles nothing.
func (s *Source) decode(kind string, u *unstructured.Unstructured) *Stored {
	// It was decoded from JSON, so it can be encoded.
	spec, _ := json.Marshal(u.Object["spec"])
	stored := &Stored{UID: string(u.GetUID()), Generation: u.GetGeneration(), spec: string(spec)}
	if status, ok := u.Object["status"].(map[string]any); ok {
		// A status that cannot be read differs from the right one, and is written again.
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(status, &stored.Status)
	}
	if before := s.Stored(kind, u.GetName()); before != nil && before.spec == stored.spec && before.UID == stored.UID && before.Generation == stored.Generation {
		stored.Object = before.Object
	} else {
		stored.Object = config.NewObject(kind, u.GetName(), spec)
	}
	return stored
}

// list returns cache.ErrNotServed, and no objects, if the cluster lacks the kind's CRD.
func (s *Source) list(ctx context.Context, kind string) (objects map[string]*Stored, version string, err error) {
	objects = map[string]*Stored{}
	for options := (metav1.ListOptions{Limit: 500}); ; {
		page, err := s.client.Resource(api.Resource(kind)).List(ctx, options)
		if apierrors.IsNotFound(err) {
			return map[string]*Stored{}, "", cache.ErrNotServed
		} else if err != nil {
			return nil, "", fmt.Errorf("listing %s: %w", api.Resource(kind).Resource, err)
		}
		for i := range page.Items {
			objects[page.Items[i].GetName()] = s.decode(kind, &page.Items[i])
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return objects, page.GetResourceVersion(), nil
		}
	}
}

// Feed follows the objects of one of config.Kinds.
func (s *Source) Feed(kind string) cache.Feed {
	return func(ctx context.Context, watching func()) error {
		objects, version, err := s.list(ctx, kind)
		if objects != nil && s.replace(kind, objects) {
			s.rebuild()
		}
		if err != nil {
			return err
		}
		events, err := s.client.Resource(api.Resource(kind)).Watch(ctx, metav1.ListOptions{
			ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(cache.WatchSeconds()),
		})
		if err != nil {
			return err
		}
		defer events.Stop()
		watching()
		for event := range events.ResultChan() {
			u, ok := event.Object.(*unstructured.Unstructured)
			if !ok || event.Type == watch.Error {
				return apierrors.FromObject(event.Object)
			}
			if watching(); event.Type != watch.Bookmark {
				s.observe(s.decode(kind, u), event.Type == watch.Deleted)
			}
		}
		return nil
	}
}

func (s *Source) replace(kind string, objects map[string]*Stored) (changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.objects[kind]
	s.objects[kind] = objects
	return before == nil || !maps.EqualFunc(before, objects, func(a, b *Stored) bool { return a.Object == b.Object })
}

func (s *Source) observe(stored *Stored, deleted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	objects := s.objects[stored.Kind]
	before := objects[stored.Name]
	if objects[stored.Name] = stored; deleted {
		delete(objects, stored.Name)
	}
	if deleted || before == nil || before.Object != stored.Object {
		signal(s.objectsChanged)
	}
}

func (s *Source) followObjects(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.objectsChanged:
			s.rebuild()
			time.Sleep(spacing)
		}
	}
}

// rebuild puts the document and the objects in force together, once all of them have been read.
func (s *Source) rebuild() {
	s.building.Lock()
	defer s.building.Unlock()
	s.mu.Lock()
	var objects []*config.Object
	for _, byName := range s.objects {
		objects = append(objects, objectsOf(byName)...)
	}
	complete := len(s.objects) == len(config.Kinds())
	s.mu.Unlock()
	document := s.document.Load()
	if document == nil || !complete {
		return
	}
	next, ignored := document.With(objects...), map[*config.Object]bool{}
	for _, result := range next.Objects() {
		if result.Err != nil {
			if ignored[result.Object] = true; !s.ignored[result.Object] {
				s.log.Error(result.Err, "Object ignored", "kind", result.Kind, "name", result.Name)
			}
		}
	}
	s.ignored = ignored
	s.current.Store(next)
}

func objectsOf(byName map[string]*Stored) (objects []*config.Object) {
	for _, stored := range byName {
		objects = append(objects, stored.Object)
	}
	return objects
}

// Review is the answer to an object that is about to be saved.
type Review struct {
	// Refusal is nil if the object may be saved.
	Refusal  error
	Warnings []string
}

// Review returns an error only if it cannot tell. There must be a current configuration.
func (s *Source) Review(ctx context.Context, o *config.Object) (Review, error) {
	answer := review(s.Current(), o)
	if o.Kind == config.KindRule || answer.Refusal == nil && len(answer.Warnings) == 0 {
		return answer, nil
	}
	// The rule or tenant that it names may have been saved a moment ago.
	var fresh []*config.Object
	for _, kind := range []string{config.KindRule, config.KindTenant} {
		objects, _, err := s.list(ctx, kind)
		if objects == nil {
			return Review{}, err
		}
		fresh = append(fresh, objectsOf(objects)...)
	}
	return review(s.Current().With(fresh...), o), nil
}

func review(cfg *config.Config, o *config.Object) Review {
	result := cfg.Check(o)
	answer := Review{Refusal: errors.Join(result.Err, result.Dangling)}
	if warning := cfg.UnknownTenant(&o.Exception); warning != "" {
		answer.Warnings = append(answer.Warnings, warning)
	}
	if o.Exception.Expired(time.Now()) {
		answer.Warnings = append(answer.Warnings, "spec.expires is in the past, so nothing is lifted")
	}
	return answer
}
