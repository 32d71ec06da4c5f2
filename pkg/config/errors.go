package config

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"github.com/go-json-experiment/json"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/kubejson"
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
		return unknown(path, "key", mismatch.JSONPointer.LastToken(), keysOfType(mismatch.GoType))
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

func unknown(path, what, written string, known []string) error {
	const longest = 100
	written = written[:min(len(written), longest)]
	distance := func(to string) int { return levenshtein.ComputeDistance(strings.ToLower(written), strings.ToLower(to)) }
	nearest := slices.MinFunc(known, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
	hint := fmt.Sprintf("did you mean %q?", nearest)
	if distance(nearest) > len(nearest)/2 {
		hint = fmt.Sprintf("the nearest is %q, of: %s", nearest, strings.Join(known, ", "))
	}
	return fmt.Errorf("%s: unknown %s %q; %s", path, what, written, hint)
}

func keysOf(settings rules.Settings) []string { return keysOfType(reflect.TypeOf(settings).Elem()) }

func keysOfType(t reflect.Type) []string {
	var keys []string
	for field := range t.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		keys = append(keys, key)
	}
	return keys
}
