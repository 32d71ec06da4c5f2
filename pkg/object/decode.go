package object

import (
	"errors"
	"reflect"

	"github.com/go-json-experiment/json"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/kubejson"
)

// FieldError is a value of the wrong type in well-formed JSON.
type FieldError struct {
	Field   string
	Problem string
}

func (e *FieldError) Error() string { return e.Field + ": " + e.Problem }

// Unmarshal decodes JSON as Kubernetes does, into any value. It is for a type that wraps this package's, such as an
// AdmissionReview.
func Unmarshal(data []byte, into any) error { return kubejson.Unmarshal(data, into) }

// Decode reads an object of this type from JSON. With an error it still returns the fields up to the fault,
// and the metadata unless the fault is there.
func (t Type) Decode(data []byte) (Object, error) {
	decoded := t.New()
	if err := kubejson.Unmarshal(data, decoded); err != nil {
		var identity Namespace
		if kubejson.Unmarshal(data, &identity) == nil {
			*decoded.Metadata() = identity.Meta
		}
		return decoded, describe(err)
	}
	return decoded, nil
}

func describe(err error) error {
	var mismatch *json.SemanticError
	if !errors.As(err, &mismatch) || mismatch.GoType == nil {
		return err
	}
	wanted := kubejson.Wanted(mismatch.GoType)
	if mismatch.GoType == reflect.TypeFor[Quantity]() {
		wanted = "a quantity such as 2 or 4Gi"
	}
	return &FieldError{Field: kubejson.Path("", mismatch.JSONPointer), Problem: "must be " + wanted}
}
