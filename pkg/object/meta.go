package object

import "strconv"

// Meta is an object's metadata.
type Meta struct {
	Name                       string            `json:"name"`
	GenerateName               string            `json:"generateName"`
	Namespace                  string            `json:"namespace"`
	UID                        string            `json:"uid"`
	ResourceVersion            string            `json:"resourceVersion"`
	CreationTimestamp          string            `json:"creationTimestamp"`
	DeletionTimestamp          string            `json:"deletionTimestamp"`
	DeletionGracePeriodSeconds int64             `json:"deletionGracePeriodSeconds"`
	Labels                     map[string]string `json:"labels"`
	Annotations                map[string]string `json:"annotations"`
	OwnerReferences            []Owner           `json:"ownerReferences"`

	// RawSpec gives own rules the fields that the partial types lack. Whoever decodes the object may set it.
	RawSpec RawSpec `json:"-"`
}

// Owner is an owner reference. Whoever writes an object can forge it.
type Owner struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// Metadata implements Object for every type that embeds Meta.
func (m *Meta) Metadata() *Meta { return m }

// Terminating reports whether the object only waits for its finalizers.
func (m *Meta) Terminating() bool { return m.DeletionTimestamp != "" }

// Version is the resourceVersion as a number, or 0 if there is none.
func (m *Meta) Version() uint64 { return ParseVersion(m.ResourceVersion) }

// OwnerOfKind returns the name of the first owner of a kind, or "".
func (m *Meta) OwnerOfKind(kind Kind) string {
	for _, owner := range m.OwnerReferences {
		if owner.Kind == string(kind) {
			return owner.Name
		}
	}
	return ""
}

// ParseVersion reads a resourceVersion. Versions of one kind can be compared.
func ParseVersion(resourceVersion string) uint64 {
	version, err := strconv.ParseUint(resourceVersion, 10, 64)
	if err != nil {
		return 0
	}
	return version
}
