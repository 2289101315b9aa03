package change

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
)

// maxDepth is how far values are taken apart. Below it they are shown as JSON.
const maxDepth = 6

// ofFields compares two records. Either may be nil.
func ofFields(before, after wire.Value) *Change {
	c := &Change{Kind: KindFields, Fields: compare(nil, "", before, after, maxDepth)}
	var changed []string
	for _, f := range c.Fields {
		if f.Changed {
			changed = append(changed, f.Path)
		}
	}
	switch names := strings.Join(changed, ", "); {
	case before == nil:
		c.Summary = "New, with " + phrase.Count(len(changed), "field")
	case after == nil:
		c.Summary = "Deletes " + phrase.Count(len(changed), "field")
	case changed == nil:
		c.Summary = "No field changes"
	case len(names) <= 60:
		c.Summary = "Changes " + names
	default:
		c.Summary = fmt.Sprintf("Changes %d of %s", len(changed), phrase.Count(len(c.Fields), "field"))
	}
	return c
}

// compare appends the fields of two values, in the order in which they are written.
func compare(fields []Field, path string, before, after wire.Value, depth int) []Field {
	both := func(kind byte) bool {
		return depth > 0 && (before == nil || before[0] == kind) && (after == nil || after[0] == kind)
	}
	start := len(fields)
	switch {
	case both('{'):
		was, _ := wire.ParseObject(before)
		is, _ := wire.ParseObject(after)
		old, now := byName(was), byName(is)
		for _, m := range slices.Concat(was, slices.DeleteFunc(is, func(m wire.Member) bool { return old[m.Name] != nil })) {
			fields = compare(fields, join(path, m.Name), old[m.Name], now[m.Name], depth-1)
		}
	case both('['):
		was, _ := wire.ParseArray(before)
		is, _ := wire.ParseArray(after)
		fields = compareLists(fields, path, was, is, depth-1)
	}
	if len(fields) > start {
		return fields
	}
	f := Field{Path: cmp.Or(path, "value"), Before: display(before), After: display(after), Changed: canonical(before) != canonical(after)}
	if f.Changed && before != nil && after != nil && (before[0] == '"') != (after[0] == '"') {
		f.Before, f.After = asJSON(before), asJSON(after) // 10 is not "10"
	}
	return append(fields, f)
}

// compareLists lines items up first, so that removing one does not change all that follow.
func compareLists(fields []Field, path string, before, after []wire.Value, depth int) []Field {
	i, j := 0, 0
	pairUpTo := func(end int) {
		for ; i < end; i, j = i+1, j+1 {
			fields = compare(fields, index(path, j), before[i], after[j], depth)
		}
	}
	for _, s := range align(canonicals(before), canonicals(after)) {
		if s.End-s.Start == s.ReplEnd-s.ReplStart {
			continue
		}
		for pairUpTo(s.Start); i < s.End; i++ {
			fields = compare(fields, index(path, i), before[i], nil, depth)
		}
		for ; j < s.ReplEnd; j++ {
			fields = compare(fields, index(path, j), nil, after[j], depth)
		}
	}
	pairUpTo(len(before))
	return fields
}

// leaves returns the parts of one value, as fields that do not change.
func leaves(path string, value wire.Value) []Field {
	fields := compare(nil, path, nil, value, maxDepth)
	for i, f := range fields {
		fields[i] = Field{Path: f.Path, Before: f.After, After: f.After}
	}
	return fields
}

func byName(object wire.Object) map[string]wire.Value {
	values := make(map[string]wire.Value, len(object))
	for _, m := range object {
		values[m.Name] = m.Value
	}
	return values
}

// canonical is the same for equal values, however they are spelt.
func canonical(value wire.Value) string {
	decoded, err := wire.Decode(value)
	if err != nil {
		return string(value)
	}
	return string(wire.AppendCanonical(nil, decoded))
}

func canonicals(values []wire.Value) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = canonical(value)
	}
	return texts
}

// maxColumns is the widest table. A wider list is shown field by field.
const maxColumns = 24

// ofTable shows a draft: its first list of records as rows, and the rest as fields.
func ofTable(draft wire.Value) *Change {
	c := &Change{Kind: KindTable}
	members, _ := wire.ParseObject(draft)
	if len(members) == 0 && !c.tabulate(draft) {
		c.Fields = leaves("", draft)
	}
	for _, m := range members {
		if c.Rows != nil || !c.tabulate(m.Value) {
			c.Fields = append(c.Fields, leaves(join("", m.Name), m.Value)...)
		}
	}
	c.Summary = "Acts on this, as it now stands"
	if c.Rows != nil {
		c.Summary = "Acts on this, which has " + phrase.Count(len(c.Rows), "row")
	}
	return c
}

// tabulate sets the columns and rows, if list is a list of records.
func (c *Change) tabulate(list wire.Value) bool {
	items, _ := wire.ParseArray(list)
	var names []string
	records := make([]wire.Object, len(items))
	for i, item := range items {
		records[i], _ = wire.ParseObject(item)
		if len(records[i]) == 0 {
			return false
		}
		for _, m := range records[i] {
			if !slices.Contains(names, m.Name) {
				names = append(names, m.Name)
			}
			if len(names) > maxColumns {
				return false
			}
		}
	}
	for _, name := range names {
		c.Columns = append(c.Columns, join("", name))
	}
	for _, record := range records {
		row := make([]string, len(names))
		for i, name := range names {
			row[i] = display(record.Get(name))
		}
		c.Rows = append(c.Rows, row)
	}
	return c.Rows != nil
}
