// Package wellknown holds previews, scopes and undos for the writes of well-known servers.
// It knows a tool by its name and arguments, whatever its server is called.
package wellknown

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
)

// An Entry is what a policy can say of one well-known tool.
type Entry struct {
	Scope   []string
	Preview *config.Preview // may be nil; must not be changed
	Undo    *config.Undo    // likewise; it goes with the Preview
	OnDisk  bool            // its Scope names paths on the server's own disk

	DestructiveWhen string // CEL for calls that discard work, though the tool's definition does not show it

	tool  string
	takes string // the arguments that it must have
	// A diff that rests on what the tool does with all of its arguments is wrong
	// for a namesake with one more, such as a mode of append.
	only   bool
	beside string // a tool that its server must also have
}

// For returns the entry for a tool, given the input schemas of all of its
// server's tools. It is nil for a tool that is not well known.
func For(tool string, schemas map[string]wire.Value) *Entry {
	for _, e := range all() {
		if e.tool == tool && e.fits(schemas) {
			if e.Undo != nil && e.Undo.Tool != "" && !e.undoFits(schemas) {
				e.Undo = nil
			}
			return &e
		}
	}
	return nil
}

func all() []Entry { return slices.Concat(filesystem, memory, github, git(), playwright()) }

func (e Entry) fits(schemas map[string]wire.Value) bool {
	takes := strings.Fields(e.takes)
	declared, _ := argumentsOf(schemas[e.tool])
	if !within(takes, declared) || e.only && !within(declared, takes) {
		return false
	}
	if e.Preview == nil {
		return schemas[e.beside] != nil
	}
	given := slices.Collect(maps.Keys(e.Preview.Args))
	declared, required := argumentsOf(schemas[e.Preview.Tool])
	return within(given, declared) && within(required, given)
}

func (e Entry) undoFits(schemas map[string]wire.Value) bool {
	given := slices.AppendSeq(slices.Clone(e.Undo.Restore), maps.Keys(e.Undo.Args))
	declared, required := argumentsOf(schemas[e.Undo.Tool])
	return within(given, declared) && within(required, given)
}

func argumentsOf(schema wire.Value) (declared, required []string) {
	object, _ := wire.ParseObject(schema)
	for _, property := range object.Object("properties") {
		declared = append(declared, property.Name)
	}
	names, _ := wire.ParseArray(object.Get("required"))
	for _, name := range names {
		text, _ := wire.Unquote(name)
		required = append(required, text)
	}
	return declared, required
}

func within(some, all []string) bool {
	return !slices.ContainsFunc(some, func(name string) bool { return !slices.Contains(all, name) })
}

// ScopeWith returns the entry's scope, unless that is in a preview which the tool does not get. E may be nil.
func (e *Entry) ScopeWith(previewed bool) []string {
	if e == nil || e.Scope == nil || !previewed && strings.HasPrefix(e.Scope[0], "preview.") {
		return nil
	}
	return e.Scope
}

// YAML returns the entry's scope, and perhaps its preview and undo, as lines of a tool's entry. E may be nil.
func (e *Entry) YAML(previewed bool) (text string) {
	if scope := e.ScopeWith(previewed); scope != nil {
		text = "scope: [" + strings.Join(scope, ", ") + "]\n"
	}
	if previewed && e != nil && e.Preview != nil {
		text += previewYAML(e.Preview)
	}
	if previewed && e != nil && e.Undo != nil {
		text += undoYAML(e.Undo)
	}
	return text
}

func previewYAML(p *config.Preview) string {
	text := fmt.Sprintf("preview:\n  tool: %s\n  args: %s\n", config.Quote(p.Tool), argumentsYAML(p.Args))
	if p.Ignore != nil {
		text += "  ignore: [" + config.JoinEach(p.Ignore, config.Quote) + "]\n"
	}
	return text + keysYAML([][2]string{
		{"take", p.Take}, {"creates", p.Creates}, {"missing", p.Missing},
		{"before", p.Before}, {"after", p.After}, {"edits", p.Edits},
	})
}

func argumentsYAML(args map[string]string) string {
	argument := func(name string) string { return name + ": " + config.Quote(args[name]) }
	return "{" + config.JoinEach(slices.Sorted(maps.Keys(args)), argument) + "}"
}

// keysYAML returns a line for each key that has a value.
func keysYAML(keys [][2]string) (text string) {
	for _, key := range keys {
		if key[1] != "" {
			text += "  " + key[0] + ": " + config.Quote(key[1]) + "\n"
		}
	}
	return text
}
