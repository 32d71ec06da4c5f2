package state

import (
	"cmp"
	"slices"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// Image is a VirtualMachineImage.
type Image struct {
	Namespace, Name string
	// Class is the storage class that the image was made from.
	Class string
	// Restored says that it comes from a backup target.
	Restored bool
}

type image struct {
	Image
	generatedClass, created string
}

func summarizeImage(obj *object.Image) *image {
	class, _ := obj.Class()
	return &image{Image: Image{obj.Namespace, obj.Name, class, obj.Restored()}, generatedClass: obj.GeneratedClass(), created: obj.CreationTimestamp}
}

func (s *Store) reindexImage(before, after summary) {
	if old, ok := before.(*image); ok && old.generatedClass != "" {
		s.images[old.generatedClass] = slices.DeleteFunc(s.images[old.generatedClass], func(i *image) bool { return i == old })
		if len(s.images[old.generatedClass]) == 0 {
			delete(s.images, old.generatedClass)
		}
	}
	if added, ok := after.(*image); ok && added.generatedClass != "" {
		s.images[added.generatedClass] = append(s.images[added.generatedClass], added)
	}
}

// ImageOfClass returns the image for which Harvester generated a storage class.
func (v *View) ImageOfClass(name string) (Image, bool) {
	candidates := v.store.images[name]
	if class := v.Cluster().Class(name); len(candidates) == 0 || class != nil && !class.hasBackingImage {
		return Image{}, false
	}
	// Namesakes in other namespaces can only have come later.
	first := slices.MinFunc(candidates, func(a, b *image) int {
		return cmp.Or(cmp.Compare(a.created, b.created), cmp.Compare(a.Namespace, b.Namespace))
	})
	found := first.Image
	found.Class = cmp.Or(found.Class, v.Cluster().DefaultClass)
	return found, true
}
