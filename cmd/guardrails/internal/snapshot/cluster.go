package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/kubeclient"
	"github.com/harvester-guardrails/harvester-guardrails/cmd/guardrails/internal/manifest"
	"github.com/harvester-guardrails/harvester-guardrails/internal/audit"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// A loader reads a cluster into a Snapshot. What the caller may not read stays unknown, so that rules say they were not
// evaluated instead of passing.
type loader struct {
	*Snapshot
	cluster   *kubeclient.Client
	forbidden []error
	// operation is what the policies will be asked about the objects.
	operation admissionv1.OperationType
}

// NamespacesOf lists the namespaces of some manifests. fallback is that of one that names none.
func NamespacesOf(manifests []*manifest.Document, fallback string) (namespaces []string) {
	for _, d := range manifests {
		if d.Namespaced() {
			namespaces = append(namespaces, cmp.Or(d.Namespace, fallback))
		}
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}

// LoadFor reads the objects that the verdicts on some manifests depend on. It returns the reads that were forbidden.
func (s *Snapshot) LoadFor(ctx context.Context, cluster *kubeclient.Client, manifests []*manifest.Document) (forbidden []error, err error) {
	l := &loader{Snapshot: s, cluster: cluster, operation: admissionv1.Update}
	if err := l.discover(manifests); err != nil {
		return nil, err
	}
	given, _ := s.decode(manifests)
	var namespaces []string
	for _, o := range given {
		if o.Namespace != "" && !slices.Contains(namespaces, o.Namespace) {
			namespaces = append(namespaces, o.Namespace)
		}
	}
	if slices.ContainsFunc(given, resizesEveryPod) {
		namespaces = []string{""}
	}
	if err := l.loadState(ctx, namespaces); err != nil {
		return nil, err
	}
	if err := l.loadMACHolders(ctx, namespaces, given); err != nil {
		return nil, err
	}
	for _, d := range manifests {
		_, loaded := object.TypeFor(d.APIVersion, d.Kind)
		if _, judged := rules.TypeFor(d.APIVersion, d.Kind); loaded || d.Name == "" || !judged && !s.Policies.Matches(d.GroupVersionKind(), admissionv1.Update) {
			continue
		}
		mapping, err := cluster.Mapping(d.GroupVersionKind())
		if err == nil {
			err = l.get(ctx, mapping.Resource, kubeclient.NamespaceIn(mapping, cmp.Or(d.Namespace, s.namespace)), d.Name)
		}
		if _, err := l.outcome(err); err != nil {
			return nil, err
		}
	}
	s.Policies.Complete = len(l.forbidden) == 0
	for _, gap := range s.unread {
		l.forbidden = append(l.forbidden, fmt.Errorf("[%s] not evaluated: %s", gap.Rule, gap.Reason))
	}
	return l.forbidden, nil
}

// discover asks for the scope and the plural of each kind that the rules do not know.
func (l *loader) discover(manifests []*manifest.Document) error {
	l.mappings, l.Policies.Plurals = map[schema.GroupVersionKind]*meta.RESTMapping{}, map[schema.GroupKind]string{}
	for _, d := range manifests {
		kind := d.GroupVersionKind()
		_, asked := l.mappings[kind]
		if _, known := rules.TypeFor(d.APIVersion, d.Kind); known || asked {
			continue
		}
		mapping, err := l.cluster.Mapping(kind)
		if _, err := l.outcome(err); err != nil {
			return err
		}
		if l.mappings[kind] = mapping; mapping != nil {
			l.Policies.Plurals[kind.GroupKind()] = mapping.Resource.Resource
		}
	}
	return nil
}

// LoadAll reads what an audit needs, of one namespace or, if that is empty, of all. It returns the reads that were
// forbidden.
func (s *Snapshot) LoadAll(ctx context.Context, cluster *kubeclient.Client, namespace string) (forbidden []error, err error) {
	l := &loader{Snapshot: s, cluster: cluster, operation: admissionv1.Create}
	if err := l.loadState(ctx, []string{namespace}); err != nil {
		return nil, err
	}
	if err := l.loadMACHolders(ctx, []string{namespace}, slices.Collect(maps.Values(s.existing))); err != nil {
		return nil, err
	}
	if err := l.loadJudgedOnly(ctx, namespace); err != nil {
		return nil, err
	}
	// A tenant may read neither. The upgrade answer then says what it could not tell.
	for _, resource := range []schema.GroupVersionResource{audit.Nodes, audit.LonghornVolumes} {
		if err := l.list(ctx, resource, ""); !apierrors.IsForbidden(err) {
			if _, err := l.outcome(err); err != nil {
				return nil, err
			}
		}
	}
	resources, err := cluster.Listable()
	if err != nil {
		return nil, err
	}
	for _, r := range resources {
		kind := r.GroupVersionKind
		if _, known := object.TypeFor(kind.GroupVersion().String(), kind.Kind); known || !s.Policies.Matches(kind, admissionv1.Create) {
			continue
		}
		if _, err := l.outcome(l.list(ctx, r.Resource, kubeclient.NamespaceIn(r, namespace))); err != nil {
			return nil, err
		}
	}
	s.Policies.Complete = len(l.forbidden) == 0
	return l.forbidden, nil
}

// LoadState reads what the rules consult in all namespaces, and some further kinds. It returns the reads that were forbidden.
func (s *Snapshot) LoadState(ctx context.Context, cluster *kubeclient.Client, further []schema.GroupKind) (forbidden []error, err error) {
	l := &loader{Snapshot: s, cluster: cluster}
	if err := l.loadState(ctx, []string{""}); err != nil {
		return nil, err
	}
	for _, kind := range further {
		mapping, err := cluster.Mapping(kind.WithVersion(""))
		if err == nil {
			err = l.list(ctx, mapping.Resource, "")
		}
		if s.listed[kind], err = l.outcome(err); err != nil {
			return nil, err
		}
	}
	return l.forbidden, nil
}

// loadState reads the kinds that rules consult, and the policies' parameters. The namespace "" means all.
func (l *loader) loadState(ctx context.Context, namespaces []string) error {
	for _, t := range object.Types() {
		scopes := namespaces
		// VMs use the images and networks of any namespace.
		anyNamespace := t.Kind == object.KindImage || t.Kind == object.KindNetwork
		// With sameTenant, the labels of such a namespace matter too.
		anyNamespace = anyNamespace || t.Kind == object.KindNamespace && l.Config.Described == nil && len(l.Config.Profiles()) > 1
		if !t.Namespaced && t.Kind != object.KindNamespace || t.Kind == object.KindKubeVirt || anyNamespace {
			scopes = []string{""}
		}
		known, err := l.loadType(ctx, t, scopes)
		if err == nil && !known && anyNamespace && !slices.Contains(namespaces, "") {
			_, err = l.loadType(ctx, t, namespaces)
		}
		if err != nil {
			return err
		}
		if known {
			l.Store.Declare(t.Kind)
		}
	}
	for _, kind := range l.Policies.ParamKinds() {
		mapping, err := l.cluster.Mapping(kind)
		if err == nil {
			err = l.list(ctx, mapping.Resource, "")
		}
		if _, err := l.outcome(err); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) loadType(ctx context.Context, t object.Type, namespaces []string) (known bool, err error) {
	known = true
	for _, namespace := range namespaces {
		if t.Kind == object.KindNamespace && namespace != "" {
			err = l.get(ctx, t.Resource, "", namespace)
		} else {
			err = l.list(ctx, t.Resource, namespace)
		}
		read, err := l.outcome(err)
		if err != nil {
			return false, err
		}
		known = known && read
	}
	return known, nil
}

// outcome sorts the error of a read. What does not exist counts as read, and a forbidden read is noted.
func (l *loader) outcome(err error) (read bool, fatal error) {
	switch {
	case err == nil, apierrors.IsNotFound(err), meta.IsNoMatchError(err):
		return true, nil
	case apierrors.IsForbidden(err):
		l.forbidden = append(l.forbidden, err)
		return false, nil
	}
	return false, fmt.Errorf("reading the cluster: %w", err)
}

func (l *loader) list(ctx context.Context, resource schema.GroupVersionResource, namespace string) error {
	return l.cluster.List(ctx, resource, namespace, l.take)
}

func (l *loader) get(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) error {
	set, err := l.cluster.Get(ctx, resource, namespace, name)
	l.take(set)
	return err
}

func (l *loader) take(page manifest.Set) {
	l.release(l.add(page), l.operation)
}
