package custom

import (
	"slices"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
)

// EvalInNamespace evaluates an expression that reads only the tenant and the namespace's labels. For any other, ok is false.
func (e *Expression[T]) EvalInNamespace(tenant string, labels map[string]string) (result T, ok bool) {
	if slices.ContainsFunc(e.variables, func(name string) bool { return name != varTenant && name != varLabels }) {
		return result, false
	}
	result, err := e.eval(map[string]any{varTenant: tenant, varLabels: stringMap(labels)})
	return result, err == nil
}

// EvalForTenant evaluates an expression that reads only the tenant, once for each. For any other, ok is false.
func (e *Expression[T]) EvalForTenant(tenant string) (result T, ok bool) {
	if slices.ContainsFunc(e.variables, func(name string) bool { return name != varTenant }) {
		return result, false
	}
	if known, found := e.results.Load(tenant); found {
		return known.(T), true
	}
	if result, ok = e.EvalInNamespace(tenant, nil); ok {
		e.results.Store(tenant, result)
	}
	return result, ok
}

// Text is the source of an expression, and the string literals in it.
type Text struct {
	Source   string
	Literals []string
}

// ForTenant returns the expression with the tenant filled in and what follows from that worked out. Of a table by
// tenant, only this tenant's entry remains. What cannot be worked out stays as it was written.
func (e *Expression[T]) ForTenant(tenant string) Text {
	if e == nil {
		return Text{}
	}
	readsTenant := slices.Contains(e.variables, varTenant)
	if !readsTenant {
		tenant = ""
	}
	if known, ok := e.byTenant.Load(tenant); ok {
		return known.(Text)
	}
	text := Text{e.source, literals(e.checked)}
	if readsTenant {
		if folded, err := e.fold(tenant); err == nil {
			text = folded
		}
	}
	e.byTenant.Store(tenant, text)
	return text
}

func (e *Expression[T]) fold(tenant string) (Text, error) {
	known, err := cel.NewActivation(map[string]any{varTenant: tenant})
	if err != nil {
		return Text{}, err
	}
	folder, err := cel.NewConstantFoldingOptimizer(cel.FoldKnownValues(known))
	if err != nil {
		return Text{}, err
	}
	optimizer, err := cel.NewStaticOptimizer(folder)
	if err != nil {
		return Text{}, err
	}
	folded, issues := optimizer.Optimize(e.env, e.checked)
	if issues.Err() != nil {
		return Text{}, issues.Err()
	}
	source, err := cel.AstToString(folded)
	if err != nil {
		return Text{}, err
	}
	// The literals are taken from the very text that will be shown.
	again, issues := e.env.Compile(source)
	if issues.Err() != nil {
		return Text{}, issues.Err()
	}
	return Text{source, literals(again)}, nil
}

func literals(checked *cel.Ast) (texts []string) {
	for _, literal := range ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), ast.KindMatcher(ast.LiteralKind)) {
		if text, ok := literal.AsLiteral().(types.String); ok {
			texts = append(texts, string(text))
		}
	}
	return texts
}
