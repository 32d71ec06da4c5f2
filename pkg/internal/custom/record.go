package custom

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// A recordType is a CEL object type whose fields are worked out from a T when they are read.
// So a rule depends only on the state that it asks for.
type recordType[T any] struct {
	*types.Type
	fields []field[T]
}

type field[T any] struct {
	name    string
	celType *types.Type
	get     func(T) ref.Val
}

func newRecordType[T any](name string, fields ...field[T]) *recordType[T] {
	return &recordType[T]{types.NewObjectType(name, traits.IndexerType|traits.FieldTesterType), fields}
}

func (t *recordType[T]) of(source T) ref.Val { return &record[T]{t, source} }

func (t *recordType[T]) find(name string) *field[T] {
	if i := slices.IndexFunc(t.fields, func(f field[T]) bool { return f.name == name }); i >= 0 {
		return &t.fields[i]
	}
	return nil
}

func (t *recordType[T]) declare(into *provider) {
	declared := map[string]*types.Type{}
	for _, f := range t.fields {
		declared[f.name] = f.celType
	}
	into.records[t.TypeName()] = declared
}

// record is a value of a recordType.
type record[T any] struct {
	recordType *recordType[T]
	source     T
}

func (r *record[T]) Get(name ref.Val) ref.Val {
	text, _ := name.(types.String)
	if f := r.recordType.find(string(text)); f != nil {
		return f.get(r.source)
	}
	return types.NewErr("no such field: %v", name)
}

// IsSet answers has(), which is false for an empty or zero value.
func (r *record[T]) IsSet(name ref.Val) ref.Val {
	value := r.Get(name)
	if types.IsError(value) {
		return value
	}
	zeroer, ok := value.(traits.Zeroer)
	return types.Bool(!ok || !zeroer.IsZeroValue())
}

func (r *record[T]) Equal(other ref.Val) ref.Val {
	same, ok := other.(*record[T])
	if !ok || same.recordType != r.recordType {
		return types.False
	}
	for _, f := range r.recordType.fields {
		if equal := types.Equal(f.get(r.source), f.get(same.source)); equal != types.True {
			return equal
		}
	}
	return types.True
}

func (r *record[T]) ConvertToType(to ref.Type) ref.Val {
	if to == types.TypeType {
		return r.recordType.Type
	}
	return types.NewErr("a %s cannot become a %s", r.recordType.TypeName(), to.TypeName())
}

func (r *record[T]) ConvertToNative(to reflect.Type) (any, error) {
	return nil, fmt.Errorf("a %s cannot become a %s", r.recordType.TypeName(), to)
}

func (r *record[T]) Type() ref.Type { return r.recordType.Type }
func (r *record[T]) Value() any     { return r }

// provider tells the type checker about the record types.
type provider struct {
	*types.Registry
	records map[string]map[string]*types.Type
}

func (p *provider) FindStructType(name string) (*types.Type, bool) {
	if p.records[name] == nil {
		return p.Registry.FindStructType(name)
	}
	return types.NewTypeTypeWithParam(types.NewObjectType(name)), true
}

func (p *provider) FindStructFieldType(name, fieldName string) (*types.FieldType, bool) {
	if t := p.records[name][fieldName]; t != nil {
		return &types.FieldType{Type: t}, true
	}
	return p.Registry.FindStructFieldType(name, fieldName)
}
