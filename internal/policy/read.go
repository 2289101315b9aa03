package policy

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy/reading"
)

// readingExpressions say how a tool's calls are read. Any may be nil.
type readingExpressions struct {
	shell, sql, patch, workdir    *expression
	externalWhen, destructiveWhen *expression
}

func (p *Policy) readingExpressions(r config.Reading, placed *placedExpressions) readingExpressions {
	return readingExpressions{
		shell:           placed.add(p, r.Shell, callText, "shell"),
		sql:             placed.add(p, r.SQL, callText, "sql"),
		patch:           placed.add(p, r.Patch, callText, "patch"),
		workdir:         placed.add(p, r.Workdir, callText, "workdir"),
		externalWhen:    placed.add(p, r.ExternalWhen, readCondition, "external_when"),
		destructiveWhen: placed.add(p, r.DestructiveWhen, readCondition, "destructive_when"),
	}
}

// A Memo keeps what has been worked out about one call to one tool, for all copies of its Facts.
type Memo struct {
	text   *Text
	judged *reading.Reading // the text, with the risks of its files
	others []view           // the other ways to read it, for a baseline
}

// ForgetDisk has the call's files judged afresh, without parsing it again.
func (m *Memo) ForgetDisk() { m.judged, m.others = nil, nil }

// maxSummary is in bytes.
const maxSummary = 200

// Read returns what the call would do: what its Text says, and the risks of the files that it names.
// The caller must not change it.
func (t *Tool) Read(facts Facts) *reading.Reading {
	r := *t.judged(facts)
	facts.Builtin.Sharpen(&r)
	slices.SortStableFunc(r.Risks, func(a, b reading.Risk) int {
		return slices.Index(reading.Kinds, a.Kind) - slices.Index(reading.Kinds, b.Kind)
	})
	r.Summary = phrase.OneLine(phrase.Clip(r.Summary, maxSummary))
	return &r
}

func (t *Tool) judged(facts Facts) *reading.Reading {
	if facts.Memo != nil && facts.Memo.judged != nil {
		return facts.Memo.judged
	}
	r := t.Text(facts).Reading
	r.Risks = slices.Clone(r.Risks)
	t.judgeFiles(&r, facts)
	if t.NamesFiles() && r.Changes && facts.Place.Dir == "" {
		shorten(&r, facts)
	}
	if facts.Memo != nil {
		facts.Memo.judged = &r
	}
	return &r
}

// shorten writes paths from the project's folder, for a call that has no working folder to write them from.
func shorten(r *reading.Reading, facts Facts) {
	roots := facts.roots()
	if len(roots) != 1 {
		return
	}
	fromRoot := strings.NewReplacer(" "+facts.Place.Short(filepath.ToSlash(roots[0]))+"/", " ./")
	r.Summary = fromRoot.Replace(r.Summary)
	for i := range r.Risks {
		r.Risks[i].Text = fromRoot.Replace(r.Risks[i].Text)
	}
}

// ClassOf returns the class and effects of one call.
func (t *Tool) ClassOf(facts Facts) (call.Class, call.Effects) {
	class, effects := t.ClassOfText(facts)
	if class.Acts() && t.NamesFiles() && t.judged(facts).Has(reading.OutsideProject) {
		effects = effects.With(call.Destructive)
	}
	return class, effects
}

// ClassOfText is ClassOf without a look at the roots or the disk, which can only add the effect destructive.
func (t *Tool) ClassOfText(facts Facts) (call.Class, call.Effects) {
	if t.site.IsSite() {
		return t.classOfRequest(facts)
	}
	if t.shell == nil && t.sql == nil {
		return t.classByEntry(facts.Args)
	}
	text := t.Text(facts)
	class, effects := classOfPart(text.Changes, text.External, text.Destructive)
	if !text.Understood() {
		effects = effects.With(t.Effects...)
	}
	return class, t.withConditional(class, effects, facts.Args)
}

// classByEntry is for a tool whose calls have no text to parse.
func (t *Tool) classByEntry(args map[string]any) (call.Class, call.Effects) {
	class, effects := t.Class, t.Effects
	if t.readWhen != nil {
		if reads, _ := t.readWhen.holds(&variables{Facts{Args: args}, t}); reads {
			class, effects = classOfPart(false, effects.Has(call.External), false)
		}
	}
	return class, t.withConditional(class, effects, args)
}

func (t *Tool) withConditional(class call.Class, effects call.Effects, args map[string]any) call.Effects {
	if t.mayHold(t.externalWhen, args) {
		effects = effects.With(call.External)
	}
	if class != call.Read && t.mayHold(t.destructiveWhen, args) {
		effects = effects.With(call.Destructive)
	}
	return effects
}

// mayHold counts an error the strict way, for a condition that makes a call more dangerous.
func (t *Tool) mayHold(condition *expression, args map[string]any) bool {
	if condition == nil {
		return false
	}
	holds, failed := condition.holds(&variables{Facts{Args: args}, t})
	return holds || failed
}

func classOfPart(changes, external, destructive bool) (class call.Class, effects call.Effects) {
	class = call.Read
	if changes && destructive {
		effects = append(effects, call.Destructive)
	}
	if external {
		effects = append(effects, call.External)
	}
	if changes {
		class, effects = call.Act, append(effects, call.Mutating)
	}
	return class, effects
}

// LabelsOf returns the labels that a run gets by making c. A tool that only sometimes reaches
// outside brings untrusted content only when it does, and private content unless that is all it does.
// A command can do both, as `cat notes && curl URL` does. Under exec it is the site that brings such content.
func (t *Tool) LabelsOf(c *call.Call) []call.Label {
	if t.shell == nil && t.externalWhen == nil {
		return t.Returns
	}
	external := c.Effects.Has(call.External) && (t.shell == nil || !c.RunsInside())
	onlyFetches := external && c.Class == call.Read && t.shell == nil
	return slices.DeleteFunc(slices.Clone(t.Returns), func(label call.Label) bool {
		return label == call.Untrusted && !external || label == call.Private && onlyFetches
	})
}

// WithoutRemarks returns the arguments that make one call differ from another.
func (t *Tool) WithoutRemarks(args map[string]any) map[string]any {
	if t.Remarks == nil {
		return args
	}
	args = maps.Clone(args)
	for _, name := range t.Remarks {
		delete(args, name)
	}
	return args
}

// describingField returns summary or risks if an entry of show names one, and "" if it names a field.
// On most tools the bare word is an argument, such as the summary of a meeting.
func describingField(tool config.Tool, name string) string {
	word, prefixed := strings.CutPrefix(name, "call.")
	if (prefixed || tool.HasText()) && (word == "summary" || word == "risks") {
		return word
	}
	return ""
}

// describing returns the call's summary, or its risks in words, for an entry of show that names them.
func (t *Tool) describing(name string, facts Facts) (value any, named bool) {
	switch describingField(t.Tool, name) {
	case "summary":
		return t.Read(facts).Summary, true
	case "risks":
		risks := []string{}
		for _, risk := range t.Read(facts).Risks {
			risks = append(risks, risk.Text)
		}
		return risks, true
	}
	return nil, false
}

// resolveReading gives rules the variables that come from reading the call.
func (v *variables) resolveReading(name string) (any, bool) {
	switch name {
	case "summary":
		return v.tool.Read(v.facts).Summary, true
	case "risks":
		kinds := []string{}
		for _, risk := range v.tool.Read(v.facts).Risks {
			kinds = append(kinds, string(risk.Kind))
		}
		return slices.Compact(kinds), true
	case "paths":
		paths := []string{}
		for _, file := range v.tool.Text(v.facts).Files {
			if file.Use != reading.WorksIn {
				paths = append(paths, file.Path)
			}
		}
		return slices.Compact(paths), true
	case "urls":
		return v.tool.Text(v.facts).URLs, true
	case "shell":
		return v.parts("commands", v.tool.shell != nil)
	case "sql":
		return v.parts("statements", v.tool.sql != nil)
	}
	return nil, false
}

// parts is empty for a tool of another kind, so that one rule can cover all tools.
// Text with no part that could be parsed is an error, or `all` would hold for it.
func (v *variables) parts(name string, ofThisKind bool) (any, bool) {
	var parts []any
	if text := v.tool.Text(v.facts); ofThisKind {
		parts = text.parts()
		if len(parts) == 0 && !text.Understood() {
			return types.NewErr("the call's %s could not be read", name), true
		}
	}
	if name == "commands" {
		text := v.tool.Text(v.facts)
		return map[string]any{
			name: parts, "redirections": withPaths(text.Redirections()), "writes": withPaths(text.Writes()),
		}, true
	}
	return map[string]any{name: parts}, true
}
