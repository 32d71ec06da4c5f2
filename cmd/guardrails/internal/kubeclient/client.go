// Package kubeclient is the CLI's connection to a cluster. It reads objects of any kind, as documents.
package kubeclient

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// PageSize is the number of objects asked for at a time.
const PageSize = 500

// A Client talks to a cluster as one user.
type Client struct {
	Typed   kubernetes.Interface
	Dynamic dynamic.Interface
	// Progress, if set, is told after each page how many objects of a resource have been read.
	Progress func(resource string, read int, done bool)

	discovery discovery.CachedDiscoveryInterface
	mapper    meta.RESTMapper
	warnings  warnings
}

// New builds the clients. It makes no request.
func New(config *rest.Config) (*Client, error) {
	c := &Client{}
	config = rest.CopyConfig(config)
	// Requests are made one at a time, and the API server has flow control of its own.
	config.QPS, config.WarningHandler = -1, &c.warnings
	var err error
	if c.Typed, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	if c.Dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, err
	}
	c.discovery = memory.NewMemCacheClient(c.Typed.Discovery())
	c.mapper = restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(c.discovery), c.discovery, nil)
	return c, nil
}

type warnings struct {
	mu    sync.Mutex
	texts []string
}

func (w *warnings) HandleWarningHeader(_ int, _, text string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.texts = append(w.texts, text)
}

// Warnings returns those that the API server has sent since the last call.
func (c *Client) Warnings() []string {
	c.warnings.mu.Lock()
	defer c.warnings.mu.Unlock()
	texts := c.warnings.texts
	c.warnings.texts = nil
	return texts
}

// Mapping finds the resource of a kind.
func (c *Client) Mapping(kind schema.GroupVersionKind) (*meta.RESTMapping, error) {
	return c.mapper.RESTMapping(kind.GroupKind(), kind.Version)
}

// Resource resolves a name as kubectl takes it, such as vm or virtualmachines.kubevirt.io.
func (c *Client) Resource(name string) (*meta.RESTMapping, error) {
	kind, err := c.mapper.KindFor(schema.ParseGroupResource(strings.ToLower(name)).WithVersion(""))
	if meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("the cluster has no resource %q; `kubectl api-resources` lists them", name)
	} else if err != nil {
		return nil, err
	}
	return c.Mapping(kind)
}

// Listable returns every resource that can be listed, in its preferred version.
func (c *Client) Listable() ([]*meta.RESTMapping, error) {
	groups, err := c.discovery.ServerPreferredResources()
	// An aggregated API that is down, such as metrics, does not hide the others.
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return nil, err
	}
	var mappings []*meta.RESTMapping
	for _, group := range groups {
		for _, resource := range group.APIResources {
			if !slices.Contains(resource.Verbs, "list") {
				continue
			}
			mapping, err := c.Mapping(schema.FromAPIVersionAndKind(group.GroupVersion, resource.Kind))
			if err != nil {
				return nil, err
			}
			mappings = append(mappings, mapping)
		}
	}
	return mappings, nil
}

// NamespaceIn returns namespace, or "" for a cluster-scoped resource.
func NamespaceIn(mapping *meta.RESTMapping, namespace string) string {
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		return ""
	}
	return namespace
}

func (c *Client) request(resource schema.GroupVersionResource, namespace string) *rest.Request {
	prefix := path.Join("/apis", resource.Group, resource.Version)
	if resource.Group == "" {
		prefix = path.Join("/api", resource.Version)
	}
	return c.Typed.Discovery().RESTClient().Get().AbsPath(prefix).NamespaceIfScoped(namespace, namespace != "").
		Resource(resource.Resource).SetHeader("Accept", "application/json")
}

func read(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	return result.Raw()
}

// Get reads one object.
func (c *Client) Get(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (manifest.Set, error) {
	body, err := read(ctx, c.request(resource, namespace).Name(name))
	if err != nil {
		return manifest.Set{}, err
	}
	return manifest.Parse(source(resource), body), nil
}

// List reads a resource a page at a time, in one namespace or, if that is empty, in all.
func (c *Client) List(ctx context.Context, resource schema.GroupVersionResource, namespace string, visit func(manifest.Set)) error {
	for next, count := "", 0; ; {
		body, err := read(ctx, c.request(resource, namespace).Param("limit", strconv.Itoa(PageSize)).Param("continue", next))
		if err != nil {
			return err
		}
		var list struct {
			Metadata metav1.ListMeta `json:"metadata"`
		}
		if err := object.Unmarshal(body, &list); err != nil {
			return fmt.Errorf("the list of %s is not JSON: %w", resource.Resource, err)
		}
		page := manifest.Parse(source(resource), body)
		visit(page)
		next, count = list.Metadata.Continue, count+len(page.Documents)
		if c.Progress != nil {
			c.Progress(resource.Resource, count, next == "")
		}
		if next == "" {
			return nil
		}
	}
}

func source(resource schema.GroupVersionResource) string {
	return "<" + resource.GroupResource().String() + ">"
}
