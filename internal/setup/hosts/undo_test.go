package hosts

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/lib/fspath"
)

func TestUndoKeepsLaterEdits(t *testing.T) {
	before, _ := samples(t)
	for _, test := range []struct {
		name, file string
		edits      []string // pairs of old and new text, which fit the file whether it is wrapped or not
		exact      bool
	}{
		{"another setting", "claude-code.json", []string{"12345678901234567890", "1"}, true},
		{"a comment", "codex.toml", []string{"# keep", "# kept"}, true},
		{"a rotated token", "claude-code.json", []string{"made-up-token", "new-token", `"info"`, `"debug"`}, false},
		{"a rotated key", "codex.toml", []string{"made-up-key", "new-key", "example.com/mcp", "example.org/mcp"}, false},
		{"a key in the url", "gemini.json", []string{"made-up-key", "new-key"}, false},
		{"an argument", "claude-code.json", []string{`"${ROOT:-/srv}"`, `"/a", "/b"`}, false},
		{"a renamed entry", "cline.json", []string{`"flat": `, `"renamed": `, `"get"`, `"get", "list"`}, false},
		{"a new entry", "opencode.json", []string{`"mcp": {`, `"mcp": {"own": {"command": ["writehold", "run", "own", "--", "x"]},`}, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			l := newLaptop(t)
			l.init(l.write(test.file, before[test.file]))
			want := "want-" + test.file
			l.write(want, before[test.file])
			for i := 0; i < len(test.edits); i += 2 {
				l.change(test.file, test.edits[i], test.edits[i+1])
				l.change(want, test.edits[i], test.edits[i+1])
			}
			l.undo()
			equal(t, "meaning", meaning(t, test.file, l.read(test.file)), meaning(t, want, l.read(want)))
			if test.exact {
				equal(t, "text", l.read(test.file), l.read(want))
			}
		})
	}
}

func TestUndoSeveralRounds(t *testing.T) {
	const name, original = ".mcp.json", `{"mcpServers": {"a": {"command": "npx", "args": ["a@latest"]}}}`
	for _, edited := range []bool{false, true} {
		l := newLaptop(t)
		l.write(name, original)
		l.init()
		want := original
		if edited {
			const added = `{"b": {"command": "b"}, "a"`
			l.change(name, `{"a"`, added)
			want = strings.Replace(want, `{"a"`, added, 1)
			l.init()
		}
		survey := l.find()
		for _, e := range survey.Entries() {
			must(t, e.Wrap(Wrapping{Program: "/new/writehold"}))
			if e.Floating != nil {
				must(t, e.SetVersion("1.0.0"))
			}
		}
		l.save(survey)
		if edited {
			l.change(name, `{"mcpServers"`, `{"x": 1, "mcpServers"`)
			want = `{"x": 1, ` + want[1:]
		}
		l.undo()
		equal(t, "undone", l.read(name), want)
		left, err := os.ReadDir(l.backups)
		must(t, err)
		equal(t, "backups left", len(left), 0)
	}
}

func TestUndoRefuses(t *testing.T) {
	const name = ".codex/config.toml"
	for edit, want := range map[string]string{"[cut": "line ", "env = { A = 'b' }": "Codex refuses"} {
		l := newLaptop(t)
		other := l.write(".mcp.json", command("srv"))
		l.write(name, "[mcp_servers.s]\nurl = 'https://example.com'\n")
		l.init()
		l.write(name, l.read(name)+edit)
		survey := Undo(l.Machine, l.backups, nil)
		if len(survey.Files) != 1 || len(survey.Broken) != 1 || !strings.Contains(survey.Broken[0].Error(), want) {
			t.Errorf("%s: %d files, broken %v", edit, len(survey.Files), survey.Broken)
		}
		l.save(Undo(l.Machine, l.backups, nil, other))
		equal(t, "the named file", l.read(other), command("srv"))
	}
}

func TestSaveRefuses(t *testing.T) {
	l := newLaptop(t)
	e := l.entry(".mcp.json", command("srv"))
	must(t, e.Wrap(wrapping))
	for _, backups := range []string{"", l.write("a-file", "")} {
		if e.File.Save(backups) == nil || l.read(".mcp.json") != command("srv") {
			t.Errorf("saved without a backup in %q", backups)
		}
	}
	l.write(".mcp.json", command("new"))
	if err := e.File.Save(l.backups); !errors.Is(err, errChanged) || l.read(".mcp.json") != command("new") {
		t.Errorf("saved over a newer file: %v", err)
	}
	equal(t, "files to undo", len(Undo(l.Machine, l.backups, nil).Files), 0)
}

func TestSaveKeepsModeAndLink(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes")
	}
	l := newLaptop(t)
	target, link := l.write("dotfiles/mcp.json", command("srv")), filepath.Join(l.Dir, ".mcp.json")
	must(t, os.Chmod(target, 0o640))
	must(t, os.Symlink(target, link))
	l.init()
	info, err := os.Stat(target)
	must(t, err)
	equal(t, "mode", info.Mode(), 0o640)
	equal(t, "link", fspath.Real(link), target)
	equal(t, "wrapped", strings.Contains(l.read(target), "writehold"), true)
	beside, _ := os.ReadDir(filepath.Dir(target))
	equal(t, "files beside it", len(beside), 1)
	must(t, filepath.Walk(l.backups, func(path string, info fs.FileInfo, err error) error {
		equal(t, path+" is open to others", info.Mode().Perm()&0o077, 0)
		return err
	}))
	l.undo()
	equal(t, "undone", l.read(target), command("srv"))
	equal(t, "link", fspath.Real(link), target)
}
