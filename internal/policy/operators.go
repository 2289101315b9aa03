package policy

import (
	"math/big"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/overloads"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// CEL's own operators can give a wrong answer on JSON without an error: they
// round to doubles, divide 1050 by 100 to get 10, and find that "1500" != 1500.
// So every expression has them replaced by these. No rule can spell the prefix.
const exactPrefix = "exact:"

var comparisons = map[string]func(a, b ref.Val) ref.Val{
	operators.Equals:        equal,
	operators.NotEquals:     notEqual,
	operators.In:            contained,
	operators.Less:          ordered(func(order int) bool { return order < 0 }),
	operators.LessEquals:    ordered(func(order int) bool { return order <= 0 }),
	operators.Greater:       ordered(func(order int) bool { return order > 0 }),
	operators.GreaterEquals: ordered(func(order int) bool { return order >= 0 }),
}

var arithmetic = map[string]func(a, b ref.Val) ref.Val{
	operators.Add:      add,
	operators.Subtract: subtract,
	operators.Multiply: multiply,
	operators.Divide:   divide,
	operators.Modulo:   remainder,
}

var unary = map[string]func(ref.Val) ref.Val{
	operators.Negate:            func(v ref.Val) ref.Val { return multiply(types.IntNegOne, v) },
	overloads.TypeConvertDouble: toNumber,
}

func exactOperators() (options []cel.EnvOption) {
	two := []*cel.Type{cel.DynType, cel.DynType}
	for name, operator := range comparisons {
		options = append(options, function(exactPrefix+name, cel.BoolType, cel.BinaryBinding(operator), two...))
	}
	for name, operator := range arithmetic {
		options = append(options, function(exactPrefix+name, cel.DynType, cel.BinaryBinding(operator), two...))
	}
	for name, operator := range unary {
		options = append(options, function(exactPrefix+name, cel.DynType, cel.UnaryBinding(operator), cel.DynType))
	}
	return options
}

func useExactOperators(tree *ast.AST) {
	factory := ast.NewExprFactory()
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		if e.Kind() != ast.CallKind || e.AsCall().IsMemberFunction() {
			return
		}
		if name := e.AsCall().FunctionName(); comparisons[name] != nil || arithmetic[name] != nil || unary[name] != nil {
			e.SetKindCase(factory.NewCall(e.ID(), exactPrefix+name, e.AsCall().Args()...))
		}
	}))
}

func mismatch() ref.Val { return types.NewErr("the operands' types do not go together") }

// equal compares like with like, and anything with null. All else is an error:
// a server may well read "1500" as 1500, or "true" as true.
func equal(a, b ref.Val) ref.Val {
	switch {
	case isNumber(a) && isNumber(b):
		return types.Bool(compareNumbers(a, b) == 0)
	case a.Type() == types.NullType || b.Type() == types.NullType:
		return types.Bool(a.Type() == b.Type())
	case a.Type().TypeName() != b.Type().TypeName():
		return mismatch()
	}
	switch a := a.(type) {
	case traits.Lister:
		b := b.(traits.Lister)
		if a.Size() != b.Size() {
			return types.False
		}
		others := b.Iterator()
		return search(a, types.False, func(element ref.Val) ref.Val { return equal(element, others.Next()) })
	case traits.Mapper:
		b := b.(traits.Mapper)
		if a.Size() != b.Size() {
			return types.False
		}
		return search(a, types.False, func(key ref.Val) ref.Val {
			if other, ok := b.Find(key); ok {
				return equal(a.Get(key), other)
			}
			return types.False
		})
	}
	return a.Equal(b)
}

// search returns wanted if test gives it for some element; else an error if it
// gave one; else the opposite of wanted. So order does not matter.
func search(elements traits.Iterable, wanted types.Bool, test func(ref.Val) ref.Val) ref.Val {
	var result ref.Val = !wanted
	for it := elements.Iterator(); it.HasNext() == types.True; {
		answer := test(it.Next())
		if answer == wanted {
			return wanted
		}
		if types.IsError(answer) {
			result = answer
		}
	}
	return result
}

func notEqual(a, b ref.Val) ref.Val {
	result := equal(a, b)
	if same, ok := result.(types.Bool); ok {
		return !same
	}
	return result
}

func contained(value, in ref.Val) ref.Val {
	if object, ok := in.(traits.Mapper); ok && value.Type() == types.StringType {
		if _, fromJSON := object.Value().(map[string]any); fromJSON {
			return object.Contains(value)
		}
	}
	if elements, ok := in.(traits.Iterable); ok {
		return search(elements, types.True, func(element ref.Val) ref.Val { return equal(value, element) })
	}
	return mismatch()
}

func ordered(holds func(order int) bool) func(a, b ref.Val) ref.Val {
	return func(a, b ref.Val) ref.Val {
		if isNumber(a) && isNumber(b) {
			return types.Bool(holds(compareNumbers(a, b)))
		}
		if comparer, ok := a.(traits.Comparer); ok && a.Type() == b.Type() {
			if order, ok := comparer.Compare(b).(types.Int); ok {
				return types.Bool(holds(int(order)))
			}
		}
		return mismatch()
	}
}

func calculate(a, b ref.Val, operation func(result, x, y *big.Rat) *big.Rat) ref.Val {
	if !isNumber(a) || !isNumber(b) {
		return mismatch()
	}
	return computed(operation(new(big.Rat), exact(a), exact(b)))
}

// small returns two whole numbers whose sum, difference and product all fit.
func small(a, b ref.Val) (x, y types.Int, ok bool) {
	x, wholeX := a.(types.Int)
	y, wholeY := b.(types.Int)
	return x, y, wholeX && wholeY && x == types.Int(int32(x)) && y == types.Int(int32(y))
}

func add(a, b ref.Val) ref.Val {
	if x, y, ok := small(a, b); ok {
		return x + y
	}
	if adder, ok := a.(traits.Adder); ok && !isNumber(a) {
		return adder.Add(b) // strings, lists and times
	}
	return calculate(a, b, (*big.Rat).Add)
}

func subtract(a, b ref.Val) ref.Val {
	if x, y, ok := small(a, b); ok {
		return x - y
	}
	if subtractor, ok := a.(traits.Subtractor); ok && !isNumber(a) {
		return subtractor.Subtract(b) // times
	}
	return calculate(a, b, (*big.Rat).Sub)
}

func multiply(a, b ref.Val) ref.Val {
	if x, y, ok := small(a, b); ok {
		return x * y
	}
	return calculate(a, b, (*big.Rat).Mul)
}

func divide(a, b ref.Val) ref.Val {
	if isNumber(b) && exact(b).Sign() == 0 {
		return types.NewErr("division by zero")
	}
	return calculate(a, b, (*big.Rat).Quo)
}

func remainder(a, b ref.Val) ref.Val {
	if !isNumber(a) || !isNumber(b) || !exact(a).IsInt() || !exact(b).IsInt() || exact(b).Sign() == 0 {
		return types.NewErr("%% takes whole numbers, the second not zero")
	}
	return computed(new(big.Rat).SetInt(new(big.Int).Rem(exact(a).Num(), exact(b).Num())))
}

func toNumber(v ref.Val) ref.Val {
	if text, ok := v.(types.String); ok {
		return parseNumber(string(text))
	}
	if isNumber(v) {
		return v
	}
	return mismatch()
}

// operatorCosts charges for work that CEL would count as one step.
type operatorCosts struct{}

func (operatorCosts) CallCost(function, _ string, operands []ref.Val, _ ref.Val) *uint64 {
	name, replaced := strings.CutPrefix(function, exactPrefix)
	if !replaced && name != overloads.Size {
		return helperCost(function, operands)
	}
	var cost uint64
	for _, operand := range operands {
		_, isMap := operand.(traits.Mapper)
		walked := name == operators.Equals || name == operators.NotEquals ||
			name == operators.In && !(isMap && operands[0].Type() == types.StringType)
		cost += weight(operand, walked)
	}
	return &cost
}

func weight(v ref.Val, deep bool) uint64 {
	const bytesPerStep, exactNumberSteps = 64, 8
	total := uint64(1)
	switch v := v.(type) {
	case types.String:
		total += uint64(len(v)) / bytesPerStep
	case decimal:
		if v.computed == nil && !strings.ContainsAny(v.text, "eE") {
			return exactNumberSteps + uint64(len(v.text))
		}
		r := exact(v)
		return exactNumberSteps + uint64(r.Num().BitLen()+r.Denom().BitLen())/3
	case traits.Iterable:
		if !deep {
			break
		}
		object, isMap := v.(traits.Mapper)
		for it := v.Iterator(); total <= maxCost && it.HasNext() == types.True; {
			element := it.Next()
			if isMap {
				element = object.Get(element)
			}
			total += weight(element, true)
		}
	}
	return total
}
