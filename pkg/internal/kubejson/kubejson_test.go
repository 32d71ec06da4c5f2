package kubejson

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	kubernetesjson "sigs.k8s.io/json"
)

type Inner struct {
	N int64 `json:"n"`
	B *bool `json:"b"`
}

// sample has every shape that the objects use, under short names that a fuzzer finds.
type sample struct {
	Inner
	S string            `json:"s"`
	K bool              `json:"k"`
	P *Inner            `json:"p"`
	V Inner             `json:"v"`
	L []Inner           `json:"l"`
	M map[string]string `json:"m"`
	R json.RawMessage   `json:"r"`
	C *sample           `json:"c"`
}

var (
	ordinary = []string{
		`{}`, `null`, ` { "n" : -12 , "b" : false , "k":true, "l": [ ], "m": {} } `,
		`{"s":"a\"\u00e9\n\\ü","p":{"n":0},"v":{"b":null},"l":[{"n":1},null,{},{},{"n":5}],"m":{"é":"1","x":null},"r":[1,{"a":null}]}`,
		`{"unknown":{"f:{\"a\":1}":[true,false,null,"\/",-0,[[]]]},"s":"a","s":"b","v":{"n":1},"v":{"b":true}}`,
	}
	odd = []string{
		``, `{`, `{}x`, "{}\x00", `{"s":1}`, `{"c":{"n":1}}`, `{"S":"a"}`, `{"K":true}`, `{"\u0073":"a"}`, `{"s":"\ud800"}`, "{\"s\":\"\xff\"}", "{\"x\":\"\n\"}",
		`{"x":"\q"}`, `{"x":"\u12g4"}`, `{"n":1.0}`, `{"n":01}`, `{"n":- 1}`, `{"n":9223372036854775808}`, `{"x":1e3}`, `{"x":tru}`, `{"l":[{},]}`, `{"n":1,}`,
		`{"l":[{"n":1}],"l":[{}]}`, `{"m":{"a":"1"},"m":{"b":"2"}}`, `{"p":{},"p":null}`, `{"s":"a","s":null}`,
		`{"x":` + strings.Repeat("[", 200) + strings.Repeat("]", 200) + `}`,
	}
)

func FuzzAgreesWithTheOriginals(f *testing.F) {
	for _, input := range append(ordinary, odd...) {
		f.Add([]byte(input))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, pair := range []struct{ ours, original func([]byte, any) error }{
			{Unmarshal, kubernetesjson.UnmarshalCaseSensitivePreserveInts},
			{UnmarshalAnyCase, json.Unmarshal},
		} {
			var got, want sample
			err, wantErr := pair.ours(data, &got), pair.original(data, &want)
			if (err == nil) != (wantErr == nil) {
				t.Fatalf("error = %v, want %v", err, wantErr)
			}
			if err == nil && !reflect.DeepEqual(want, got) {
				t.Fatal(cmp.Diff(want, got))
			}
		}
	})
}
