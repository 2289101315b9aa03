package policy

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
)

// previewExpressions are those of a preview's keys. Any may be nil.
type previewExpressions struct {
	creates, where, missing, before, after, edits *expression
}

func (p *Policy) previewExpressions(preview *config.Preview) previewExpressions {
	return previewExpressions{
		creates: p.expression(preview.Creates, readCondition),
		where:   p.expression(preview.Pick.Where, pickCondition),
		missing: p.expression(preview.Missing, missingCondition),
		before:  p.expression(preview.Before, diffSide),
		after:   p.expression(preview.After, diffSide),
		edits:   p.expression(preview.Edits, diffSide),
	}
}

// each visits the expressions, with their places below preview.
func (e previewExpressions) each(visit func(e *expression, keys ...string)) {
	visit(e.creates, "creates")
	visit(e.where, "pick", "where")
	visit(e.missing, "missing")
	visit(e.before, "before")
	visit(e.after, "after")
	visit(e.edits, "edits")
}

// Creates reports whether the arguments alone say that there is nothing to preview yet.
func (t *Tool) Creates(args map[string]any) bool {
	holds, _ := t.preview.creates.holds(&variables{Facts{Args: args}, t})
	return holds
}

// Picks reports whether an item of the preview tool's list is the one that the call is about.
func (t *Tool) Picks(args map[string]any, item any) (picks, failed bool) {
	return t.preview.where.holds(&variables{Facts{Args: args, answer: item}, t})
}

// MeansMissing reports whether the preview tool's result, or else the text of
// its error, says that what the call writes does not exist yet.
func (t *Tool) MeansMissing(args map[string]any, result any, errorText string) bool {
	holds, _ := t.preview.missing.holds(&variables{Facts{Args: args, answer: result, errorText: errorText}, t})
	return holds
}

// LookupArguments names the arguments that say what to preview.
func (t *Tool) LookupArguments() (names []string) {
	add := func(e *expression) {
		if e == nil || e.compile() != nil {
			return
		}
		for _, f := range e.fields {
			if len(f) == 2 && f[0] == "args" {
				names = append(names, f[1])
			}
		}
	}
	for _, e := range t.previewArgs {
		add(e)
	}
	add(t.preview.where)
	return names
}

// Sides are the values of a preview's before, after and edits. Each is nil if
// the policy does not set it, and Before is also nil if nothing exists yet.
type Sides struct {
	Before, After, Edits wire.Value
	Whole                []string // the arguments that After or Edits holds unaltered
}

var wholeArgument = regexp.MustCompile(`^args\.\w+$`)

// Sides evaluates what the diff of a call compares.
func (t *Tool) Sides(facts Facts) (s Sides, err error) {
	evaluate := func(key string, e *expression) wire.Value {
		if e == nil || err != nil {
			return nil
		}
		value, ok := appendJSON(nil, e.evaluate(&variables{facts, t}))
		if !ok {
			err = fmt.Errorf("the policy's %q does not fit this call and its preview", key)
		}
		if key != "before" && wholeArgument.MatchString(e.text) {
			s.Whole = append(s.Whole, strings.TrimPrefix(e.text, "args."))
		}
		return value
	}
	if !facts.PreviewMissing {
		s.Before = evaluate("before", t.preview.before)
	}
	s.After = evaluate("after", t.preview.after)
	s.Edits = evaluate("edits", t.preview.edits)
	return s, err
}
