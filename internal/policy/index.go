package policy

import (
	"cmp"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
)

// minIndexed is how many of a tool's rules must start with an equality on one
// field before they are looked up by its value. Fewer are all evaluated, and
// all on the record.
const minIndexed = 32

// An equality is the start of a condition such as args.payee == "Acme" && ….
// Where the field holds any other text, the condition is false.
type equality struct {
	field field
	text  string
}

// leadingEquality returns nil if a condition does not start with one.
func leadingEquality(e ast.Expr) *equality {
	for e.AsCall().FunctionName() == operators.LogicalAnd {
		e = e.AsCall().Args()[0]
	}
	if e.AsCall().FunctionName() != operators.Equals {
		return nil
	}
	sides := e.AsCall().Args()
	text, ok := sides[1].AsLiteral().(types.String)
	var path field
	for e = sides[0]; e.Kind() == ast.SelectKind && !e.AsSelect().IsTestOnly(); e = e.AsSelect().Operand() {
		path = slices.Insert(path, 0, e.AsSelect().FieldName())
	}
	if !ok || e.Kind() != ast.IdentKind {
		return nil
	}
	return &equality{slices.Insert(path, 0, e.AsIdent()), string(text)}
}

// An index sorts a tool's rules by the text that they want in one field.
type index struct {
	field  field
	byText map[string][]toolRule
	others []toolRule
}

// newIndex indexes the field that most rules start with. It is nil if too few do.
func newIndex(rules []toolRule) *index {
	start := func(r toolRule) *equality {
		if r.when == nil || r.when.compile() != nil {
			return nil
		}
		return r.when.start
	}
	x, counts := &index{byText: map[string][]toolRule{}}, map[string]int{}
	for _, r := range rules {
		if s := start(r); s != nil {
			counts[s.field.String()]++
			if counts[s.field.String()] > counts[x.field.String()] {
				x.field = s.field
			}
		}
	}
	if counts[x.field.String()] < minIndexed {
		return nil
	}
	for _, r := range rules {
		if s := start(r); s != nil && slices.Equal(s.field, x.field) {
			x.byText[s.text] = append(x.byText[s.text], r)
		} else {
			x.others = append(x.others, r)
		}
	}
	return x
}

// candidates returns the tool's rules by name, less any that the index shows cannot match.
func (t *Tool) candidates(facts Facts) []toolRule {
	if len(t.rules) < minIndexed || facts.PutsBack || t.index() == nil {
		return t.rules
	}
	x := t.index()
	value, found := (&variables{facts, t}).ResolveName(x.field[0])
	text, isText := wire.At(value, x.field[1:]...).(string)
	if !found || !isText || len(text) > maxKeyPart {
		return t.rules // the equality may be an error, which counts
	}
	rules := slices.Concat(x.others, x.byText[text])
	slices.SortFunc(rules, func(a, b toolRule) int { return cmp.Compare(a.Name, b.Name) })
	return rules
}

// targets find the rules that may name a tool, so that listing many tools does
// not try each of many rules on each of them.
//
// Wherever a target is split, what follows its last dot is the end of the tool
// part. Unless that is a glob, a name must end in the same way to match.
type targets struct {
	byEnding map[string][]int // places in the policy's rules
	globs    []int
}

func ending(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

func indexTargets(rules []rule) targets {
	t := targets{byEnding: map[string][]int{}}
	for i, r := range rules {
		for _, target := range r.Tools {
			if end := ending(target); config.IsGlob(end) {
				t.globs = append(t.globs, i)
			} else {
				t.byEnding[end] = append(t.byEnding[end], i)
			}
		}
	}
	return t
}

// candidates returns each place once, in order.
func (t targets) candidates(name string) []int {
	places := slices.Concat(t.globs, t.byEnding[ending(name)])
	slices.Sort(places)
	return slices.Compact(places)
}
