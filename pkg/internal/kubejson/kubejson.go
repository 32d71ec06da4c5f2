// Package kubejson decodes JSON as Kubernetes does, only faster: names are
// case-sensitive, a repeated name is decoded over the earlier one, and unknown
// names are skipped without being built.
package kubejson

import (
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
)

// Options are the library's settings that make it agree with Kubernetes.
var Options = json.JoinOptions(
	jsontext.AllowDuplicateNames(true),
	jsontext.AllowInvalidUTF8(true),
	jsonv1.MergeWithLegacySemantics(true),
)

var anyCase = json.JoinOptions(Options, json.MatchCaseInsensitiveNames(true), jsonv1.MatchCaseSensitiveDelimiter(true))

// Unmarshal decodes data into the value that into points to.
func Unmarshal(data []byte, into any) error { return unmarshal(&scanner{data: data}, into, Options) }

// UnmarshalTransient is for a value that is soon dropped. Its strings are allocated together,
// so keeping one keeps up to 2 KiB of others.
func UnmarshalTransient(data []byte, into any) error {
	return unmarshal(&scanner{data: data, pack: true}, into, Options)
}

// UnmarshalAnyCase ignores the letter case of names, as encoding/json does.
func UnmarshalAnyCase(data []byte, into any) error {
	return unmarshal(&scanner{data: data}, into, anyCase)
}

// Decoding is most of a request's cost, so ordinary JSON, such as an API server writes,
// takes a shortcut. Whatever is odd or wrong is left to the library, from the start.
func unmarshal(s *scanner, into any, options json.Options) error {
	if target := reflect.ValueOf(into).Elem(); target.IsZero() {
		if decoderOf(target.Type())(s, target) && s.atEnd() {
			return nil
		}
		target.SetZero()
	}
	return json.Unmarshal(s.data, into, options)
}
