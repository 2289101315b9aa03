package hostdef

import (
	"reflect"
	"testing"
	"unicode/utf8"
)

func FuzzACommandIsReadBackAsItself(f *testing.F) {
	f.Add(`--state=/a b/it's "$HOME"\;’`)
	f.Add(`{"command":"& \"C:\\a b\\writehold.exe\" hook codex; exit 2"}`)
	f.Fuzz(func(t *testing.T, word string) {
		ParseHandler([]byte(word))
		ParsePlugin(word)
		if !utf8.ValidString(word) { // no JSON file can hold it
			return
		}
		want := Command{"/bin/writehold", Codex, []string{word}}
		line := want.line(Codex, "linux")
		got, _ := ParseHandler([]byte(encode(map[string]string{"command": line + shOrPowerShell.text("linux")})))
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s is read as %q", line, got)
		}
	})
}
