package manifest

import (
	"cmp"
	"errors"
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Explain turns an error from decoding d.JSON into a problem at the offending field, in the words of a manifest's
// author and not those of Go's types.
func (d *Document) Explain(err error) Problem {
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return d.Problem("", "%v", err)
	}
	path := fieldPath(semantic.JSONPointer)
	// The value is not quoted, since it may be a secret.
	got := map[jsontext.Kind]string{'{': "a mapping", '[': "a sequence", '"': "a string", 't': "a boolean", 'f': "a boolean", '0': "a number"}[semantic.JSONKind]
	if semantic.Err != nil || got == "" || semantic.GoType == nil {
		return d.Problem(path, "%s: %v", path, cmp.Or(semantic.Err, err))
	}
	want := describeType(semantic.GoType)
	if want == "a string" && semantic.JSONKind != '{' && semantic.JSONKind != '[' {
		got += "; put the value in quotes"
	}
	return d.Problem(path, "%s: expected %s, found %s", path, want, got)
}

func describeType(t reflect.Type) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return cmp.Or(map[reflect.Kind]string{
		reflect.String: "a string", reflect.Bool: "true or false", reflect.Struct: "a mapping", reflect.Map: "a mapping", reflect.Slice: "a sequence",
	}[t.Kind()], "a number")
}

func fieldPath(pointer jsontext.Pointer) string {
	var path string
	for token := range pointer.Tokens() {
		if _, notIndex := strconv.Atoi(token); notIndex == nil || strings.ContainsAny(token, "./") {
			path += "[" + token + "]"
		} else {
			path += "." + token
		}
	}
	return strings.TrimPrefix(path, ".")
}
