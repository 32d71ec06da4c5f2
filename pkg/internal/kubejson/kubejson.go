// Package kubejson decodes JSON as Kubernetes does: names are case-sensitive, and a repeated name is decoded over the
// earlier one.
package kubejson

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

var (
	exactCase = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsonv1.MergeWithLegacySemantics(true))
	anyCase   = json.JoinOptions(exactCase, json.MatchCaseInsensitiveNames(true), jsonv1.MatchCaseSensitiveDelimiter(true))
)

// Unmarshal decodes data into the value that into points to.
func Unmarshal(data []byte, into any) error { return json.Unmarshal(data, into, exactCase) }

// UnmarshalAnyCase ignores the letter case of names, as encoding/json does.
func UnmarshalAnyCase(data []byte, into any) error { return json.Unmarshal(data, into, anyCase) }
