package object

import (
	"sync"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// RawSpec returns all of an object's spec, as Kubernetes decodes JSON of unknown shape. Do not modify the result.
type RawSpec func() (map[string]any, error)

// RawSpecOf reads the spec from an object's JSON when it is first asked for. The data must not change until then.
func RawSpecOf(data []byte) RawSpec {
	return sync.OnceValues(func() (map[string]any, error) {
		var whole struct {
			Spec map[string]any `json:"spec"`
		}
		err := utiljson.Unmarshal(data, &whole)
		return whole.Spec, err
	})
}
