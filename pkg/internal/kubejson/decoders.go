package kubejson

import (
	"encoding"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
)

// A decoder reads one value of its type, or returns false to give up.
type decoder func(*scanner, reflect.Value) bool

var decoders sync.Map

// decoderOf takes the types that t is nested in, so that one that contains itself ends the descent.
func decoderOf(t reflect.Type, outer ...reflect.Type) decoder {
	if known, ok := decoders.Load(t); ok {
		return known.(decoder)
	}
	if slices.Contains(outer, t) {
		return giveUp
	}
	built := newDecoder(t, func(inner reflect.Type) decoder { return decoderOf(inner, append(outer, t)...) })
	decoders.Store(t, built)
	return built
}

func giveUp(*scanner, reflect.Value) bool { return false }

func newDecoder(t reflect.Type, of func(reflect.Type) decoder) decoder {
	switch pointer := reflect.PointerTo(t); {
	case pointer.Implements(reflect.TypeFor[json.UnmarshalerFrom]()), pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return giveUp
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()):
		return decodeItself
	}
	switch t.Kind() {
	case reflect.String:
		return orNull(decodeString)
	case reflect.Bool:
		return orNull(decodeBool)
	case reflect.Int64:
		return orNull(decodeInt)
	case reflect.Pointer:
		return orNull(pointerDecoder(t, of(t.Elem())))
	case reflect.Slice:
		return orNull(sliceDecoder(t, of(t.Elem())))
	case reflect.Map:
		return orNull(mapDecoder(t, of(t.Elem())))
	case reflect.Struct:
		return orNull(structDecoder(t, of))
	default:
		return giveUp
	}
}

// orNull leaves a value zero for a null. Like the decoders of pointers, lists and maps, it gives up
// on a value that is already set: merging a repeated name has many rules.
func orNull(decode decoder) decoder {
	return func(s *scanner, v reflect.Value) bool {
		if s.peek() == 'n' {
			return v.IsZero() && s.literal("null")
		}
		return decode(s, v)
	}
}

func decodeItself(s *scanner, v reflect.Value) bool {
	s.peek()
	start := s.at
	return s.skip() && v.Addr().Interface().(json.Unmarshaler).UnmarshalJSON(s.data[start:s.at]) == nil
}

func decodeString(s *scanner, v reflect.Value) bool {
	text, ok := s.text()
	v.SetString(text)
	return ok
}

func decodeBool(s *scanner, v reflect.Value) bool {
	v.SetBool(s.literal("true"))
	return v.Bool() || s.literal("false")
}

func decodeInt(s *scanner, v reflect.Value) bool {
	n, ok := s.integer()
	v.SetInt(n)
	return ok
}

func pointerDecoder(t reflect.Type, element decoder) decoder {
	return func(s *scanner, v reflect.Value) bool {
		if !v.IsNil() {
			return false
		}
		v.Set(reflect.New(t.Elem()))
		return element(s, v.Elem())
	}
}

func sliceDecoder(t reflect.Type, element decoder) decoder {
	// Most lists are short. Room for a few spares the smaller ones from being copied as they grow.
	room := int(min(max(512/max(t.Elem().Size(), 1), 2), 4))
	return func(s *scanner, v reflect.Value) bool {
		if !v.IsNil() {
			return false
		}
		v.Grow(room)
		return s.sequence('[', ']', func() bool {
			n := v.Len()
			v.Grow(1)
			v.SetLen(n + 1)
			return element(s, v.Index(n))
		})
	}
}

// decodeStringMap spares labels and annotations the reflection.
func decodeStringMap(s *scanner, v reflect.Value) bool {
	if !v.IsNil() {
		return false
	}
	members := map[string]string{}
	v.Set(reflect.ValueOf(members))
	return s.sequence('{', '}', func() bool {
		key, ok := s.text()
		if ok = ok && s.take(':'); ok && s.literal("null") {
			members[key] = ""
		} else if ok {
			members[key], ok = s.text()
		}
		return ok
	})
}

func mapDecoder(t reflect.Type, element decoder) decoder {
	if t == reflect.TypeFor[map[string]string]() {
		return decodeStringMap
	}
	if t.Key() != reflect.TypeFor[string]() {
		return giveUp
	}
	return func(s *scanner, v reflect.Value) bool {
		if !v.IsNil() {
			return false
		}
		v.Set(reflect.MakeMap(t))
		key, value := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		return s.sequence('{', '}', func() bool {
			value.SetZero()
			if !decodeString(s, key) || !s.take(':') || !element(s, value) {
				return false
			}
			v.SetMapIndex(key, value)
			return true
		})
	}
}

type field struct {
	name   string
	index  []int
	decode decoder
}

func structDecoder(t reflect.Type, of func(reflect.Type) decoder) decoder {
	fields, ok := appendFields(nil, t, nil, of)
	if !ok {
		return giveUp
	}
	return func(s *scanner, v reflect.Value) bool {
		return s.sequence('{', '}', func() bool {
			name, ok := s.name()
			if !ok {
				return false
			}
			for i := range fields {
				// A name in another letter case means one thing to Unmarshal and another to UnmarshalAnyCase.
				if f := &fields[i]; len(f.name) == len(name) && (f.name == string(name) || strings.EqualFold(f.name, string(name))) {
					return f.name == string(name) && f.decode(s, v.FieldByIndex(f.index))
				}
			}
			return s.skip()
		})
	}
}

// appendFields accepts fields with a distinct name in their tag, and embedded structs without one.
func appendFields(fields []field, t reflect.Type, parent []int, of func(reflect.Type) decoder) (_ []field, ok bool) {
	for f := range t.Fields() {
		name, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		index := slices.Concat(parent, f.Index)
		switch {
		case !f.IsExported() || name == "-" || options != "" && options != "omitempty" && options != "omitzero":
			return nil, false
		case name == "" && f.Anonymous && f.Type.Kind() == reflect.Struct:
			if fields, ok = appendFields(fields, f.Type, index, of); !ok {
				return nil, false
			}
		case name == "" || slices.ContainsFunc(fields, func(other field) bool { return strings.EqualFold(other.name, name) }):
			return nil, false
		default:
			fields = append(fields, field{name, index, of(f.Type)})
		}
	}
	return fields, true
}
