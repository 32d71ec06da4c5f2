// Command apibreaks prints how the exported Go API of one checkout breaks that of another, by apidiff and the policy
// in docs/compatibility.md. It is a module of its own, which keeps the Go tools out of the product's go.mod.
package main

import (
	"fmt"
	"go/types"
	"log"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: apibreaks OLD-CHECKOUT NEW-CHECKOUT")
	}
	for _, change := range apiBreaks(exportedAPI(os.Args[1]), exportedAPI(os.Args[2])) {
		fmt.Println(change)
	}
}

// exportedAPI returns the packages that another module can import, by path.
func exportedAPI(root string) map[string]*types.Package {
	config := &packages.Config{Dir: root, Mode: packages.NeedName | packages.NeedTypes}
	loaded, err := packages.Load(config, "./pkg/...", "./webhook", "./chart", "./policies")
	if err != nil || packages.PrintErrors(loaded) > 0 {
		log.Fatalf("cannot load the packages of %s: %v", root, err)
	}
	api := map[string]*types.Package{}
	for _, p := range loaded {
		if !strings.Contains(p.PkgPath, "/internal/") {
			api[p.PkgPath] = p.Types
		}
	}
	return api
}

func apiBreaks(before, after map[string]*types.Package) (breaks []string) {
	for path, old := range before {
		if after[path] == nil {
			breaks = append(breaks, old.Name()+": removed")
			continue
		}
		for _, change := range apidiff.Changes(old, after[path]).Changes {
			if !change.Compatible && !onlyGainsFields(change.Message, old, after[path]) {
				breaks = append(breaks, old.Name()+"."+change.Message)
			}
		}
	}
	slices.Sort(breaks)
	return breaks
}

var changedField = regexp.MustCompile(`^(\w+)\.(\w+): changed from `)

// onlyGainsFields recognizes the changes that apidiff refuses and the policy allows: a struct of pkg/object gains a
// field that == cannot compare, or a field's unnamed struct type gains fields or a name.
func onlyGainsFields(message string, before, after *types.Package) bool {
	if strings.HasSuffix(message, ": old is comparable, new is not") {
		return strings.HasSuffix(before.Path(), "/pkg/object")
	}
	names := changedField.FindStringSubmatch(message)
	if names == nil {
		return false
	}
	old, current := fieldType(before.Scope().Lookup(names[1]).Type(), names[2]), fieldType(after.Scope().Lookup(names[1]).Type(), names[2])
	return old != nil && readsAlike(old, current)
}

func fieldType(of types.Type, name string) types.Type {
	found, _, _ := types.LookupFieldOrMethod(of, true, nil, name)
	if field, ok := found.(*types.Var); ok {
		return field.Type()
	}
	return nil
}

// readsAlike reports whether every selector that worked on a value of the old type gives the same type now.
func readsAlike(old, current types.Type) bool {
	switch old := old.(type) {
	case *types.Pointer:
		pointer, ok := current.(*types.Pointer)
		return ok && readsAlike(old.Elem(), pointer.Elem())
	case *types.Slice:
		slice, ok := current.(*types.Slice)
		return ok && readsAlike(old.Elem(), slice.Elem())
	case *types.Struct:
		if _, ok := current.Underlying().(*types.Struct); !ok {
			return false
		}
		for field := range old.Fields() {
			if kept := fieldType(current, field.Name()); kept == nil || !readsAlike(field.Type(), kept) {
				return false
			}
		}
		return true
	}
	return old.String() == current.String()
}
