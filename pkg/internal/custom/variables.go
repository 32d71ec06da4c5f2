package custom

import (
	"fmt"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/interpreter"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/state"
)

// The variables. The first two are also the subjects that a rule can have.
const (
	VM    = "vm"
	Image = "image"

	varObject = "object"
	varTenant = "tenant"
	varLabels = "namespaceLabels"
)

// Input is what an expression is evaluated against. It has either a Machine or an Image.
type Input struct {
	View    *state.View
	Tenant  string
	Machine *object.Machine
	Image   *object.Image
	// Networks lists a machine's Multus networks as namespace/name.
	Networks func(*object.Machine) []string
}

// ResolveName implements interpreter.Activation.
func (in *Input) ResolveName(name string) (any, bool) {
	switch name {
	case VM:
		return vmType.of(in), true
	case Image:
		return imageType.of(in), true
	case varObject:
		return objectType.of(in), true
	case varTenant:
		return types.String(in.Tenant), true
	case varLabels:
		if _, labels, found := in.View.Namespace(); found || in.View.Knows(object.KindNamespace) {
			return stringMap(labels), true
		}
		return in.missing(object.Ref{Kind: object.KindNamespace, Name: in.meta().Namespace}), true
	}
	return nil, false
}

// Parent implements interpreter.Activation.
func (*Input) Parent() interpreter.Activation { return nil }

func (in *Input) meta() *object.Meta {
	if in.Machine != nil {
		return in.Machine.Meta
	}
	return &in.Image.Meta
}

func (in *Input) kind() object.Kind {
	if in.Machine != nil {
		return in.Machine.Kind
	}
	return object.KindImage
}

// UnknownError says that an expression needs state which the view does not have.
type UnknownError struct{ What string }

func (e *UnknownError) Error() string { return e.What + " is unknown" }

// MissingError says that an expression needs an object which does not exist.
type MissingError struct{ object.Ref }

func (e *MissingError) Error() string { return fmt.Sprintf("%s %.253q does not exist", e.Kind, e.Name) }

func unknown(what string) ref.Val { return types.WrapErr(&UnknownError{what}) }

// missing is the value of whatever depends on an object that the view lacks.
func (in *Input) missing(what object.Ref) ref.Val {
	if !in.View.Knows(what.Kind) {
		return unknown(fmt.Sprintf("%s %.253q", what.Kind, what.Name))
	}
	return types.WrapErr(&MissingError{what})
}

var stringMapType = types.NewMapType(types.StringType, types.StringType)

func stringMap(values map[string]string) ref.Val {
	return types.NewStringStringMap(types.DefaultTypeAdapter, values)
}

func stringList(values []string) ref.Val {
	return types.NewStringList(types.DefaultTypeAdapter, values)
}

func text(name string, get func(*Input) string) field[*Input] {
	return field[*Input]{name, types.StringType, func(in *Input) ref.Val { return types.String(get(in)) }}
}

// withMetadata adds the fields that every subject has.
func withMetadata(fields ...field[*Input]) []field[*Input] {
	return append(fields,
		text("name", func(in *Input) string { return in.meta().Name }),
		text("namespace", func(in *Input) string { return in.meta().Namespace }),
		field[*Input]{"labels", stringMapType, func(in *Input) ref.Val { return stringMap(in.meta().Labels) }},
		field[*Input]{"annotations", stringMapType, func(in *Input) ref.Val { return stringMap(in.meta().Annotations) }},
	)
}

var metadataType = newRecordType("Metadata", withMetadata()...)

// objectType has what an author writes. A rule on the status, the finalizers or the owners could refuse a controller's write.
var objectType = newRecordType("Object",
	text("apiVersion", func(in *Input) string { return in.kind().Type().Resource.GroupVersion().String() }),
	text("kind", func(in *Input) string { return string(in.kind()) }),
	field[*Input]{"metadata", metadataType.Type, metadataType.of},
	field[*Input]{"spec", types.DynType, func(in *Input) ref.Val {
		if in.meta().RawSpec == nil {
			return unknown("the object's manifest")
		}
		spec, err := in.meta().RawSpec()
		if err != nil {
			return types.WrapErr(err)
		}
		return types.NewStringInterfaceMap(types.DefaultTypeAdapter, spec)
	}},
)

var imageType = newRecordType("Image", withMetadata(
	text("backend", func(in *Input) string { return in.Image.Backend() }),
	text("sourceType", func(in *Input) string { return in.Image.Spec.SourceType }),
	text("url", func(in *Input) string { return in.Image.Spec.URL }),
	field[*Input]{"class", types.StringType, func(in *Input) ref.Val {
		if class, _ := in.Image.Class(); class != "" {
			return types.String(class)
		}
		return in.defaultClass()
	}},
)...)

func (in *Input) defaultClass() ref.Val {
	class := in.View.Cluster().DefaultClass
	if class == "" && !in.View.Knows(object.KindStorageClass) {
		return unknown("the cluster's default storage class")
	}
	return types.String(class)
}
