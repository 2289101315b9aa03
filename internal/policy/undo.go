package policy

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/secret/credential"
)

// undoExpressions are those of an entry's undo. Any may be nil.
type undoExpressions struct {
	undoWhen, undoCheck *expression
	undoArgs            map[string]*expression
}

// SaysHowToUndo reports whether the tool's entry names the call that takes its calls back.
func (t *Tool) SaysHowToUndo() bool { return t.Undo != nil && t.Undo.Tool != "" }

// NoUndoFor is why a call cannot be undone if nothing says how.
func NoUndoFor(tool string) string { return "the policy gives no undo for " + tool }

// WhyNoRestore returns "" if putting back the files that a call names takes back all that it did, as
// far as the tool's entry shows. That goes without saying for a host's tool that gives the new text or a patch.
func (t *Tool) WhyNoRestore(effects call.Effects) string {
	implied := t.file.Servers[t.server].Intents && (t.WritesFile() || t.patch != nil)
	switch {
	case t.shell != nil:
		return "writehold cannot know all that a shell command changes"
	case !implied && (t.Undo == nil || !t.Undo.Files):
		return NoUndoFor(t.name)
	case effects.Has(call.External):
		return "it reaches beyond this machine"
	}
	return ""
}

// meetsUndo says whether a rule matches an undo of files, given whether it matches the original.
// One that allows must hold both ways. One that stops is in doubt if it turns on the text that comes back.
func (r *toolRule) meetsUndo(vars *variables, original bool) (matched, inDoubt bool) {
	back, unknown := r.when.holds(vars.reversed())
	if r.Verdict == call.Allow {
		return original && back, false
	}
	return original || back, !original && unknown
}

// reversed returns the variables of an undo of files, with its original's arguments turned round as far as they
// can be. A move's two paths change places, and text that the original wrote is an error to whatever reads it.
func (v *variables) reversed() *variables {
	t, args := v.tool, v.facts.Args
	back := &variables{v.facts, t}
	back.facts.reversed = maps.Clone(args)
	if paths := t.NamedPaths(args); len(paths) == 2 {
		for name, value := range args {
			if path, isText := value.(string); isText && slices.Contains(paths, path) {
				back.facts.reversed[name] = paths[1-slices.Index(paths, path)]
			}
		}
	}
	for _, name := range argumentsOf(t.after, t.edits, t.patch) {
		back.facts.reversed[name] = types.NewErr("an undo does not write this text")
	}
	return back
}

// WhyNoUndo returns why the entry's undo would not take the whole of a call back, or "" if it would.
// It goes by what is known before the call is sent, and may quote the names of its arguments.
func (t *Tool) WhyNoUndo(facts Facts) string {
	known := maps.Clone(t.undoArgs)
	maps.DeleteFunc(known, func(_ string, e *expression) bool { return e.readsFrom("result") })
	if _, err := t.undoArguments(known, facts); err != nil {
		return err.Error()
	}
	return ""
}

// UndoArguments returns the arguments of the call that takes one back. Its error follows "because".
func (t *Tool) UndoArguments(facts Facts, result any) (wire.Value, error) {
	facts.answer = result
	return t.undoArguments(t.undoArgs, facts)
}

// CheckUndo returns why a call that has just succeeded cannot be undone after all. Left is its undo's preview.
func (t *Tool) CheckUndo(facts Facts, result, left any) error {
	facts.answer, facts.left = result, left
	return t.meets(t.undoCheck, "check", facts)
}

func (t *Tool) meets(condition *expression, key string, facts Facts) error {
	if condition == nil {
		return nil
	}
	switch holds, failed := condition.holds(&variables{facts, t}); {
	case failed:
		return fmt.Errorf("the %s of its undo cannot be worked out for this call", key)
	case !holds:
		return errors.New(cmp.Or(strings.TrimSuffix(t.Undo.Reason, "."), "the "+key+" of its undo does not hold"))
	}
	return nil
}

func (t *Tool) undoArguments(expressions map[string]*expression, facts Facts) (wire.Value, error) {
	if err := cmp.Or(t.previewServesUndo(facts), t.meets(t.undoWhen, "when", facts)); err != nil {
		return nil, err
	}
	text, err := evaluateArguments("undo", expressions, &variables{facts, t})
	if err != nil {
		return nil, err
	}
	arguments, _ := wire.ParseObject(text)
	restored, err := t.restored(facts)
	if err != nil {
		return nil, err
	}
	for _, m := range slices.Concat(arguments, restored) {
		e := expressions[m.Name]
		if e != nil && !e.readsFrom("preview") && !e.readsFrom("result") {
			continue // the agent's own words have lost nothing
		}
		if bytes.ContainsRune(m.Value, '\uFFFD') {
			return nil, errors.New("the server's answer has lost bytes that are not text")
		}
		if bytes.Contains(m.Value, []byte(credential.Hidden)) {
			return nil, errors.New("a credential was hidden in the server's answer")
		}
	}
	return slices.Concat(arguments, restored).Value(), nil
}

var plainPath = lazyregexp.Compile(`^result(\.\w+|\[\d+\])*$`)

// previewServesUndo returns why the undo cannot rest on the call's preview, if it needs to and cannot.
func (t *Tool) previewServesUndo(facts Facts) error {
	var needed []field
	for _, e := range t.undoArgs {
		needed = append(needed, e.values()...)
	}
	for _, name := range t.Undo.Restore {
		_, given := facts.Args[name]
		if given && t.before != nil {
			needed = append(needed, t.before.values()...)
		} else if given {
			needed = append(needed, field{"preview", name})
		}
	}
	needed = slices.DeleteFunc(needed, func(f field) bool { return f[0] != "preview" })
	switch {
	case t.Preview == nil:
		return nil // an expression that needs one fails
	case facts.PreviewFailed:
		return errors.New("its preview could not be fetched")
	case len(needed) > 0 && t.Preview.Take != "" && !plainPath().MatchString(t.Preview.Take):
		return errors.New("its preview is only what take makes of the server's answer")
	}
	for _, ignored := range t.Preview.Ignore {
		dropped := append(field{"preview"}, strings.Split(ignored, ".")...)
		if slices.ContainsFunc(needed, dropped.overlaps) {
			return fmt.Errorf("its preview ignores %s, which the undo needs", ignored)
		}
	}
	return nil
}

// overlaps reports whether either field is a part of the other. Like ignore, it passes through lists.
func (f field) overlaps(other field) bool {
	other = slices.DeleteFunc(slices.Clone(other), func(name string) bool {
		return name == anyElement || strings.Trim(name, "0123456789") == ""
	})
	shorter := min(len(f), len(other))
	return slices.Equal(f[:shorter], other[:shorter])
}

// restored returns the old value of each field that the call sets.
func (t *Tool) restored(facts Facts) (old wire.Object, err error) {
	if t.Undo.Restore == nil {
		return nil, nil
	}
	if facts.PreviewMissing {
		return nil, errors.New("it makes something new, and its undo only puts fields back")
	}
	sides, err := t.Sides(facts)
	if err != nil {
		return nil, err
	}
	if sides.Before == nil {
		sides.Before, _ = appendJSON(nil, adapter{}.NativeToValue(facts.Preview))
	}
	before, _ := wire.ParseObject(sides.Before)
	says := slices.Concat(t.LookupArguments(), argumentsOf(slices.Collect(maps.Values(t.undoArgs))...))
	for _, name := range slices.Sorted(maps.Keys(facts.Args)) {
		restores := slices.Contains(t.Undo.Restore, name)
		switch value := before.Get(name); {
		case restores && value == nil:
			return nil, fmt.Errorf("its preview does not say what %s was", name)
		case restores:
			old = append(old, wire.Member{Name: name, Value: value})
		case !slices.Contains(says, name) && t.undoArgs[name] == nil:
			return nil, fmt.Errorf("its undo would not take back the argument %s", name)
		}
	}
	if old == nil {
		return nil, errors.New("it sets none of the fields that its undo puts back")
	}
	return old, nil
}

// readsFrom reports whether e reads the variable.
func (e *expression) readsFrom(variable string) bool {
	return slices.ContainsFunc(e.reads(), func(f field) bool { return f[0] == variable })
}

// values returns the fields whose values e reads, without those that it only passes through.
func (e *expression) values() []field {
	all := e.reads()
	return slices.DeleteFunc(slices.Clone(all), func(f field) bool {
		return slices.ContainsFunc(all, func(longer field) bool {
			return len(longer) > len(f) && slices.Equal(longer[:len(f)], f)
		})
	})
}
