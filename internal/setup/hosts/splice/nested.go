package splice

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// JSON returns the node's meaning as JSON without comments.
func (n *Node) JSON() string { return JSONC.render(n.Value()) }

// LineOf returns the line on which a value starts.
func (d *Doc) LineOf(value *Node) int { return lineAt(d.Text, value.value.start) }

// Splice removes count items from index on in the array at path, and puts items
// there. A step of the path into an array is the item's index, in decimal.
func (d *Doc) Splice(path []string, index, count int, items ...any) (*Doc, error) {
	return d.rework(func(draft *draft, want any) {
		list := func() *Node { return draft.doc.Root.at(path) }
		if list().Kind() != Array || index+count > len(list().children) {
			draft.err = errLayout
			return
		}
		last := len(path) - 1
		holder := valueAt(want, path[:last]).(map[string]any)
		holder[path[last]] = slices.Replace(holder[path[last]].([]any), index, index+count, items...)

		var rendered []string
		for _, item := range items {
			rendered = append(rendered, d.format.render(item))
		}
		draft.insert(list(), index+count, rendered)
		for range count {
			if draft.err == nil {
				draft.remove(list(), list().children[index])
			}
		}
	})
}

// AddObject makes the object at path, which must not exist, and any that lead to
// it. Each member gets a line of its own, unless the file is written on one.
func (d *Doc) AddObject(path []string, members map[string]any) (*Doc, error) {
	return d.rework(func(draft *draft, want any) {
		depth := 0
		for depth < len(path)-1 && draft.doc.Root.Get(path[:depth+1]...) != nil {
			depth++
		}
		parent, key, value := draft.doc.Root.Get(path[:depth]...), path[depth], members
		if parent.Kind() != Object || parent.Get(key) != nil {
			draft.err = errLayout
			return
		}
		for _, step := range slices.Backward(path[depth+1:]) {
			value = map[string]any{step: value}
		}
		valueAt(want, path[:depth]).(map[string]any)[key] = value
		if parent.table != nil {
			draft.addTable(path, members)
		} else {
			draft.addBlock(parent, key, value)
		}
	})
}

// addTable puts a TOML table at the end of the file.
func (d *draft) addTable(path []string, members map[string]any) {
	var keys []string
	for _, key := range path {
		keys = append(keys, TOML.key(key))
	}
	lines := []string{"[" + strings.Join(keys, ".") + "]"}
	for _, name := range sortedKeys(members) {
		lines = append(lines, TOML.member(name, members[name]))
	}
	text := strings.Join(lines, d.newline)
	if end := len(strings.TrimRight(d.doc.Text, blanks)); end > 0 {
		d.replace(insertion(endOfLine(d.doc.Text, end), d.newline+d.newline+text))
	} else {
		d.replace(insertion(0, text+d.newline))
	}
}

func (d *draft) addBlock(parent *Node, key string, members map[string]any) {
	indent, ownLine := "", d.doc.format == JSONC
	if len(parent.children) > 0 && ownLine {
		indent, ownLine = indentAt(d.doc.Text, parent.children[len(parent.children)-1].key.start)
	}
	if !ownLine {
		d.addMember(parent, d.doc.format.member(key, members))
		return
	}
	var lines []string
	for _, name := range sortedKeys(members) {
		lines = append(lines, d.newline+indent+cmp.Or(indent, "  ")+JSONC.member(name, members[name]))
	}
	d.addMember(parent, quote(key)+": {"+strings.Join(lines, ",")+d.newline+indent+"}")
}

// rework lets edit change the text and what it must then mean, and checks that the two agree.
func (d *Doc) rework(edit func(draft *draft, want any)) (*Doc, error) {
	fresh, err := Parse(d.format, d.Text) // so that no node has a shift
	if err != nil {
		return nil, err
	}
	draft, want := &draft{doc: fresh, newline: d.Newline()}, fresh.Root.Value()
	edit(draft, want)
	if !draft.means(want, d) {
		return nil, errLayout
	}
	return draft.doc, nil
}

// means reports whether the draft has the wanted values, and the comments of the original.
func (d *draft) means(want any, original *Doc) bool {
	format := original.format
	return d.err == nil && reflect.DeepEqual(d.doc.Root.Value(), want) &&
		slices.Equal(format.comments(d.doc.Text), format.comments(original.Text))
}

// Newline returns the line ending that the file uses.
func (d *Doc) Newline() string {
	if strings.Contains(d.Text, "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// at is Get for a path that may lead through arrays.
func (n *Node) at(path []string) *Node {
	for _, step := range path {
		index, err := strconv.Atoi(step)
		if items := n.Items(); err == nil && 0 <= index && index < len(items) {
			n = items[index]
		} else {
			n = n.Get(step)
		}
	}
	return n
}

// valueAt follows a path that at has followed.
func valueAt(value any, path []string) any {
	for _, step := range path {
		if items, isArray := value.([]any); isArray {
			index, _ := strconv.Atoi(step)
			value = items[index]
		} else {
			value = value.(map[string]any)[step]
		}
	}
	return value
}
