package policy

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	celast "github.com/google/cel-go/common/ast"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	plugincel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/validating"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	"k8s.io/apiserver/pkg/cel/environment"
)

var baseEnvironment = sync.OnceValue(func() *environment.EnvSet {
	return environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion())
})

// program is a compiled policy.
type program struct {
	validator      validating.Validator
	readsNamespace bool
}

// compile assembles the API server's validator, whose own constructor is not exported.
// Like the API server when a policy is created, it refuses any expression that does not compile.
func compile(policy *admissionv1.ValidatingAdmissionPolicy, env *environment.EnvSet, mode environment.Type) (*program, error) {
	compiler, err := plugincel.NewCompositedCompiler(env)
	if err != nil {
		return nil, err
	}
	spec := policy.Spec
	full := plugincel.OptionalVariableDeclarations{HasParams: spec.ParamKind != nil, HasAuthorizer: true}
	noAuthorizer := plugincel.OptionalVariableDeclarations{HasParams: spec.ParamKind != nil}
	compiled := &program{}
	var problems []error

	for _, variable := range spec.Variables {
		result := compiler.CompileAndStoreVariable(&validating.Variable{Name: variable.Name, Expression: variable.Expression}, full, mode)
		if result.Error != nil {
			problems = append(problems, fmt.Errorf("variable %s: %w", variable.Name, result.Error))
		}
		compiled.readsNamespace = compiled.readsNamespace || mentions(variable.Expression, plugincel.NamespaceVarName)
	}
	group := func(field string, expressions []plugincel.ExpressionAccessor, declared plugincel.OptionalVariableDeclarations) plugincel.ConditionEvaluator {
		for _, expression := range expressions {
			if expression != nil && mentions(expression.GetExpression(), plugincel.NamespaceVarName) {
				compiled.readsNamespace = true
			}
		}
		evaluator := compiler.CompileCondition(expressions, declared, mode)
		for _, err := range evaluator.CompilationErrors() {
			problems = append(problems, fmt.Errorf("%s: %w", field, err))
		}
		return evaluator
	}

	var conditions, validations, annotations []plugincel.ExpressionAccessor
	messages := make([]plugincel.ExpressionAccessor, len(spec.Validations))
	for _, condition := range spec.MatchConditions {
		conditions = append(conditions, (*matchconditions.MatchCondition)(&condition))
	}
	for i, v := range spec.Validations {
		validations = append(validations, &validating.ValidationCondition{Expression: v.Expression, Message: v.Message, Reason: v.Reason})
		if v.MessageExpression != "" {
			messages[i] = &validating.MessageExpressionCondition{MessageExpression: v.MessageExpression}
		}
	}
	for _, a := range spec.AuditAnnotations {
		annotations = append(annotations, &validating.AuditAnnotationCondition{Key: a.Key, ValueExpression: a.ValueExpression})
	}
	var matcher matchconditions.Matcher
	if len(conditions) > 0 {
		matcher = matchconditions.NewMatcher(group("matchConditions", conditions, full), spec.FailurePolicy, "policy", "validate", policy.Name)
	}
	compiled.validator = validating.NewValidator(group("validations", validations, full), matcher,
		group("auditAnnotations", annotations, full), group("messageExpression", messages, noAuthorizer), spec.FailurePolicy, nil)
	if len(problems) > 0 {
		return nil, fmt.Errorf("policy %q does not compile: %w", policy.Name, errors.Join(problems...))
	}
	return compiled, nil
}

// mentions reports whether an expression uses an identifier, as opposed to quoting it.
func mentions(expression, identifier string) bool {
	if !strings.Contains(expression, identifier) {
		return false
	}
	parsed, issues := baseEnvironment().StoredExpressionsEnv().Parse(expression)
	if issues.Err() != nil {
		return false
	}
	return len(celast.MatchDescendants(celast.NavigateAST(parsed.NativeRep()), func(e celast.NavigableExpr) bool {
		return e.Kind() == celast.IdentKind && e.AsIdent() == identifier
	})) > 0
}
