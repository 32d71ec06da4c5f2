package config

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/kubejson"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/spelling"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/rules"
)

// decodeStrictly words the decoder's errors for someone who wrote YAML.
func decodeStrictly(path string, data []byte, into any) error {
	err := json.Unmarshal(data, into, json.RejectUnknownMembers(true))
	var mismatch *json.SemanticError
	if !errors.As(err, &mismatch) || mismatch.GoType == nil {
		return err
	}
	pointer := mismatch.JSONPointer
	if errors.Is(err, json.ErrUnknownName) {
		pointer = pointer.Parent()
	}
	path = cmp.Or(kubejson.Path(path, pointer), "the configuration")
	if errors.Is(err, json.ErrUnknownName) {
		return spelling.Unknown(path, "key", mismatch.JSONPointer.LastToken(), keysOfType(mismatch.GoType))
	}
	return fmt.Errorf("%s: must be %s", path, wanted(mismatch.GoType))
}

func wanted(t reflect.Type) string {
	switch t {
	case reflect.TypeFor[time.Time]():
		return "a time such as 2027-01-31T00:00:00Z"
	case reflect.TypeFor[rules.Mode]():
		return "deny, warn, audit or disabled"
	case reflect.TypeFor[object.Quantity]():
		return "a quantity such as 2 or 256Mi"
	}
	return kubejson.Wanted(t)
}

// prefixed starts each line of an error with a path.
func prefixed(path string, err error) error {
	if err == nil {
		return nil
	}
	return errors.New(path + strings.ReplaceAll(err.Error(), "\n", "\n"+path))
}

func keysOf(settings rules.Settings) []string { return keysOfType(reflect.TypeOf(settings).Elem()) }

func keysOfType(t reflect.Type) []string {
	var keys []string
	for _, field := range reflect.VisibleFields(t) {
		if field.IsExported() && !field.Anonymous {
			keys = append(keys, keyOf(field))
		}
	}
	return keys
}

func keyOf(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return key
}
