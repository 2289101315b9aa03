package policy

import (
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/policy/reading"
)

// sameForEveryCall are the variables that a misled agent need not change to do harm.
var sameForEveryCall = []string{"agent", "acting_for", "groups", "server", "tool", "run", "time", "roots", "intent"}

// bounds reports whether a rule's condition says anything about the call itself, as despite needs.
func (e *expression) bounds() bool { return e != nil && e.compile() == nil && e.bounded }

// dependsOnCall is false for a condition that names nothing of the call, or that holds with no variable at all.
func dependsOnCall(tree *ast.AST, program cel.Program) bool {
	named := false
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		name := e.AsIdent()
		named = named || slices.Contains(ruleVariables, name) && !slices.Contains(sameForEveryCall, name)
	}))
	if !named {
		return false
	}
	value, _, _ := program.Eval(cel.NoVars())
	return value != types.True
}

// checkRiskKinds refuses a misspelt kind of risk, which would never match.
func checkRiskKinds(tree *ast.AST) (err error) {
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		in := e.AsCall()
		if in.FunctionName() != operators.In || in.Args()[1].AsIdent() != "risks" {
			return
		}
		kind, written := in.Args()[0].AsLiteral().(types.String)
		if written && !slices.Contains(reading.Kinds, reading.Kind(kind)) {
			kinds := texts(reading.Kinds)
			hint := config.DidYouMean(string(kind), kinds, "the kinds are "+strings.Join(kinds, ", "))
			err = fmt.Errorf("there is no risk %q (%s)", kind, hint)
		}
	}))
	return err
}
