package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	_ "time/tzdata" // rules name time zones, and Windows and small images have none

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/parser"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/policy/shell"
)

// maxCost bounds one evaluation, in CEL's units of about one simple step each.
const maxCost = 1_000_000

// A use is where an expression is written, which says what it may see and give.
type use int

const (
	ruleCondition use = iota
	readCondition
	callText // that a tool runs, or the folder in which it does
	previewArgument
	pickCondition
	missingCondition
	takenPart
	diffSide
	callValue // a limit's amount or key
	keyPart   // of once_per, or a counterparty
	probeArgument
	probeCondition
	undoArgument
	undoCondition
	undoCheck
	fleetCondition // ruleCondition in a baseline
	fleetValue     // callValue there
)

func (u use) isCondition() bool {
	return slices.Contains([]use{
		ruleCondition, readCondition, pickCondition, missingCondition, probeCondition, undoCondition, undoCheck,
		fleetCondition,
	}, u)
}

var ruleVariables = []string{
	"args", "preview", "preview_missing", "roots", "agent", "acting_for", "server", "tool",
	"class", "effects", "groups", "run", "time", "counterparty_seen", "labels", "confined", "intent",
	"summary", "risks", "paths", "urls", "shell", "sql", "undoable",
}

// fleetVariables leave out what only the laptop's own policy gives.
var fleetVariables = []string{
	"args", "roots", "agent", "acting_for", "server", "tool", "launch.package", "launch.host", "class", "effects",
	"run", "time", "labels", "confined", "intent", "summary", "risks", "paths", "urls", "shell", "sql",
}

// variablesOf names what each use sees.
var variablesOf = map[use][]string{
	ruleCondition:    ruleVariables,
	callValue:        ruleVariables,
	fleetCondition:   fleetVariables,
	fleetValue:       fleetVariables,
	keyPart:          {"args", "preview"},
	readCondition:    {"args"},
	callText:         {"args"},
	previewArgument:  {"args"},
	pickCondition:    {"args", "item"},
	missingCondition: {"args", "result", "error"},
	takenPart:        {"args", "result"},
	diffSide:         {"args", "preview"},
	probeArgument:    {"args", "call_id"},
	probeCondition:   {"args", "call_id", "result", "error"},
	undoArgument:     {"args", "preview", "preview_missing", "result"},
	undoCondition:    {"args", "preview", "preview_missing"},
	undoCheck:        {"args", "preview", "preview_missing", "result", "left"},
}

// variableTypes has the type of each variable that is not a string.
var variableTypes = map[string]*cel.Type{
	"args": cel.MapType(cel.StringType, cel.DynType), "time": cel.TimestampType,
	"preview": cel.DynType, "item": cel.DynType, "result": cel.DynType, "left": cel.DynType, "undoable": cel.BoolType,
	"preview_missing": cel.BoolType, "counterparty_seen": cel.BoolType, "confined": cel.BoolType, "intent": cel.BoolType,
	"effects": textList, "groups": textList, "roots": textList, "labels": textList,
	"risks": textList, "paths": textList, "urls": textList, "shell": partsType, "sql": partsType,
}

var (
	textList  = cel.ListType(cel.StringType)
	partsType = cel.MapType(cel.StringType, cel.ListType(cel.MapType(cel.StringType, cel.DynType)))
)

var baseEnv = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(append(append(exactOperators(), addressHelpers()...),
		ext.Strings(),
		cel.CustomTypeAdapter(adapter{}),
		cel.EnableErrorOnBadPresenceTest(true),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
	)...)
})

// envOf makes each use's environment when it is first needed.
var envOf = func() map[use]func() (*cel.Env, error) {
	envs := map[use]func() (*cel.Env, error){}
	for use := range variablesOf {
		envs[use] = sync.OnceValues(use.newEnv)
	}
	return envs
}()

// Prepare does now, whatever the policy, what would otherwise delay the first call that a process judges.
func Prepare() {
	(&expression{expressionKey: expressionKey{"true", ruleCondition}}).compile()
	shell.Prepare()
}

func (u use) newEnv() (*cel.Env, error) {
	env, err := baseEnv()
	if err != nil {
		return nil, err
	}
	var options []cel.EnvOption
	if u == ruleCondition || u == fleetCondition {
		options = insideHelper()
	}
	if u == takenPart {
		options = append(options, pageHelper())
	}
	for _, name := range variablesOf[u] {
		options = append(options, cel.Variable(name, cmp.Or(variableTypes[name], cel.StringType)))
	}
	return env.Extend(options...)
}

// variables gives CEL the facts of a call without copying them.
type variables struct {
	facts Facts
	tool  *Tool
}

func (v *variables) Parent() cel.Activation { return nil }

func (v *variables) ResolveName(name string) (any, bool) {
	switch name {
	case "args":
		if v.facts.reversed != nil {
			return v.facts.reversed, true
		}
		return v.facts.Args, true
	case "preview":
		return v.facts.Preview, v.facts.Preview != nil && !v.facts.PreviewFailed
	case "preview_missing":
		return v.facts.PreviewMissing, (v.tool.Preview != nil || v.tool.HasBuiltinPreviews()) && !v.facts.PreviewFailed
	case "item", "result":
		return v.facts.answer, v.facts.errorText == ""
	case "left":
		return v.facts.left, true
	case "undoable":
		return v.facts.Undoable, true
	case "error":
		return v.facts.errorText, true
	case "call_id":
		return v.facts.callID, true
	case "roots":
		if v.facts.Roots != nil {
			return v.facts.Roots()
		}
	case diskVariable:
		return disk{inside: v.facts.Inside}, v.facts.Inside != nil
	case "agent":
		return v.facts.Requester.Agent, true
	case "acting_for":
		return v.facts.Requester.For, true
	case "launch.package", "launch.host":
		if v.facts.Launch != nil {
			launch, known := v.facts.Launch()
			return map[string]string{"launch.package": launch.Package, "launch.host": launch.Host}[name], known
		}
	case "server":
		return v.tool.server, true
	case "tool":
		return v.tool.name, true
	case "class":
		class, _ := v.tool.ClassOf(v.facts)
		return string(cmp.Or(class, call.Act)), true
	case "effects":
		_, effects := v.tool.ClassOf(v.facts)
		return texts(effects), true
	case "groups":
		return v.tool.groupsOf(v.facts.Requester.For, v.facts.Groups), true
	case "labels":
		labels, known := v.facts.labels()
		return texts(labels), known
	case "confined":
		return v.facts.Confined, true
	case "intent":
		return v.facts.Intent, true
	case "run":
		return v.facts.Run, true
	case "time":
		return v.facts.Now, !v.facts.Now.IsZero()
	case "counterparty_seen":
		return v.seen()
	}
	return v.resolveReading(name)
}

func texts[T ~string](words []T) []string {
	names := make([]string, len(words))
	for i, word := range words {
		names[i] = string(word)
	}
	return names
}

type expressionKey struct {
	text string
	use  use
}

// An expression is CEL that is compiled when it is first needed.
type expression struct {
	expressionKey

	once    sync.Once
	program cel.Program
	fields  []field   // those that it reads
	start   *equality // that it begins with, if any
	sight   sight
	bounded bool // it is a condition that depends on the call
	err     error
}

// holds evaluates a condition. Anything but a boolean is a failure.
func (e *expression) holds(vars *variables) (holds, failed bool) {
	result, ok := e.evaluate(vars).(types.Bool)
	return bool(result), !ok
}

// evaluate returns nil on failure, and no error: CEL's may quote an argument.
func (e *expression) evaluate(vars *variables) ref.Val {
	if e == nil || e.compile() != nil {
		return nil
	}
	value, _, err := e.program.Eval(vars)
	if err != nil {
		return nil
	}
	return value
}

// reads returns the fields that e reads: none if it is nil or does not compile.
func (e *expression) reads() []field {
	if e == nil || e.compile() != nil {
		return nil
	}
	return e.fields
}

func (e *expression) compile() error {
	e.once.Do(func() { e.err = e.build() })
	return e.err
}

func (e *expression) build() error {
	env, err := envOf[e.use]()
	if err != nil {
		return err
	}
	parsed, err := parseExpression(env, e.text)
	if err != nil {
		return err
	}
	if err := checkLiterals(parsed.NativeRep(), []rune(e.text)); err != nil {
		return err
	}
	if err := checkHelpers(parsed.NativeRep()); err != nil {
		return err
	}
	e.fields, e.start = fieldsOf(parsed.NativeRep(), e.use), leadingEquality(parsed.NativeRep().Expr())
	e.sight = sightOf(parsed.NativeRep(), e.use)
	if err := checkRiskKinds(parsed.NativeRep()); err != nil {
		return err
	}
	useExactOperators(parsed.NativeRep())
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return firstIssue(issues)
	}
	if result := checked.OutputType(); e.use.isCondition() && result.Kind() != types.BoolKind && result.Kind() != types.DynKind {
		return fmt.Errorf("it gives %s, not true or false", result)
	}
	e.program, err = env.Program(checked, cel.CostLimit(maxCost), cel.CostTracking(operatorCosts{}), cel.EvalOptions(cel.OptOptimize))
	if err == nil && e.use == ruleCondition {
		e.bounded = dependsOnCall(checked.NativeRep(), e.program)
	}
	return err
}

// parseExpression is env.Parse with CEL's hand-written parser. The generated one takes milliseconds to set up,
// which the hook would pay before every tool use.
func parseExpression(env *cel.Env, text string) (*cel.Ast, error) {
	p, err := parser.NewParser(parser.Macros(env.Macros()...), parser.EnablePrattParser(true))
	if err != nil {
		return nil, err
	}
	source := common.NewTextSource(text)
	tree, problems := p.Parse(source)
	if issues := cel.NewIssues(problems); issues.Err() != nil {
		if parsed, others := env.Parse(text); others.Err() == nil { // it takes [,], and a signed policy may have that
			return parsed, nil
		}
		return nil, firstIssue(issues)
	}
	parsed := cel.ParsedExprToAstWithSource(nil, source) // an empty one, since none can be made from a tree
	*parsed.NativeRep() = *tree
	return parsed, nil
}

func firstIssue(issues *cel.Issues) error {
	message, _, _ := strings.Cut(issues.Errors()[0].Message, " (in container")
	message, _, _ = strings.Cut(message, " (did you mean")
	message, _, _ = strings.Cut(message, " expecting {")
	return errors.New(message)
}

var decimalLiteral = lazyregexp.Compile(`\d*\.?\d+([eE][+-]?\d+)?`)

// checkLiterals refuses a number that CEL's parser has rounded.
func checkLiterals(tree *ast.AST, source []rune) (err error) {
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		parsed, ok := e.AsLiteral().(types.Double)
		if !ok {
			return
		}
		where, _ := tree.SourceInfo().GetOffsetRange(e.ID())
		written := decimalLiteral().FindString(string(source[where.Start:]))
		if exact := parseNumber(written); !isNumber(exact) || compareNumbers(exact, max(parsed, -parsed)) != 0 {
			err = fmt.Errorf("%s has more digits than a literal keeps (write double(%q) to keep them)", written, written)
		}
	}))
	return err
}
