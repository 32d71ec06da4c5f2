package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"
)

func TestWhichAPIChangesBreak(t *testing.T) {
	path := "p"
	parse := func(source string) map[string]*types.Package {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "p.go", "package p; "+source, 0)
		if err != nil {
			t.Fatal(err)
		}
		checked, err := new(types.Config).Check(path, files, []*ast.File{file}, nil)
		if err != nil {
			t.Fatal(err)
		}
		return map[string]*types.Package{"p": checked}
	}
	before := parse("type T struct{ F []struct{ A *struct{ B int } } }")
	for source, want := range map[string]string{
		"type T struct{ F []struct{ A *struct{ B int } }; G int }; func New() {}": "",
		"type T struct{ F []struct{ A *struct{ B, C int }; D int } }":             "",
		"type T struct{ F []N }; type N struct{ A *struct{ B int } }":             "",
		"type T struct{ F []struct{ A *struct{ C int } } }":                       "p.T.F: changed",
		"type T struct{ F []struct{ A *struct{ B string } } }":                    "p.T.F: changed",
		"type T struct{ F []struct{ A struct{ B int } } }":                        "p.T.F: changed",
		"type T struct{ F []int }":                                                "p.T.F: changed",
		"type T struct{}":                                                         "p.T.F: removed",
		"type U struct{}":                                                         "p.T: removed",
	} {
		if got := strings.Join(apiBreaks(before, parse(source)), "\n"); !strings.HasPrefix(got, want) || want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", source, got, want)
		}
	}
	for name, want := range map[string]int{"m/pkg/object": 0, "m/pkg/rules": 1} {
		path = name
		if got := apiBreaks(parse("type T struct{ A int }"), parse("type T struct{ A int; B []int }")); len(got) != want {
			t.Errorf("%s gains a list: got %q", name, got)
		}
	}
	if got := apiBreaks(before, nil); !slices.Equal(got, []string{"p: removed"}) {
		t.Errorf("without the package: got %q", got)
	}
}
