package policy

import (
	"fmt"
	"regexp"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// addressHelpers are the functions over URLs and mail addresses. Text that
// programs could read in two ways is an error, which is strict in every rule.
func addressHelpers() []cel.EnvOption {
	one := func(read nameReader) cel.OverloadOpt {
		return cel.UnaryBinding(func(text ref.Val) ref.Val {
			if names, ok := namesIn(text, read); ok && len(names) == 1 {
				return types.String(names[0])
			}
			return unclear()
		})
	}
	return []cel.EnvOption{
		function("host", cel.StringType, one(hostsOf), cel.StringType),
		function("mailDomain", cel.StringType, one(mailDomainsOf), cel.StringType),
		function("mailDomains", textList, cel.UnaryBinding(func(addresses ref.Val) ref.Val {
			if domains, ok := namesIn(addresses, mailDomainsOf); ok {
				return types.NewStringList(adapter{}, domains)
			}
			return unclear()
		}), cel.DynType),
		function("hostIn", cel.BoolType, cel.BinaryBinding(allIn(hostsOf)), cel.DynType, cel.DynType),
		function("mailIn", cel.BoolType, cel.BinaryBinding(allIn(mailDomainsOf)), cel.DynType, cel.DynType),
	}
}

func function(name string, result *cel.Type, binding cel.OverloadOpt, operands ...*cel.Type) cel.EnvOption {
	return cel.Function(name, cel.Overload(name, operands, result, binding))
}

func unclear() ref.Val { return types.NewErr("not text, or not text that can be read in only one way") }

// textsOf takes one text for a list of one.
func textsOf(value ref.Val) (texts []string, ok bool) {
	list, isList := value.(traits.Lister)
	if !isList {
		text, ok := value.(types.String)
		return []string{string(text)}, ok
	}
	for i := range list.Size().(types.Int) {
		text, ok := list.Get(i).(types.String)
		if !ok {
			return nil, false
		}
		texts = append(texts, string(text))
	}
	return texts, true
}

// A nameReader finds the domain names in a text.
type nameReader func(text string) (names []string, ok bool)

func namesIn(value ref.Val, read nameReader) (all []string, ok bool) {
	texts, ok := textsOf(value)
	for i := 0; ok && i < len(texts); i++ {
		var names []string
		names, ok = read(texts[i])
		all = append(all, names...)
	}
	return all, ok
}

func allIn(read nameReader) func(value, allowed ref.Val) ref.Val {
	return func(value, allowed ref.Val) ref.Val {
		names, clear := namesIn(value, read)
		patterns, valid := namesIn(allowed, patternsOf)
		if !clear || !valid {
			return unclear()
		}
		return types.Bool(!slices.ContainsFunc(names, func(name string) bool { return !matchesAny(patterns, name) }))
	}
}

// CEL's functions see only their operands, so a macro gives inside one more: a
// variable that no rule can spell, which carries Facts.Inside.
const diskVariable = "@disk"

type disk struct {
	types.Null
	inside func(path, folder string) bool
}

func insideHelper() []cel.EnvOption {
	return []cel.EnvOption{
		cel.Variable(diskVariable, cel.DynType),
		cel.Macros(cel.GlobalMacro("inside", 2, func(f cel.MacroExprFactory, _ ast.Expr, operands []ast.Expr) (ast.Expr, *cel.Error) {
			return f.NewCall("inside", operands[0], operands[1], f.NewIdent(diskVariable)), nil
		})),
		function("inside", cel.BoolType, cel.FunctionBinding(inside), cel.StringType, cel.DynType, cel.DynType),
	}
}

func inside(operands ...ref.Val) ref.Val {
	path, isText := operands[0].(types.String)
	folders, areTexts := textsOf(operands[1])
	d, isDisk := operands[2].(disk)
	if !isText || !areTexts || !isDisk {
		return unclear()
	}
	holds := func(folder string) bool { return d.inside(string(path), folder) }
	if slices.ContainsFunc(folders, holds) {
		return types.True
	}
	// A path that cannot be followed is not even inside itself. It may still lead
	// into the folder, so false would let it past a deny.
	if !holds(string(path)) {
		return unclear()
	}
	return types.False
}

// lookCost is what one look at the disk counts towards maxCost.
const lookCost = 100

// helperCost returns nil for a function that is not a helper.
func helperCost(function string, operands []ref.Val) *uint64 {
	switch function {
	case "inside":
		folders, _ := textsOf(operands[1])
		return new(lookCost * uint64(len(folders)+1))
	case "host", "hostIn", "mailDomain", "mailDomains", "mailIn":
		return new(weight(operands[0], true) * 8)
	}
	return nil
}

// checkHelpers refuses a written folder or pattern that could never match.
func checkHelpers(tree *ast.AST) (err error) {
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		function, operands := e.AsCall().FunctionName(), e.AsCall().Args()
		if len(operands) < 2 {
			return
		}
		for _, operand := range append([]ast.Expr{operands[1]}, operands[1].AsList().Elements()...) {
			text, ok := operand.AsLiteral().(types.String)
			switch {
			case !ok:
			case function == "inside" && !absolute.MatchString(string(text)):
				err = fmt.Errorf("the folder %q is not an absolute path", text)
			case function == "hostIn" || function == "mailIn":
				if _, ok := patternsOf(string(text)); !ok {
					err = fmt.Errorf("%q is not a name like example.com or *.example.com", text)
				}
			}
		}
	}))
	return err
}

// absolute goes by any OS's rules, since one policy may be checked on several.
var absolute = regexp.MustCompile(`^(/|[A-Za-z]:[/\\])`)
