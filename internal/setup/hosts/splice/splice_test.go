package splice

import (
	"errors"
	"reflect"
	"strings"
	"testing"
)

func TestEdit(t *testing.T) {
	set := func(e *Editor) { e.Set("n", "v\x7f\"") }
	remove := func(e *Editor) { e.Delete("x") }
	list := func(e *Editor) { e.SetList("x", []string{"a", "n", "c"}) }
	const v = `"v\u007f\""`
	for _, test := range []struct {
		format        Format
		edit          func(*Editor)
		before, after string
	}{
		{JSONC, set, `{"o": {}}`, `{"o": {"n": ` + v + `}}`},
		{JSONC, set, "{\"o\": {\r\n\t\"x\": 1 // c\r\n}}", "{\"o\": {\r\n\t\"x\": 1, // c\r\n\t\"n\": " + v + "\r\n}}"},
		{JSONC, set, `{"o": {"x": 1 /* , */,}}`, `{"o": {"x": 1 /* , */, "n": ` + v + `,}}`},
		{JSONC, remove, `{"o": {"x": 1, "y": 2}}`, `{"o": {"y": 2}}`},
		{JSONC, remove, "{\"o\": {\n \"y\": 2, // c\n \"x\": 1\n}}", "{\"o\": {\n \"y\": 2 // c\n}}"},
		{JSONC, remove, "{\"o\": {\n \"x\": [ // c\n 1]\n}}", "{\"o\": {\n // c\n}}"},
		{JSONC, list, `{"o": {"x": ["\u0061", "b", "b", "c"]}}`, `{"o": {"x": ["\u0061", "n", "c"]}}`},
		{TOML, set, "[o]\n  x = 1 # c\n[o.t]\n", "[o]\n  x = 1 # c\n  n = " + v + "\n[o.t]\n"},
		{TOML, set, "'o' . x = 1", "'o' . x = 1\n'o' . n = " + v},
		{TOML, remove, "[o]\ny = 2\n[ o.x ]\n# c\na = 1\n[p]\n[o.x.z]\n", "[o]\ny = 2\n# c\n[p]\n"},
		{TOML, list, "o = { x = ['a', [[], {}], '''c'''] }", `o = { x = ['a', "n", '''c'''] }`},
	} {
		doc, err := Parse(test.format, test.before)
		if err == nil {
			doc, err = doc.Edit([]string{"o"}, test.edit)
		}
		if err != nil {
			t.Errorf("%q: %v", test.before, err)
		} else if doc.Text != test.after {
			t.Errorf("%q:\n got %q\nwant %q", test.before, doc.Text, test.after)
		}
	}
}

func TestEditsLeaveTheTreeThatParsingWouldGive(t *testing.T) {
	doc, err := Parse(JSONC, "\ufeff // c\n"+`{"a": {"x": 1}, "p": {"q": 0, "q": {"x": [1]},
		"r": {"s": [{"t": "u"}]}}, "z": {"x": "y"}}`)
	if err != nil {
		t.Fatal(err)
	}
	var places func(*Node) []span
	places = func(n *Node) []span {
		all := []span{n.key, n.value}
		for _, child := range append(n.Members(), n.Items()...) {
			all = append(all, places(child)...)
		}
		return all
	}
	upper := func(_, text string, _ bool) string { return strings.ToUpper(text) }
	for i, path := range [][]string{{"p", "q"}, {"a"}, {"p", "r"}, {"z"}, {"p", "q"}, {"a"}, {}, {"z"}} {
		earlier, was := doc, places(doc.Root)
		if doc, err = doc.Edit(path, func(e *Editor) { e.Set("x", strings.Repeat("v", i*7%10)) }); err != nil {
			t.Fatal(err)
		}
		parsed, err := Parse(JSONC, doc.Text)
		if err != nil || !reflect.DeepEqual(places(doc.Root), places(parsed.Root)) ||
			!reflect.DeepEqual(doc.Root.Value(), parsed.Root.Value()) || doc.Redact(upper) != parsed.Redact(upper) {
			t.Fatalf("after edit %d the tree is not that of %s (%v)", i, doc.Text, err)
		}
		if !reflect.DeepEqual(places(earlier.Root), was) {
			t.Fatalf("edit %d changed the document that it was made from", i)
		}
	}
}

func TestEditChecksItsResult(t *testing.T) {
	doc, err := Parse(JSONC, `{"x": 1, "x": 2 /* c */}`)
	if err != nil {
		t.Fatal(err)
	}
	for name, edit := range map[string]func(*Editor){
		"a hidden value shows": func(e *Editor) { e.Delete("x") },
		"a comment is lost":    func(e *Editor) { e.replace(change{span{16, 23}, ""}) },
	} {
		if _, err := doc.Edit(nil, edit); !errors.Is(err, errLayout) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
