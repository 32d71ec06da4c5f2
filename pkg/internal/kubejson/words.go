package kubejson

import (
	"reflect"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Path extends a field path, written as Kubernetes writes them, by a JSON pointer.
func Path(path string, pointer jsontext.Pointer) string {
	for token := range pointer.Tokens() {
		switch _, notIndex := strconv.Atoi(token); {
		case notIndex == nil || strings.ContainsAny(token, "./"):
			path += "[" + token + "]"
		case path == "":
			path = token
		default:
			path += "." + token
		}
	}
	return path
}

// Wanted names a Go type for someone who wrote YAML.
func Wanted(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string (quote it)"
	case reflect.Bool:
		return "true or false"
	case reflect.Int64:
		return "a whole number"
	case reflect.Float64:
		return "a number"
	case reflect.Slice:
		return "a list"
	default:
		return "an object"
	}
}
