package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy/request"
)

// Creates reports whether the arguments alone say that there is nothing to preview yet.
func (t *Tool) Creates(args map[string]any) bool {
	holds, _ := t.creates.holds(&variables{Facts{Args: args}, t})
	return holds
}

// Picks reports whether an item of the preview tool's list is the one that the call is about.
func (t *Tool) Picks(args map[string]any, item any) (picks, failed bool) {
	return t.where.holds(&variables{Facts{Args: args, answer: item}, t})
}

// MeansMissing reports whether the preview tool's result, or else the text of
// its error, says that what the call writes does not exist yet.
func (t *Tool) MeansMissing(args map[string]any, result any, errorText string) bool {
	holds, _ := t.missing.holds(&variables{Facts{Args: args, answer: result, errorText: errorText}, t})
	return holds
}

// Take returns the part of the preview tool's result that the entry's take names.
func (t *Tool) Take(args map[string]any, result any) (part wire.Value, ok bool) {
	return appendJSON(nil, t.take.evaluate(&variables{Facts{Args: args, answer: result}, t}))
}

// LookupArguments names the arguments that say what to preview.
func (t *Tool) LookupArguments() []string {
	return argumentsOf(append(slices.Collect(maps.Values(t.previewArgs)), t.where)...)
}

// ActsOnPreview reports whether a call acts on what its preview shows, such as a draft, and not on its own arguments.
func (t *Tool) ActsOnPreview() bool {
	return t.Preview != nil && t.Preview.After == "" && t.Preview.Edits == ""
}

// TextArguments names the arguments that make up the tool's shell command, SQL or patch.
func (t *Tool) TextArguments() []string { return argumentsOf(t.shell, t.sql, t.patch) }

// argumentsOf names the arguments that the expressions read.
func argumentsOf(expressions ...*expression) (names []string) {
	for _, e := range expressions {
		for _, f := range e.reads() {
			if len(f) == 2 && f[0] == "args" {
				names = append(names, f[1])
			}
		}
	}
	return names
}

// Sides are the values of a preview's before, after and edits. Each is nil if
// the policy does not set it, and Before is also nil if nothing exists yet.
type Sides struct {
	Before, After, Edits wire.Value
	Whole                []string // the arguments that After or Edits holds unaltered
}

var wholeArgument = lazyregexp.Compile(`^args\.\w+$`)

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
		if key != "before" && wholeArgument().MatchString(e.text) {
			s.Whole = append(s.Whole, strings.TrimPrefix(e.text, "args."))
		}
		return value
	}
	if !facts.PreviewMissing {
		s.Before = evaluate("before", t.before)
	}
	s.After = evaluate("after", t.after)
	s.Edits = evaluate("edits", t.edits)
	return s, err
}

// Reconciles reports whether any tool of the policy has a probe.
func (p *Policy) Reconciles() bool {
	for _, server := range p.File.Servers {
		if slices.Contains(server.Speaks, config.SpeaksGit) {
			return true
		}
		for _, tool := range server.Tools {
			if tool.Reconcile != nil {
				return true
			}
		}
	}
	return false
}

// HasProbe reports whether a read can tell that an uncertain call happened: its entry's, or a look at a push's refs.
func (t *Tool) HasProbe() bool {
	isPush := t.name == request.GitPush && slices.Contains(t.file.Servers[t.server].Speaks, config.SpeaksGit)
	return t.Reconcile != nil || isPush
}

// ProbeArguments returns the arguments of the read that looks for a call's write.
func (t *Tool) ProbeArguments(args map[string]any, callID string) (wire.Value, error) {
	return evaluateArguments("probe", t.probeArgs, &variables{Facts{Args: args, callID: callID}, t})
}

// ShowsWrite reports whether the probe's result, or else the text of its error, meets the condition.
func (t *Tool) ShowsWrite(args map[string]any, callID string, result any, errorText string) (shows, failed bool) {
	return t.probeWhen.holds(&variables{Facts{Args: args, callID: callID, answer: result, errorText: errorText}, t})
}

// NeedsBaseline reports whether the condition ignores the call's id, and so
// proves something only if it was seen not to hold before the call was sent.
func (t *Tool) NeedsBaseline() bool {
	when := t.probeWhen
	return when != nil && when.compile() == nil && !slices.ContainsFunc(when.fields, func(f field) bool { return f[0] == "call_id" })
}
