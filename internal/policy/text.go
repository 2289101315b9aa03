package policy

import (
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/policy/patch"
	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/policy/request"
	"github.com/writehold/writehold/internal/policy/shell"
	"github.com/writehold/writehold/internal/policy/sql"
)

// A Text is what a call's arguments say, before any look at the roots or the disk.
type Text struct {
	reading.Reading
	Place reading.Place // with the call's own workdir

	// At most one of these is set.
	Shell *shell.Script
	SQL   *sql.Script
	Patch *patch.Patch
}

// Text parses the call, once. The caller must not change the result.
func (t *Tool) Text(facts Facts) *Text {
	if facts.Memo != nil && facts.Memo.text != nil {
		return facts.Memo.text
	}
	vars := &variables{Facts{Args: facts.Args}, t}
	text := &Text{Place: t.withWorkdir(vars, facts.Place)}
	switch {
	case t.site.IsSite():
		text.Reading = request.Read(t.site.Speaks, t.name, facts.Args)
	case t.patch != nil:
		text.readPatch(t.patch.evaluate(vars))
	case t.shell != nil:
		text.readShell(t.shell.evaluate(vars))
	case t.sql != nil:
		text.readSQL(t.sql.evaluate(vars), sql.Dialect(t.Dialect))
	}
	if t.Disputed {
		text.Add(reading.NotUnderstood, "matches entries of the policy that disagree on how to read it")
	}
	if !t.site.IsSite() {
		t.readArguments(text, facts.Args)
	}
	if facts.Memo != nil {
		facts.Memo.text = text
	}
	return text
}

// readShell takes a command line, or a list of a program and its arguments.
func (text *Text) readShell(value ref.Val) {
	words, areTexts := textsOf(value)
	switch line, isLine := value.(types.String); {
	case isLine:
		text.Shell = shell.Read(string(line), text.Place)
	case areTexts:
		text.Shell = shell.ReadArgv(words, text.Place)
	default:
		text.Add(reading.NotUnderstood, "has no command where the policy says that it is")
		return
	}
	text.Reading = text.Shell.Reading
	for i, file := range text.Files {
		text.Files[i].Path = text.Place.FromShell(file.Path)
	}
}

// readSQL takes one text, or a list of texts that the tool runs one after another.
func (text *Text) readSQL(value ref.Val, dialect sql.Dialect) {
	texts, areTexts := textsOf(value)
	if !areTexts {
		text.Add(reading.NotUnderstood, "has no SQL where the policy says that it is")
		return
	}
	text.SQL = sql.Read(strings.Join(texts, "\n;\n"), dialect)
	text.Reading = text.SQL.Reading
	for i := 0; len(texts) > 1 && i < len(texts) && text.Understood(); i++ {
		text.Join(sql.Read(texts[i], dialect).Reading) // a quote that one leaves open must not hide the next
	}
}

func (text *Text) readPatch(value ref.Val) {
	written, isText := value.(types.String)
	if !isText {
		text.Add(reading.NotUnderstood, "has no patch where the policy says that it is")
		return
	}
	text.Patch = patch.Read(string(written), text.Place)
	text.Reading = text.Patch.Reading
}

// PlaceOf returns where a call runs. A server's file tools each have their own idea of a relative path.
func (t *Tool) PlaceOf(paths *call.Paths) reading.Place {
	if t.shell == nil && t.workdir == nil && !t.file.Servers[t.server].Intents {
		return reading.Place{Home: paths.Home}
	}
	return reading.Place{Dir: paths.Dir, Home: paths.Home}
}

// withWorkdir applies workdir. A call that leaves its argument out runs where the requester is.
func (t *Tool) withWorkdir(vars *variables, place reading.Place) reading.Place {
	if t.workdir == nil {
		return place
	}
	given := slices.ContainsFunc(t.workdir.reads(), func(f field) bool {
		return len(f) > 1 && vars.facts.Args[f[1]] != nil
	})
	dir, isText := t.workdir.evaluate(vars).(types.String)
	switch {
	case isText && dir != "":
		place.Dir = place.Path(string(dir))
	case given && !isText:
		place.Dir = ""
	}
	if !reading.IsAbsolute(place.Dir) {
		place.Dir = ""
	}
	return place
}

// Redirections returns the files that a command writes with > and the like, or in which it saves a download.
func (text *Text) Redirections() (paths []string) {
	if text.Shell != nil {
		for _, path := range text.Shell.Redirections {
			paths = append(paths, text.Place.FromShell(path))
		}
	}
	return paths
}

// Writes returns every file that a command names and changes, by a redirection or an argument.
// For a wildcard it has the folder before that, with a slash at its end.
func (text *Text) Writes() []string {
	paths := text.Redirections()
	for _, file := range text.Files {
		if fixed, _ := file.Fixed(); text.Shell != nil && (file.Use == reading.Writes || file.Use == reading.Deletes) {
			paths = append(paths, fixed)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(paths)))
}

// withPaths makes an item of each path, as rules see it.
func withPaths(paths []string) (items []any) {
	for _, path := range paths {
		items = append(items, map[string]any{"path": path})
	}
	return items
}

// parts returns the commands or statements, as rules see them.
func (text *Text) parts() (parts []any) {
	add := func(part map[string]any, changes, external, destructive bool) {
		class, effects := classOfPart(changes, external, destructive)
		part["class"], part["effects"] = string(class), texts(effects)
		parts = append(parts, part)
	}
	if text.Shell != nil {
		for _, c := range text.Shell.Commands {
			part := map[string]any{
				"program": c.Program, "args": c.Args, "name": c.Name, "flags": c.Flags, "operands": c.Operands,
			}
			add(part, c.Changes, c.External, c.Destructive)
		}
	}
	if text.SQL != nil {
		for _, s := range text.SQL.Statements {
			part := map[string]any{"kind": s.Kind, "tables": s.Tables, "writes": s.Writes}
			add(part, s.Changes, false, s.Destructive)
		}
	}
	return parts
}
