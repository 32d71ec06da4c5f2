package state

import (
	"unique"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// Record is what the store keeps of an object. It is immutable.
type Record struct {
	key     object.Ref
	uid     string
	version uint64
	// value is nil for an object that no rule cares about, such as the revision of a DaemonSet.
	value summary
}

// summary is the part of an object that is kept. Its type follows from the kind.
type summary any

// Summarize reduces an object to a Record.
func Summarize(obj object.Object) Record {
	meta := obj.Metadata()
	record := Record{key: keyOf(object.Ref{Kind: obj.Kind(), Namespace: shared(meta.Namespace), Name: meta.Name}), version: meta.Version()}
	switch obj := obj.(type) {
	case *object.VM, *object.VMI:
		record.uid, record.value = meta.UID, summarizeMachine(object.NewMachine(obj))
	case *object.Pod:
		record.value = summarizePod(obj)
	case *object.PVC:
		record.value = summarizePVC(obj)
	case *object.Quota:
		record.value = summarizeQuota(obj)
	case *object.Namespace:
		record.value = &namespaceInfo{uid: meta.UID, labels: meta.Labels, ceilings: rancherCeilings(meta.Annotations)}
	case *object.LimitRange:
		record.value = summarizeLimitRange(obj)
	case *object.Image:
		record.value = summarizeImage(obj)
	case *object.Instancetype:
		record.value = summarizeInstancetype(obj.Spec)
	case *object.ClusterInstancetype:
		record.value = summarizeInstancetype(obj.Spec)
	case *object.Preference:
		record.value = summarizePreference(obj.Spec)
	case *object.ClusterPreference:
		record.value = summarizePreference(obj.Spec)
	case *object.Revision:
		record.value = summarizeRevision(obj)
	default:
		record.value = summarizeClusterObject(obj)
	}
	return record
}

// shared returns the copy of text that every object summarized since the last collection has.
// For a list of thousands, that saves memory and the collector's time.
func shared(text string) string { return unique.Make(text).Value() }

// pvc is a stored PersistentVolumeClaim.
type pvc struct {
	object.Storage
	// stateOf is the machine whose TPM and EFI state it keeps, if any.
	stateOf string
	// owner is the VM that it names as its owner, if any.
	owner string
	// created is in Unix seconds, or 0 if that is not known.
	created                          int64
	protected, restored, terminating bool
}

func summarizePVC(obj *object.PVC) *pvc {
	summary := &pvc{
		Storage: compact(obj.Storage()), owner: obj.OwnerOfKind(object.KindVM), created: unixSeconds(obj.CreationTimestamp),
		protected: obj.Protected(), restored: obj.Restored(), terminating: obj.Terminating(),
	}
	if !obj.Terminating() {
		summary.stateOf = obj.StateOf()
	}
	return summary
}

func compact(storage object.Storage) object.Storage {
	storage.Class, storage.Provisioner, storage.Image = shared(storage.Class), shared(storage.Provisioner), shared(storage.Image)
	return storage
}

// keyOf files a Namespace with its contents, and with the cluster what bears on every namespace.
func keyOf(ref object.Ref) object.Ref {
	switch {
	case ref.Kind == object.KindNamespace:
		ref.Namespace = ref.Name
	case ref.Kind == object.KindKubeVirt, ref.Kind == object.KindNetwork:
		ref.Namespace, ref.Name = "", ref.Namespace+"/"+ref.Name
	case !ref.Kind.Type().Namespaced:
		ref.Namespace = ""
	}
	return ref
}

func (r *Record) valueOrNil() summary {
	if r == nil {
		return nil
	}
	return r.value
}

// lookup returns nil if the namespace has no such object.
func lookup[T any](ns *namespace, kind object.Kind, name string) *T {
	value, _ := ns.records[kind][name].valueOrNil().(*T)
	return value
}
