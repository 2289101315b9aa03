package hosts

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/setup/hosts/splice"
)

// merge puts the hook's settings into the file, beside all that is not writehold's.
func (f *File) merge(host Host, want *splice.Doc) (err error) {
	if text := strings.Trim(f.doc.Text, " \n"); isScript(f.Path) || text == "" || text == "{}" {
		f.doc = want
		return nil
	}
	if f.doc.Root == nil { // it has only comments
		f.doc, err = f.parse(f.doc.Text + f.doc.Newline() + "{}" + f.doc.Newline())
	}
	for _, member := range want.Root.Members() {
		if err == nil && member.Name != "hooks" && f.doc.Root.Get(member.Name) == nil {
			f.doc, err = f.doc.Edit(nil, func(editor *splice.Editor) { editor.Set(member.Name, member.Value()) })
		}
	}
	if err != nil {
		return err
	}
	return f.copyHandlers(host, want)
}

// copyHandlers gives the file writehold's handlers as another has them, and leaves all others.
func (f *File) copyHandlers(host Host, from *splice.Doc) (err error) {
	want := itemsOf(ours(host, from))
	if f.doc.Root.Get("hooks") == nil && len(want) > 0 {
		members := map[string]any{}
		for event, items := range want {
			members[event] = items
		}
		f.doc, err = f.doc.AddObject([]string{"hooks"}, members)
		return err
	}
	events := itemsOf(ours(host, f.doc))
	maps.Copy(events, want)
	for _, event := range slices.Sorted(maps.Keys(events)) {
		have := slices.DeleteFunc(ours(host, f.doc), func(h handler) bool { return h.event != event })
		if reflect.DeepEqual(itemsOf(have)[event], want[event]) {
			continue
		}
		if err := f.setEvent(event, have, want[event]); err != nil {
			return fmt.Errorf("hooks.%s: %w", event, err)
		}
		if len(f.doc.Root.Get("hooks", event).Items()) == 0 && from.Root.Get("hooks", event) == nil {
			if err := f.prune([]string{"hooks", event}, from); err != nil {
				return err
			}
		}
	}
	return nil
}

// itemsOf returns, by event, the items that would hold those handlers and no others.
func itemsOf(handlers []handler) map[string][]any {
	items := map[string][]any{}
	for _, h := range handlers {
		item := h.group.Value().(map[string]any)
		if h.inner >= 0 {
			item["hooks"] = []any{h.node.Value()}
		}
		items[h.event] = append(items[h.event], item)
	}
	return items
}

// setEvent puts items in the place of some handlers. The other items keep
// their places where they can, since Codex knows a hook by its place.
func (f *File) setEvent(event string, old []handler, items []any) (err error) {
	hooks, path := f.doc.Root.Get("hooks"), []string{"hooks", event}
	switch {
	case hooks.Kind() != splice.Object, hooks.Get(event) != nil && hooks.Get(event).Kind() != splice.Array:
		return errors.New("hooks must be an object, with a list for each event")
	case hooks.Get(event) == nil:
		f.doc, err = f.doc.Edit(path[:1], func(editor *splice.Editor) { editor.Set(event, items) })
		return err
	}
	first := slices.IndexFunc(old, handler.alone)
	if first < 0 {
		f.doc, err = f.doc.Splice(path, len(hooks.Get(event).Items()), 0, items...)
	}
	for i, h := range slices.Backward(old) {
		switch {
		case err != nil:
		case i == first:
			f.doc, err = f.doc.Splice(path, h.item, 1, items...)
		case h.alone():
			f.doc, err = f.doc.Splice(path, h.item, 1)
		default:
			f.doc, err = f.doc.Splice([]string{"hooks", event, strconv.Itoa(h.item), "hooks"}, h.inner, 1)
		}
	}
	return err
}

// prune deletes a member, with the objects around it that hold nothing else and that an original lacks.
func (f *File) prune(path []string, original *splice.Doc) error {
	for len(path) > 1 {
		parent := path[:len(path)-1]
		if len(f.doc.Root.Get(parent...).Members()) > 1 || original.Root.Get(parent...) != nil && !isTOML(f.Path) {
			break
		}
		path = parent
	}
	return f.edit(path[:len(path)-1], func(editor *splice.Editor) { editor.Delete(path[len(path)-1]) })
}

// unhook gives the file the hook that it had before, which is usually none.
func (f *File) unhook(host Host, before *splice.Doc) error {
	if !isScript(f.Path) {
		if len(ours(host, f.doc)) == 0 {
			return nil // somebody has taken it out
		}
		return f.copyHandlers(host, before)
	}
	if _, isOurs := hostdef.ParsePlugin(f.doc.Text); isOurs {
		f.doc = before
	}
	return nil
}
