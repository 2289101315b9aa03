package policy

import (
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
)

// A server may read arguments that miss its schema otherwise than a rule does: "12" as a number, or a text as the
// list that it spells. So only a call whose verdict owes nothing to its arguments may go without that check.

// A sight is how much of a call's arguments an expression sees.
type sight int

const (
	seesNothing sight = iota
	seesReading       // what writehold makes of the files, addresses and commands among them
	seesAll
)

var (
	blindVariables   = slices.Concat(sameForEveryCall, []string{"labels", "confined", "launch"})
	readingVariables = []string{"class", "effects", "risks", "paths", "urls", "shell", "sql"}
)

// sightOf takes a variable that it does not know to see everything.
func sightOf(tree *ast.AST, in use) (s sight) {
	ast.PostOrderVisit(tree.Expr(), ast.NewExprVisitor(func(e ast.Expr) {
		switch name := e.AsIdent(); {
		case !slices.Contains(variablesOf[in], name), slices.Contains(blindVariables, name):
		case slices.Contains(readingVariables, name):
			s = max(s, seesReading)
		default:
			s = seesAll
		}
	}))
	return s
}

func (e *expression) sees() sight {
	switch {
	case e == nil:
		return seesNothing
	case e.compile() != nil:
		return seesAll
	}
	return e.sight
}

// judges returns the expressions of the tool's rules and limits, and of its baseline's. Any may be nil.
func (t *Tool) judges() (all []*expression) {
	for _, r := range t.rules {
		all = append(all, r.when)
	}
	for _, l := range t.limits {
		for _, e := range l.placed {
			all = append(all, e.expression)
		}
	}
	if t.fleet != nil {
		all = append(all, t.fleet.judges()...)
	}
	return all
}

// sees returns the most that any of those does.
func (t *Tool) sees() (s sight) {
	for _, e := range t.judges() {
		s = max(s, e.sees())
	}
	return s
}

// LooksAt reports whether the policy goes by an argument of that name, at any depth.
// It would not see a default that the server puts in its place.
func (t *Tool) LooksAt(name string) bool {
	names := func(e *expression) bool {
		quoted := e != nil && (strings.Contains(e.text, `"`+name+`"`) || strings.Contains(e.text, "'"+name+"'"))
		selects := func(f field) bool { return f[0] == "args" && slices.Contains(f[1:], name) }
		return quoted || slices.ContainsFunc(e.reads(), selects)
	}
	lists := func(file string) bool { return slices.Contains(shownField(file)[1:], name) }
	alone := map[string]any{name: nil}
	return slices.ContainsFunc(t.judges(), names) ||
		slices.ContainsFunc(t.placed, func(p placed) bool { return names(p.expression) }) ||
		slices.ContainsFunc(t.Files, lists) ||
		t.sees() >= seesReading && mayNameFile(alone) ||
		t.baseline != nil && t.mayHoldText(alone)
}

// LooksInto reports whether what becomes of c may depend on its arguments. It always may, unless c is a plain read.
func (t *Tool) LooksInto(c *call.Call, args map[string]any) bool {
	classes := []*expression{t.readWhen, t.externalWhen, t.shell, t.sql}
	switch {
	case c.Governed(), t.Checked(c), t.IsOfSite(), t.Disputed, t.oncePer != nil:
		return true
	case slices.ContainsFunc(classes, func(e *expression) bool { return e != nil }):
		return true
	case t.baseline != nil && t.mayHoldText(args):
		return true
	}
	s := t.sees()
	return s == seesAll || s == seesReading && (t.Files != nil || t.patch != nil || t.workdir != nil || mayNameFile(args))
}

var fileWords = slices.Concat(pathWords, urlWords, patternWords)

// mayNameFile reports whether a lenient server could find a path or an address in a value.
func mayNameFile(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			folded := strings.TrimRight(wire.Fold(name), "_-. ")
			endsIn := func(word string) bool { return strings.HasSuffix(folded, word) }
			if slices.ContainsFunc(fileWords, endsIn) || hasWord(phrase.Words(name), patternWords) || mayNameFile(member) {
				return true
			}
		}
	case []any:
		return slices.ContainsFunc(value, mayNameFile)
	case string: // some servers parse a text that stands where an object belongs
		return strings.HasPrefix(strings.TrimLeft(value, "[ \t\r\n"), "{")
	}
	return false
}

// mayHoldText reports whether a baseline might read one of the arguments as a command or as SQL.
func (t *Tool) mayHoldText(args map[string]any) bool {
	searches := hasWord(phrase.Words(t.name), searchWords)
	for name := range args {
		same := func(other string) bool { return wire.Fold(other) == wire.Fold(name) }
		if slices.ContainsFunc(shellArguments, same) || !searches && slices.ContainsFunc(sqlArguments, same) {
			return true
		}
	}
	return false
}
