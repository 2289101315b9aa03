package splice

import (
	"errors"
	"reflect"
	"slices"
)

// errLayout reports an edit that would have changed more than it was meant to.
var errLayout = errors.New("it is written in a way that cannot be edited safely; look for a key that is given twice")

// An Editor changes the members of one object. After a step fails the later
// ones do nothing, and Edit returns the error.
type Editor struct {
	*draft
	path []string       // of the object in the draft
	want map[string]any // what the object must mean in the end
}

// A draft is the text being edited, which is parsed again after every step.
type draft struct {
	doc     *Doc
	newline string
	err     error
}

// Edit returns the document with the changes that edit makes to the object at path.
func (d *Doc) Edit(path []string, edit func(*Editor)) (*Doc, error) {
	object := d.Root.Get(path...)
	if object.Kind() != Object {
		return nil, errLayout
	}
	newline := d.Newline()
	if d.format == TOML {
		return d.edit(path, newline, edit)
	}
	// A JSON object is one stretch of text, and can be edited and checked apart
	// from the megabytes of history that may surround it.
	part, err := Parse(JSONC, d.Text[object.value.start:object.value.end])
	if err == nil {
		part, err = part.edit(nil, newline, edit)
	}
	if err != nil {
		return nil, err
	}
	return &Doc{d.Text[:object.value.start] + part.Text + d.Text[object.value.end:], d.Root.grafted(path, part.Root), JSONC}, nil
}

func (d *Doc) edit(path []string, newline string, edit func(*Editor)) (*Doc, error) {
	want := d.Root.Value()
	editor := &Editor{&draft{doc: d, newline: newline}, path, want.(map[string]any)}
	for _, key := range path {
		editor.want = editor.want[key].(map[string]any)
	}
	edit(editor)
	if !editor.means(want, d) {
		return nil, errLayout
	}
	return editor.doc, nil
}

// Get returns a member as it now is, or nil.
func (e *Editor) Get(key string) *Node { return e.object().Get(key) }

func (e *Editor) object() *Node { return e.doc.Root.Get(e.path...) }

// SetIn sets members of the object under key, making it if there is none.
func (e *Editor) SetIn(key string, members map[string]any) {
	if e.Get(key).Kind() != Object {
		e.Set(key, members)
		return
	}
	for _, name := range sortedKeys(members) {
		e.in(key).Set(name, members[name])
	}
}

// DeleteIn deletes members of the object under key.
func (e *Editor) DeleteIn(key string, names ...string) {
	for _, name := range names {
		if e.Get(key).Get(name) != nil {
			e.in(key).Delete(name)
		}
	}
}

func (e *Editor) in(key string) *Editor {
	want, ok := e.want[key].(map[string]any)
	if !ok {
		want, e.err = map[string]any{}, errLayout
	}
	return &Editor{e.draft, append(slices.Clip(e.path), key), want}
}

// Set gives key a value of a type that Node.Value returns. A new key goes last.
func (e *Editor) Set(key string, value any) {
	e.want[key] = value
	node := e.Get(key)
	switch {
	case node != nil && reflect.DeepEqual(node.Value(), value):
	case node != nil && node.Kind() != Array && node.Kind() != Object:
		e.replace(change{node.value, e.doc.format.render(value)})
	default:
		e.remove(e.object(), node)
		e.addMember(e.object(), e.doc.format.member(key, value))
	}
}

// SetList makes key an array of texts. The items at either end that already
// have their text are left as they are written.
func (e *Editor) SetList(key string, texts []string) {
	old := e.Get(key).List()
	head, tail := 0, 0
	for tail < min(len(old), len(texts)) && old[len(old)-1-tail] == texts[len(texts)-1-tail] {
		tail++
	}
	for head < min(len(old), len(texts))-tail && old[head] == texts[head] {
		head++
	}
	added, rendered := []any{}, []string{}
	for _, text := range texts[head : len(texts)-tail] {
		added, rendered = append(added, text), append(rendered, quote(text))
	}
	want, isArray := e.Get(key).Value().([]any)
	if !isArray {
		e.Set(key, added)
		return
	}
	e.want[key] = slices.Replace(want, head, len(old)-tail, added...)
	// Adding first lets the new items copy the layout of those that they replace.
	e.insert(e.Get(key), head, rendered)
	for range len(old) - tail - head {
		if items := e.Get(key).Items(); head+len(added) < len(items) {
			e.remove(e.Get(key), items[head+len(added)])
		}
	}
}

// Rename gives a string member another key, in the same place.
func (e *Editor) Rename(key, to string) {
	e.Delete(to)
	node := e.Get(key)
	if node.Kind() != String {
		return
	}
	e.want[to] = e.want[key]
	delete(e.want, key)
	prefix := ""
	if table := e.object().table; table != nil {
		prefix = table.prefix
	}
	e.replace(change{node.key, prefix + e.doc.format.key(to)})
}

// Delete removes the members that are there. Comments inside them stay.
func (e *Editor) Delete(keys ...string) {
	for _, key := range keys {
		delete(e.want, key)
		e.remove(e.object(), e.Get(key))
	}
}
