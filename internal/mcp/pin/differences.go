package pin

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/wire"
)

// A Difference is one place in which two definitions differ. It says as much as Diff in fewer lines, and is
// equal for all tools that changed alike. It quotes a server: whatever displays it must escape it.
type Difference struct {
	Place    string // such as "description" or "argument path.maxLength"
	Old, New string // empty if there is nothing; "…" stands for a part that both have
}

// Differences returns every place in which two definitions of a tool differ.
func Differences(old, new *Definition) []Difference {
	found := differ(nil, old.sorted(), new.sorted())
	for i, d := range found {
		if d.Place == "title" && strings.EqualFold(d.New, inline(strings.ReplaceAll(new.Name, "_", " "))) {
			found[i].New = "the tool's name, as words"
		}
	}
	return found
}

// Outline returns the whole of a definition but its name: a line for its
// description, one for each argument, and one for the rest.
func Outline(d *Definition) (lines []string) {
	rest := d.sorted()
	delete(rest, "name")
	for _, key := range []string{"description", "instructions"} {
		if text, ok := rest[key].(string); ok {
			lines = append(lines, inline(text))
			delete(rest, key)
		}
	}
	input, _ := rest["inputSchema"].(map[string]any)
	if arguments, ok := input["properties"].(map[string]any); ok {
		for _, name := range slices.Sorted(maps.Keys(arguments)) {
			lines = append(lines, "argument "+keyText(name)+": "+inline(arguments[name]))
		}
		delete(input, "properties")
	}
	if len(input) == 1 && input["type"] == "object" { // which every tool has
		delete(rest, "inputSchema")
	}
	if len(rest) > 0 {
		lines = append(lines, members(rest))
	}
	return lines
}

func differ(path []string, old, new map[string]any) (found []Difference) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(new))
	slices.Sort(keys)
	for _, key := range slices.Compact(keys) {
		here := append(slices.Clip(path), keyText(key))
		before, had := old[key]
		after, has := new[key]
		objectBefore, wasObject := before.(map[string]any)
		objectAfter, isObject := after.(map[string]any)
		switch {
		case !had:
			found = append(found, Difference{Place: placeText(here), New: inline(after)})
		case !has:
			found = append(found, Difference{Place: placeText(here), Old: inline(before)})
		case wasObject && isObject:
			found = append(found, differ(here, objectBefore, objectAfter)...)
		case !bytes.Equal(wire.AppendCanonical(nil, before), wire.AppendCanonical(nil, after)):
			d := Difference{Place: placeText(here)}
			d.Old, d.New = changedParts(before, after)
			found = append(found, d)
		}
	}
	return found
}

// changedParts leaves out the sentences with which both texts begin and end.
func changedParts(before, after any) (old, new string) {
	textBefore, wasText := before.(string)
	textAfter, isText := after.(string)
	if !wasText || !isText {
		return inline(before), inline(after)
	}
	a, b := sentences(textBefore), sentences(textAfter)
	var head, tail string
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b, head = a[1:], b[1:], "… "
	}
	for len(a) > 0 && len(b) > 0 && a[len(a)-1] == b[len(b)-1] {
		a, b, tail = a[:len(a)-1], b[:len(b)-1], " …"
	}
	quote := func(part []string) string {
		if len(part) == 0 {
			return ""
		}
		return head + inline(strings.Join(part, "")) + tail
	}
	return quote(a), quote(b)
}

// sentences splits text so that a space belongs to the sentence after it, and adding one changes no other.
func sentences(text string) (all []string) {
	start := 0
	for i := 1; i < len(text); i++ {
		if text[i] == '\n' || text[i] == ' ' && text[i-1] == '.' {
			all, start = append(all, text[start:i]), i
		}
	}
	return append(all, text[start:])
}

func placeText(path []string) string {
	place := strings.Join(path, ".")
	if argument, ok := strings.CutPrefix(place, "inputSchema.properties."); ok {
		return "argument " + argument
	}
	return place
}

var plainKey = lazyregexp.Compile(`^[\w$-]+$`)

// keyText quotes a key that could pass for anything else.
func keyText(key string) string {
	if plainKey().MatchString(key) {
		return key
	}
	return inline(key)
}

// inline writes a value on one line, with spaces at which it can be broken.
func inline(value any) string {
	switch value := value.(type) {
	case map[string]any:
		return "{" + members(value) + "}"
	case []any:
		items := make([]string, len(value))
		for i, item := range value {
			items[i] = inline(item)
		}
		return "[" + strings.Join(items, ", ") + "]"
	case string:
		return string(wire.AppendString(nil, value))
	case json.Number:
		return string(value)
	}
	return string(wire.AppendCanonical(nil, value))
}

func members(object map[string]any) string {
	var all []string
	for _, key := range slices.Sorted(maps.Keys(object)) {
		all = append(all, keyText(key)+": "+inline(object[key]))
	}
	return strings.Join(all, ", ")
}
