package splice

import (
	"maps"
	"slices"
	"strings"
)

// A change puts text in the place of a span.
type change struct {
	span
	text string
}

func insertion(at int, text string) change { return change{span{at, at}, text} }

func sortedKeys(members map[string]any) []string { return slices.Sorted(maps.Keys(members)) }

// replace makes changes, which are in the order of the text, and parses the result.
func (d *draft) replace(changes ...change) {
	if d.err != nil {
		return
	}
	var out strings.Builder
	at := 0
	for _, c := range changes {
		out.WriteString(d.doc.Text[at:max(at, c.start)])
		out.WriteString(c.text)
		at = max(at, c.end)
	}
	doc, err := Parse(d.doc.format, out.String()+d.doc.Text[at:])
	d.err = err
	if err == nil {
		d.doc = doc
	}
}

func (d *draft) addMember(object *Node, member string) {
	switch {
	case object.Kind() != Object:
		d.err = errLayout
	case object.table == nil:
		d.insert(object, len(object.children), []string{member})
	default:
		last := object.table.last
		indent, _ := indentAt(d.doc.Text, last.start)
		d.replace(insertion(endOfLine(d.doc.Text, last.end), d.newline+indent+object.table.prefix+member))
	}
}

// insert puts items between brackets or braces, before the child at index: one
// to a line if that is how their neighbour is written.
func (d *draft) insert(list *Node, index int, items []string) {
	if len(items) == 0 || d.err != nil {
		return
	}
	text, inside := d.doc.Text, span{list.value.start + 1, list.value.end - 1}
	if list.table != nil || slices.ContainsFunc(list.children, func(n *Node) bool { return n.table != nil }) {
		d.err = errLayout // dotted keys between braces have no one place
		return
	}
	if len(list.children) == 0 {
		d.replace(insertion(inside.start, strings.Join(items, ", ")))
		return
	}
	neighbour := list.children[min(index, len(list.children)-1)].extent()
	indent, ownLine := indentAt(text, neighbour.start)
	gap := " "
	if ownLine {
		gap = d.newline + indent
	}
	joined := strings.Join(items, ","+gap)
	switch {
	case index == 0 && ownLine: // above the comments that describe the first child
		d.replace(insertion(inside.start, gap+joined+","))
	case index < len(list.children):
		d.replace(insertion(neighbour.start, joined+","+gap))
	default: // below the comments that describe the last child
		end := len(strings.TrimRight(text[:inside.end], blanks))
		if len(d.doc.format.comments(text[neighbour.end:end])) > 0 && strings.Contains(text[end:inside.end], "\n") {
			gap = d.newline + indent
		}
		if d.commaAfter(neighbour.end) >= 0 {
			d.replace(insertion(end, gap+joined+","))
		} else {
			d.replace(insertion(neighbour.end, ","), insertion(end, gap+joined))
		}
	}
}

// commaAfter returns the offset of the comma that follows a value, or -1.
func (d *draft) commaAfter(end int) int {
	if at := d.doc.format.skip(d.doc.Text, end, blanks); strings.HasPrefix(d.doc.Text[at:], ",") {
		return at
	}
	return -1
}

// remove takes a child out of its parent, with one comma if they have commas.
func (d *draft) remove(parent, child *Node) {
	if child == nil {
		return
	}
	text, extent := d.doc.Text, child.extent()
	if child.table != nil {
		var changes []change
		for _, line := range child.table.lines {
			changes = append(changes, d.erase(line))
		}
		d.replace(changes...)
		return
	}
	comma, index := d.commaAfter(extent.end), slices.Index(parent.children, child)
	switch {
	case comma == extent.end:
		d.replace(d.erase(span{extent.start, len(text) - len(strings.TrimLeft(text[comma+1:], " "))}))
	case comma >= 0:
		d.replace(d.erase(extent), change{span{comma, comma + 1}, ""})
	case parent.table == nil && index > 0:
		comma = d.commaAfter(parent.children[index-1].value.end)
		if comma < 0 {
			d.err = errLayout
		} else if strings.Trim(text[comma+1:extent.start], " ") == "" {
			d.replace(d.erase(span{comma, extent.end}))
		} else {
			d.replace(change{span{comma, comma + 1}, ""}, d.erase(extent))
		}
	default:
		d.replace(d.erase(extent))
	}
}

// erase removes a span but not the comments in it, and its line if that is left blank.
func (d *draft) erase(s span) change {
	text := d.doc.Text
	indent, first := indentAt(text, s.start)
	end := endOfLine(text, s.end)
	last := strings.Trim(text[s.end:end], blanks) == ""
	if comments := d.doc.format.comments(text[s.start:s.end]); len(comments) > 0 {
		if !last {
			comments = append(comments, "") // what follows needs a line of its own
		}
		return change{s, strings.Join(comments, d.newline+indent)}
	}
	if first && last {
		above := strings.TrimSuffix(strings.TrimSuffix(text[:s.start-len(indent)], "\n"), "\r")
		s = span{len(above), end}
	}
	return change{s, ""}
}
