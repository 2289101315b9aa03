package hosts

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/setup/hosts/splice"
)

var wrapping = Wrapping{Program: "/bin/writehold", Flags: []string{"--agent", "a"}, OAuthCarried: true}

// A laptop is a Machine in a temporary folder.
type laptop struct {
	Machine
	t       *testing.T
	backups string
}

func newLaptop(t *testing.T, env ...string) laptop {
	root := fspath.Real(t.TempDir())
	m := Machine{Home: filepath.Join(root, "home"), Dir: filepath.Join(root, "project"), OS: "linux", Env: env}
	return laptop{m, t, filepath.Join(root, "backups")}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// write makes a file in the project or, after ~/, at home.
func (l laptop) write(name, text string) string {
	l.t.Helper()
	path := l.path(l.Dir, name)
	must(l.t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(l.t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func (l laptop) read(name string) string {
	l.t.Helper()
	text, err := readText(l.path(l.Dir, name))
	must(l.t, err)
	return text
}

// change edits a file as a person would.
func (l laptop) change(name, from, to string) {
	l.t.Helper()
	text := l.read(name)
	if !strings.Contains(text, from) {
		l.t.Fatalf("no %q in\n%s", from, text)
	}
	l.write(name, strings.Replace(text, from, to, 1))
}

func (l laptop) find(from ...string) *Survey {
	l.t.Helper()
	survey := Find(l.Machine, from...)
	if len(survey.Broken) > 0 {
		l.t.Fatal(survey.Broken)
	}
	return survey
}

// entry returns the only entry of a new file.
func (l laptop) entry(name, text string) *Entry {
	l.t.Helper()
	entries := l.find(l.write(name, text)).Entries()
	if len(entries) != 1 {
		l.t.Fatalf("%d entries in %s", len(entries), text)
	}
	return entries[0]
}

func (l laptop) save(survey *Survey) (saved int) {
	l.t.Helper()
	if len(survey.Broken) > 0 {
		l.t.Fatal(survey.Broken)
	}
	for _, file := range survey.Changed() {
		must(l.t, file.Save(l.backups))
		saved++
	}
	return saved
}

// init wraps every usable entry, checking that this does not change what is trusted or run.
func (l laptop) init(from ...string) (saved int) {
	l.t.Helper()
	survey := l.find(from...)
	for _, entry := range survey.Entries() {
		if entry.Unusable != "" {
			continue
		}
		trusted := entry.Launch
		expanded, _ := entry.Expand()
		must(l.t, entry.Wrap(wrapping))
		must(l.t, survey.AllowWait(entry))
		again, _ := entry.Expand()
		equal(l.t, entry.Key+": trusted launch", entry.Launch, trusted)
		equal(l.t, entry.Key+": expanded launch", again, expanded)
		if entry.Wrapped == nil || entry.Unusable != "" {
			l.t.Fatalf("%s is not wrapped: %s", entry.Key, entry.File.doc.Text)
		}
	}
	return l.save(survey)
}

func (l laptop) undo() {
	l.t.Helper()
	survey := Undo(l.Machine, l.backups, nil)
	l.save(survey)
	survey.RemoveFolders()
}

func formatOf(name string) splice.Format {
	if isTOML(name) {
		return splice.TOML
	}
	return splice.JSONC
}

func meaning(t *testing.T, name, text string) any {
	t.Helper()
	doc, err := splice.Parse(formatOf(name), text)
	must(t, err)
	return doc.Root.Value()
}

// variants returns a file as other people and editors would save it.
func variants(name, text string) map[string]string {
	comment := "// a } \" note"
	if formatOf(name) == splice.TOML {
		comment = "# a ] \" note"
	}
	lines := strings.Split(text, "\n")
	for i := range len(lines) - 1 {
		next, line := strings.TrimSpace(lines[i+1]), lines[i]
		closes := strings.HasPrefix(next, "]") || strings.HasPrefix(next, "}")
		if closes && line != "" && strings.ContainsAny(line[len(line)-1:], `"]}e`) && !strings.Contains(line, "// ") {
			lines[i] += ","
		}
	}
	return map[string]string{
		"plain":           text,
		"BOM":             "\ufeff" + text,
		"CRLF":            strings.ReplaceAll(text, "\n", "\r\n"),
		"tabs":            strings.ReplaceAll(text, "  ", "\t"),
		"comments":        comment + "\n" + strings.ReplaceAll(text, "\n", " "+comment+"\n") + comment,
		"trailing commas": strings.Join(lines, "\n"),
		"no last newline": strings.TrimRight(text, "\n"),
	}
}

// roundTrip wraps a file, wraps it again, and undoes it: first as it was left,
// then entry by entry, as after a later edit.
func roundTrip(t *testing.T, name, text string) {
	l := newLaptop(t, "TOKEN=t")
	path := l.write(name, text)
	l.init(path)
	wrapped := l.read(name)
	onlyCRLF := func(s string) bool { return strings.Count(s, "\n") == strings.Count(s, "\r\n") }
	if strings.Contains(text, "\n") && onlyCRLF(text) && !onlyCRLF(wrapped) {
		t.Errorf("mixed line endings in %q", wrapped)
	}
	equal(t, "byte order mark", strings.HasPrefix(wrapped, "\ufeff"), strings.HasPrefix(text, "\ufeff"))
	equal(t, "files saved by wrapping again", l.init(path), 0)
	l.undo()
	equal(t, "undone", l.read(name), text)

	l.init(path)
	l.write(name, wrapped+"\n\n")
	l.undo()
	equal(t, "undone after an edit", meaning(t, name, l.read(name)), meaning(t, name, text))
	equal(t, "comments", strings.Count(l.read(name), " note"), strings.Count(text, " note"))
}
