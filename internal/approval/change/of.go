package change

import (
	"errors"
	"slices"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
)

// Of returns what a call with these arguments would change, given its preview.
// It is nil if the tool has no preview.
func Of(tool *policy.Tool, arguments wire.Value, p preview.Preview) *Change {
	if tool.Preview == nil {
		return nil
	}
	c, err := compute(tool, arguments, p)
	if err != nil {
		return &Change{Kind: KindArguments, Summary: "No diff: only the arguments say what would change", Notes: []string{"There is none because " + err.Error() + "."}}
	}
	return c
}

func compute(tool *policy.Tool, arguments wire.Value, p preview.Preview) (c *Change, err error) {
	if p.Failed() {
		return nil, errors.New("the preview could not be fetched")
	}
	values, err := wire.DecodeObject(arguments)
	if err != nil {
		return nil, errors.New("the arguments are not one strict JSON object")
	}
	sides, err := tool.Sides(policy.Facts{Args: values, Preview: p.Value, PreviewMissing: p.Missing})
	if err != nil {
		return nil, err
	}
	if sides.Before == nil {
		sides.Before = p.Raw
	}
	members, _ := wire.ParseObject(arguments)
	shown := sides.Whole
	switch {
	case sides.Edits != nil:
		c, err = ofEdits(sides.Before, sides.Edits)
	case sides.After != nil:
		c, err = between(sides.Before, sides.After)
	default:
		c, shown, err = choose(sides.Before, members.Without(tool.LookupArguments()...))
	}
	if err != nil {
		return nil, err
	}
	c.New = p.Missing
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
