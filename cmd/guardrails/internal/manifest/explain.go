package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json"
)

// Explain turns an error from decoding d.JSON into a problem at the offending field, in the words of a manifest's
// author and not those of Go's types.
func (d *Document) Explain(err error) Problem {
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return d.Problem("", "%v", err)
	}
	path, at := "", d
	for token := range semantic.JSONPointer.Tokens() {
		if at != nil && at.JSON[0] == '[' || strings.ContainsAny(token, "./") {
			path += "[" + token + "]"
		} else {
			path += "." + token
		}
		at = at.child(token)
	}
	path = strings.TrimPrefix(path, ".")
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return d.Problem(path, "%s: unknown key", path)
	case semantic.Err != nil || at == nil || semantic.GoType == nil:
		return d.Problem(path, "%s: %v", path, cmp.Or(semantic.Err, err))
	}
	want, got := describeType(semantic.GoType), describeValue(at.JSON)
	message := fmt.Sprintf("%s: expected %s, found %s", path, want, got)
	if want == "a string" && !bytes.ContainsAny(at.JSON[:1], "{[") {
		message += "; put the value in quotes"
	}
	return d.Problem(path, "%s", message)
}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Pointer:
		return describeType(t.Elem())
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Struct, reflect.Map:
		return "a mapping"
	case reflect.Slice, reflect.Array:
		return "a sequence"
	default:
		return "a number"
	}
}

// describeValue does not quote the value, which may be a secret.
func describeValue(value []byte) string {
	switch value[0] {
	case '{':
		return "a mapping"
	case '[':
		return "a sequence"
	case '"':
		return "a string"
	case 't', 'f':
		return "a boolean"
	default:
		return "a number"
	}
}
