package change

import (
	"slices"

	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
)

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
