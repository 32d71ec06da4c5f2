package admission

import (
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

// setRawSpecs lets own rules read the whole spec of both versions. The body is decoded again only if one does.
func setRawSpecs[T any](req *request[T], obj, old object.Object) {
	specs := sync.OnceValues(func() ([2]object.RawSpec, error) {
		raw, err := decodeReview(req.body, req.Kind.Kind, jsontext.Value(nil))
		if err != nil {
			return [2]object.RawSpec{}, err
		}
		return [2]object.RawSpec{object.RawSpecOf(raw.Object), object.RawSpecOf(raw.OldObject)}, nil
	})
	for i, version := range [2]object.Object{obj, old} {
		if version != nil {
			version.Metadata().RawSpec = func() (map[string]any, error) {
				both, err := specs()
				if err != nil {
					return nil, err
				}
				return both[i]()
			}
		}
	}
}
