package splice

import (
	"errors"
	"reflect"
	"testing"
)

// Any file is refused with its line, or takes an edit that changes one value alone, or declines it.
func FuzzEdit(f *testing.F) {
	f.Add(false, "\ufeff{ // note\r\n \"s\": {\"x\": [1, {}], /* c */ \"y\": \"\\u00e9\",},}", "x")
	f.Add(true, "top = 1 # note\n[s]\nx = [ 'a', # c\n \"b\" ]\ny.z = {a = 1979-05-27}\n[[s.t]]\nu = '''\n'''\n", "y")
	f.Add(true, "s = { x = 1, 'y'.z = [] }", "new")
	f.Fuzz(func(t *testing.T, isTOML bool, text, key string) {
		format := JSONC
		if isTOML {
			format = TOML
		}
		doc, err := Parse(format, text)
		if _, located := errors.AsType[*SyntaxError](err); located {
			return
		} else if err != nil {
			t.Fatal(err)
		}
		for _, remove := range []bool{false, true} {
			edited, err := doc.Edit([]string{"s"}, func(e *Editor) {
				if remove {
					e.Delete(key)
				} else {
					e.Set(key, text)
				}
			})
			if err != nil {
				continue
			}
			want := doc.Root.Value().(map[string]any)
			want["s"].(map[string]any)[key] = text
			if remove {
				delete(want["s"].(map[string]any), key)
			}
			if again, err := Parse(format, edited.Text); err != nil || !reflect.DeepEqual(again.Root.Value(), want) {
				t.Errorf("%q became %q (%v)", text, edited.Text, err)
			}
		}
	})
}
