package hosts

import (
	"errors"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// samples returns the files of testdata/wrap.txtar, and by their names how they look once wrapped.
func samples(t testing.TB) (before, after map[string]string) {
	archive, err := txtar.ParseFile("testdata/wrap.txtar")
	if err != nil {
		t.Fatal(err)
	}
	before, after = map[string]string{}, map[string]string{}
	for _, file := range archive.Files {
		text := strings.ReplaceAll(string(file.Data), "\r\n", "\n")
		if dir, name := path.Split(file.Name); dir == "wrapped/" {
			after[name] = text
		} else {
			before[name] = text
		}
	}
	return before, after
}

func TestWrap(t *testing.T) {
	before, after := samples(t)
	for name, original := range before {
		t.Run(name, func(t *testing.T) {
			l := newLaptop(t, "TOKEN=t")
			l.init(l.write(name, original))
			equal(t, "wrapped", l.read(name), after[name])
		})
		for variant, text := range variants(name, original) {
			t.Run(name+"/"+variant, func(t *testing.T) { roundTrip(t, name, text) })
		}
	}
}

func TestWaitIsAllowedInOpencodesPermissions(t *testing.T) {
	const user, allowed = "~/.config/opencode/opencode.json", `, "my_db_writehold_wait": "allow"`
	for rules, added := range map[string]string{
		`"my_db_*": "ask", "my_db_get": "allow"`:       allowed,
		`"*": "deny", "my_db_get": "ask"`:              allowed,
		`"my_db_get": "allow", "*": "deny"`:            "",
		`"*": "ask", "my_db_*": "allow"`:               "",
		`"*": "ask", "my_db_writehold_wait": "deny"`:   "",
		`"other_*": "ask", "bash": {"git *": "allow"}`: "",
	} {
		l, text := newLaptop(t), `{"permission": {`+rules+`}}`
		l.write(user, text)
		l.write("opencode.json", `{"mcp": {"my.db": {"type": "local", "command": ["srv"]}}}`)
		l.init()
		equal(t, rules, l.read(user), `{"permission": {`+rules+added+`}}`)
		equal(t, "files saved by a second run", l.init(), 0)
		l.change(user, `{"permission"`, `{"theme": "t", "permission"`)
		l.undo()
		equal(t, "undone", l.read(user), `{"theme": "t", `+text[1:])
	}
}

func TestWrapNames(t *testing.T) {
	l := newLaptop(t)
	e := l.entry(".mcp.json", `{"mcpServers": {"--config ${X}*": {"command": "srv", "args": ["--", "--url", "x"]}}}`)
	for _, w := range []Wrapping{{Program: "writehold", Name: "-x"}, {Program: "writehold", Name: "${X}"}, {Program: "/bin/wh"}} {
		if e.Wrap(w) == nil {
			t.Errorf("%+v was accepted", w)
		}
	}
	must(t, e.Wrap(Wrapping{Program: `C:\bin\Writehold.exe`}))
	equal(t, "name", e.Wrapped.Name, "config-X")
	equal(t, "command", e.Launch.Command, []string{"srv", "--", "--url", "x"})

	moved := Wrapping{Program: "writehold", Name: "two words", Flags: []string{"--trust-config", "--anchor=d", "--agent", "a"}}
	must(t, e.Wrap(moved))
	equal(t, "wrapping", *e.Wrapped, moved)
	equal(t, "command", e.Launch.Command, []string{"srv", "--", "--url", "x"})
}

func TestWrapLeavesAlone(t *testing.T) {
	l := newLaptop(t)
	for _, args := range []string{`"run"`, `"--config", "c.yaml", "run", "db"`, `"connect", "https://example.com/mcp"`} {
		e := l.entry(".mcp.json", `{"mcpServers": {"s": {"command": "writehold", "args": [`+args+`]}}}`)
		must(t, e.Wrap(wrapping))
		if e.Wrapped == nil || e.File.Diff() != "" {
			t.Errorf("%s: wrapped %v, diff %s", args, e.Wrapped, e.File.Diff())
		}
	}
	e := l.entry(".mcp.json", `{"mcpServers": {"s": {"url": "https://example.com", "oauth": {"clientId": "c"}}}}`)
	if err := e.Wrap(Wrapping{Program: "writehold"}); !errors.Is(err, errOAuth) || e.File.Diff() != "" {
		t.Errorf("sign-in settings were dropped: %v", err)
	}
	e = l.entry(".mcp.json", `{"mcpServers": {"s": {"url": "https://example.com", "headers": {}, "headers": {}}}}`)
	if err := e.Wrap(wrapping); err == nil || e.File.Diff() != "" {
		t.Errorf("a key given twice was edited: %v", err)
	}
}

// FuzzEdits checks that whatever can be read is wrapped faithfully or refused, and can be taken back.
func FuzzEdits(f *testing.F) {
	before, _ := samples(f)
	for name, text := range before {
		f.Add(name, text)
	}
	f.Fuzz(func(t *testing.T, name, text string) {
		if before[name] == "" {
			t.Skip()
		}
		at := Machine{}.locate(string(filepath.Separator) + name)
		file := &File{Path: name, Host: at.host}
		original, err := file.parse(text)
		if err != nil {
			return
		}
		file.saved, file.doc, file.Entries = original, original, file.entriesIn(original)
		for _, e := range file.Entries {
			trusted, wasWrapped := e.Launch, e.Wrapped != nil
			if e.Wrap(wrapping) != nil {
				continue
			}
			equal(t, "launch", e.Launch, trusted)
			wrapped := file.doc.Text
			must(t, e.Wrap(wrapping))
			equal(t, "wrapped again", file.doc.Text, wrapped)
			if e.Wrapped == nil || wasWrapped {
				equal(t, "wrapped", e.Wrapped != nil, true)
				return
			}
		}
		file.Diff()
		must(t, file.takeBack(file.journal, original))
		was, now := file.entriesIn(original), file.entriesIn(file.doc)
		equal(t, "entries", len(now), len(was))
		for i, e := range now {
			equal(t, "launch", e.Launch, was[i].Launch)
			equal(t, "wrapped", e.Wrapped, was[i].Wrapped)
		}
	})
}
