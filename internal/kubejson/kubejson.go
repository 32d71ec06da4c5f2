// Package kubejson decodes JSON as Kubernetes does, only faster: names are
// case-sensitive, a repeated name is decoded over the earlier one, and unknown
// names are skipped without being built.
package kubejson

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// Options are the decoder settings that make it agree with Kubernetes.
var Options = json.JoinOptions(
	jsontext.AllowDuplicateNames(true),
	jsontext.AllowInvalidUTF8(true),
	jsonv1.MergeWithLegacySemantics(true),
)

// Unmarshal decodes data into the value that into points to.
func Unmarshal(data []byte, into any) error { return json.Unmarshal(data, into, Options) }
