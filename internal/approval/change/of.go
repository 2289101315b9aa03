package change

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
)

// Of returns what a call with these arguments would change, given its preview.
// It is nil if the tool can have no preview.
func Of(tool *policy.Tool, arguments wire.Value, p preview.Preview) *Change {
	if tool.Preview == nil && p.Builtin.Kind == "" && p.Failure == "" {
		return nil
	}
	c, err := compute(tool, arguments, p)
	if err != nil {
		return &Change{
			Kind: KindArguments, Summary: "No diff: only the arguments say what would change",
			Notes: []string{"There is none because " + strings.TrimSuffix(visible(err.Error()), ".") + "."},
		}
	}
	return c
}

func compute(tool *policy.Tool, arguments wire.Value, p preview.Preview) (c *Change, err error) {
	if p.Failure != "" {
		return nil, errors.New("the preview could not be fetched: " + phrase.OneLine(p.Failure))
	}
	if p.Failed() {
		return nil, errors.New("the preview could not be fetched")
	}
	var shown []string
	members, _ := wire.ParseObject(arguments)
	if p.Builtin.Kind != "" {
		c, shown, err = rendererOf(p.Builtin.Kind)(p, members)
	} else {
		c, shown, err = ofConfigured(tool, arguments, p)
	}
	if err != nil {
		return nil, err
	}
	slices.Sort(shown)
	for _, m := range members {
		if _, found := slices.BinarySearch(shown, m.Name); found {
			continue
		}
		for _, f := range leaves(join("", m.Name), m.Value) {
			c.Arguments = append(c.Arguments, Argument{f.Path, f.After})
		}
	}
	return c, nil
}

// ofConfigured compares the sides that the tool's entry names. It returns the names of the arguments that it shows.
func ofConfigured(tool *policy.Tool, arguments wire.Value, p preview.Preview) (c *Change, shown []string, err error) {
	values, err := wire.DecodeObject(arguments)
	if err != nil {
		return nil, nil, errors.New("the arguments are not one strict JSON object")
	}
	sides, err := tool.Sides(policy.Facts{Args: values, Preview: p.Value, PreviewMissing: p.Missing})
	if err != nil {
		return nil, nil, err
	}
	if sides.Before == nil {
		sides.Before = p.Raw
	}
	shown = sides.Whole
	switch {
	case sides.Edits != nil:
		c, err = ofEdits(sides.Before, sides.Edits)
	case sides.After != nil:
		c, err = between(sides.Before, sides.After)
	default:
		members, _ := wire.ParseObject(arguments)
		c, shown, err = choose(sides.Before, members.Without(tool.LookupArguments()...))
	}
	if err != nil {
		return nil, nil, err
	}
	c.New = p.Missing
	return c, shown, nil
}

// between compares two values. Before is nil for something new, and after is
// null for something deleted.
func between(before, after wire.Value) (*Change, error) {
	if after.Kind() == 'n' {
		after = nil
	}
	if before == nil && after == nil {
		return nil, errors.New("what it would delete does not exist")
	}
	old, wasText := wire.Unquote(before)
	text, isText := wire.Unquote(after)
	switch {
	case wasText != isText && before != nil && after != nil:
		return nil, errors.New("one side is text and the other is not")
	case !wasText && !isText:
		return ofFields(before, after), nil
	}
	c, err := ofText(old, text)
	if err == nil && before == nil {
		c.Summary = "New file, " + phrase.Count(c.Added, "line")
	} else if err == nil && after == nil {
		c.Summary = "Deletes the file, " + phrase.Count(c.Removed, "line")
	}
	return c, err
}

// choose is for a policy that does not say what comes after. It returns the
// names of the arguments that the change shows.
func choose(before wire.Value, arguments wire.Object) (c *Change, shown []string, err error) {
	if before == nil {
		for _, m := range arguments {
			shown = append(shown, m.Name)
		}
		return ofFields(nil, arguments.Value()), shown, nil
	}
	if before.Kind() == '"' {
		return nil, nil, errors.New("the preview is text, and the policy does not say what becomes of it")
	}
	record, _ := wire.ParseObject(before)
	after, given := slices.Clone(record), byName(arguments)
	for i, m := range record {
		if value := given[m.Name]; value != nil {
			after[i].Value, shown = value, append(shown, m.Name)
		}
	}
	if shown != nil {
		c = ofFields(before, after.Value())
		if slices.ContainsFunc(c.Fields, func(f Field) bool { return f.Changed }) {
			c.Notes = []string{"Each argument is taken to replace the field of the same name."}
			return c, shown, nil
		}
	}
	return ofTable(before), nil, nil
}

// maxEditWork bounds the number of edits times the size of the text.
const maxEditWork = 1 << 30

func ofEdits(before, list wire.Value) (*Change, error) {
	old, text, err := applyEdits(before, list)
	if err != nil {
		return nil, err
	}
	return ofText(old, text)
}

// applyEdits applies a list of {oldText, newText} as the reference filesystem
// server does: in order, with every CRLF made LF. Where oldText is not there
// exactly once, servers guess, each in its own way, so no diff is given.
func applyEdits(before, list wire.Value) (old, text string, err error) {
	old, isText := wire.Unquote(before)
	edits, err := wire.ParseArray(list)
	switch {
	case before == nil:
		return "", "", errors.New("the file to edit does not exist")
	case !isText || err != nil:
		return "", "", errors.New("the preview is not text, or the edits are not a list")
	case int64(len(edits))*int64(len(old)+len(list)) > maxEditWork:
		return "", "", fmt.Errorf("%s are too many to apply to a text of this size", phrase.Count(len(edits), "edit"))
	}
	text = withLF(old)
	for i, raw := range edits {
		edit, _ := wire.ParseObject(raw)
		from, hasFrom := wire.Unquote(edit.Get("oldText"))
		to, hasTo := wire.Unquote(edit.Get("newText"))
		if !hasFrom || !hasTo || len(edit) != 2 {
			return "", "", fmt.Errorf("edit %d is not just an oldText and a newText", i+1)
		}
		from = withLF(from)
		at := strings.Index(text, from)
		if at < 0 {
			return "", "", fmt.Errorf("the oldText of edit %d is not in the file exactly as written; the server may refuse it, or match it loosely", i+1)
		}
		if at < len(text) && strings.Contains(text[at+1:], from) {
			return "", "", fmt.Errorf("the oldText of edit %d is in the file more than once", i+1)
		}
		text = text[:at] + withLF(to) + text[at+len(from):]
	}
	return old, text, nil
}

func withLF(text string) string { return strings.ReplaceAll(text, "\r\n", "\n") }
