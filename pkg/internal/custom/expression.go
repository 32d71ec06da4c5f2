// Package custom compiles and evaluates the CEL expressions of administrators' own rules.
package custom

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/checker"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"
	"github.com/google/cel-go/interpreter"

	"github.com/harvester-guardrails/harvester-guardrails/pkg/internal/spelling"
	"github.com/harvester-guardrails/harvester-guardrails/pkg/object"
)

const (
	// MaxLength bounds the text of an expression, in bytes.
	MaxLength = 4096
	// MaxCost bounds one evaluation, in CEL's units. It is a tenth of what Kubernetes allows an admission policy.
	MaxCost = 100_000
	// ordinarySize is a number of disks or labels at which no expression may pass MaxCost.
	ordinarySize = 10
)

var records = func() *provider {
	p := &provider{records: map[string]map[string]*types.Type{}}
	for _, t := range []*recordType[*Input]{vmType, imageType, objectType, metadataType} {
		t.declare(p)
	}
	diskType.declare(p)
	return p
}()

// The environments are made on first use, since most installations have no own rule.
var environments = map[string]func() (*cel.Env, error){
	VM:    sync.OnceValues(func() (*cel.Env, error) { return newEnv(VM, vmType.Type) }),
	Image: sync.OnceValues(func() (*cel.Env, error) { return newEnv(Image, imageType.Type) }),
}

// newEnv pins each library's version, so that an upgrade of CEL changes no stored rule.
func newEnv(subject string, subjectType *types.Type) (*cel.Env, error) {
	registry, err := types.NewRegistry()
	if err != nil {
		return nil, err
	}
	options := []cel.EnvOption{
		cel.CustomTypeAdapter(registry), cel.CustomTypeProvider(&provider{registry, records.records}),
		cel.OptionalTypes(cel.OptionalTypesVersion(2)), ext.Strings(ext.StringsVersion(5)), ext.Sets(ext.SetsVersion(0)),
		cel.CrossTypeNumericComparisons(true), cel.ASTValidators(cel.ValidateRegexLiterals()), cel.EnableMacroCallTracking(),
		cel.Variable(subject, subjectType), cel.Variable(varObject, objectType.Type),
		cel.Variable(varTenant, cel.StringType), cel.Variable(varLabels, stringMapType),
		cel.Function("quantity",
			cel.Overload("quantity_string", []*cel.Type{cel.StringType}, cel.IntType,
				cel.UnaryBinding(func(text ref.Val) ref.Val { return amount(object.Quantity(text.(types.String))) })),
			cel.Overload("quantity_int", []*cel.Type{cel.IntType}, cel.IntType, cel.UnaryBinding(func(n ref.Val) ref.Val { return n }))),
	}
	for i, unit := range []string{"Ki", "Mi", "Gi", "Ti"} {
		options = append(options, cel.Constant(unit, cel.IntType, types.Int(1)<<(10*(i+1))))
	}
	return cel.NewEnv(options...)
}

// Result is what an expression can yield.
type Result interface{ bool | int64 | string }

// An Expression is a checked CEL expression that yields a T. It is safe for concurrent use.
type Expression[T Result] struct {
	source  string
	env     *cel.Env
	checked *cel.Ast
	program cel.Program
	// variables are those that it reads.
	variables []string
	// byTenant remembers what ForTenant returned, and results what EvalForTenant did.
	byTenant, results sync.Map
}

// Compile checks an expression about a subject, which is VM or Image. An empty source gives a nil Expression.
func Compile[T Result](subject, source string) (*Expression[T], error) {
	if source = strings.TrimSpace(source); source == "" {
		return nil, nil
	} else if len(source) > MaxLength {
		return nil, fmt.Errorf("has %d bytes; the limit is %d", len(source), MaxLength)
	}
	env, err := environments[subject]()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(source)
	if issues.Err() != nil {
		return nil, explain(subject, issues.Errors()[0])
	}
	if got, want := checked.OutputType(), typeOf[T](); !got.IsExactType(want) && !got.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("must yield %s, not %s", want, got)
	}
	cost, err := env.EstimateCost(checked, sizes{})
	ordinary, ordinaryErr := env.EstimateCost(checked, sizes{&checker.SizeEstimate{Max: ordinarySize}})
	if err = errors.Join(err, ordinaryErr); err != nil {
		return nil, err
	} else if ordinary.Max > MaxCost {
		return nil, fmt.Errorf("can cost %d with only %d items in each list; the limit is %d, so use fewer nested loops", ordinary.Max, ordinarySize, MaxCost)
	}
	options := []cel.ProgramOption{cel.EvalOptions(cel.OptOptimize)}
	// Counting makes an evaluation several times slower, so it is left out where no input can reach the limit.
	if cost.Max > MaxCost {
		options = append(options, cel.CostLimit(MaxCost))
	}
	program, err := env.Program(checked, options...)
	if err != nil {
		return nil, err
	}
	e := &Expression[T]{source: source, env: env, checked: checked, program: program}
	for _, reference := range checked.NativeRep().ReferenceMap() {
		if slices.Contains([]string{subject, varObject, varTenant, varLabels}, reference.Name) {
			e.variables = append(e.variables, reference.Name)
		}
	}
	return e, nil
}

func typeOf[T Result]() *cel.Type {
	return types.DefaultTypeAdapter.NativeToValue(*new(T)).Type().(*types.Type)
}

// sizes gives the estimate a size for every text, list or map that is not a literal. Without one, it assumes any.
type sizes struct{ each *checker.SizeEstimate }

func (s sizes) EstimateSize(checker.AstNode) *checker.SizeEstimate { return s.each }
func (sizes) EstimateCallCost(string, string, *checker.AstNode, []checker.AstNode) *checker.CallEstimate {
	return nil
}

var undeclared = regexp.MustCompile(`^(undefined field|undeclared reference to) '(\w+)'`)

// explain puts the checker's first complaint on one line, with the nearest spelling of an unknown name.
func explain(subject string, issue *cel.Error) error {
	message := strings.Join(strings.Fields(issue.Message), " ")
	if match := undeclared.FindStringSubmatch(message); match != nil {
		known := []string{subject, varObject, varTenant, varLabels, "quantity", "Ki", "Mi", "Gi", "Ti"}
		if match[1] == "undefined field" {
			known = fieldNames(subject)
		}
		message = match[0]
		// The name may be right for another type.
		if known = slices.DeleteFunc(known, func(name string) bool { return name == match[2] }); len(known) > 0 {
			message += "; " + spelling.Hint(match[2], known)
		}
	}
	return fmt.Errorf("line %d, column %d: %s", issue.Location.Line(), issue.Location.Column()+1, message)
}

func fieldNames(subject string) (names []string) {
	for _, record := range map[string][]string{VM: {"VM", "Disk", "Object"}, Image: {"Image", "Object"}}[subject] {
		names = append(names, slices.Sorted(maps.Keys(records.records[record]))...)
	}
	return names
}

// Eval returns an UnknownError or a MissingError if the result depends on state that the view lacks.
func (e *Expression[T]) Eval(in *Input) (T, error) { return e.eval(in) }

func (e *Expression[T]) eval(variables any) (result T, err error) {
	value, _, err := e.program.Eval(variables)
	if _, cancelled := errors.AsType[interpreter.EvalCancelledError](err); cancelled {
		return result, fmt.Errorf("it passed the cost limit of %d", MaxCost)
	} else if err != nil {
		return result, err
	}
	result, ok := value.Value().(T)
	if !ok {
		return result, fmt.Errorf("it yields %s, not %s", value.Type().TypeName(), typeOf[T]())
	}
	return result, nil
}

// FirstField returns the first field of vm or image that the expression reads, or "".
func (e *Expression[T]) FirstField() string {
	for _, selected := range ast.MatchDescendants(ast.NavigateAST(e.checked.NativeRep()), ast.KindMatcher(ast.SelectKind)) {
		if name := selected.AsSelect().Operand().AsIdent(); name == VM || name == Image {
			return selected.AsSelect().FieldName()
		}
	}
	return ""
}
