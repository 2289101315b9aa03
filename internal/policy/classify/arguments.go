package classify

import (
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/schema"
)

// An argument is a property of a tool's input schema, at any depth.
type argument struct {
	name         string
	words        []string
	description  string
	types        vocabulary // empty if the schema does not say
	choices      []string   // of an enum
	topLevel     bool       // a condition can name only these
	required     bool
	onByDefault  bool
	fallback     string // its default, if that is text
	holdsObjects bool   // it is a list of them
}

func arguments(tool wire.Object) (all []argument) {
	root, _ := wire.DecodeObject(tool.Get("inputSchema"))
	topLevel := true
	schema.Walk(root, func(object map[string]any) {
		properties, _ := object["properties"].(map[string]any)
		required, _ := object["required"].([]any)
		for name, value := range properties {
			property, _ := value.(map[string]any)
			a := argument{name: name, words: phrase.Words(name), types: vocabulary{}, topLevel: topLevel}
			a.required = slices.Contains(required, any(name))
			a.description, _ = property["description"].(string)
			switch fallback := property["default"].(type) {
			case bool:
				a.onByDefault = fallback
			case string:
				a.onByDefault, a.fallback = fallback != "", fallback
			}
			a.readType(property, root, 0)
			if len(a.words) > 0 {
				all = append(all, a)
			}
		}
		topLevel = false
	})
	slices.SortFunc(all, func(a, b argument) int { return strings.Compare(a.name+a.description, b.name+b.description) })
	return all
}

// readType collects types and choices, through the unions and references in
// which generators wrap an optional argument or an enum.
func (a *argument) readType(property, root map[string]any, depth int) {
	for _, name := range texts(property["type"]) {
		a.types[name] = true
	}
	a.choices = append(append(a.choices, texts(property["enum"])...), texts(property["const"])...)
	items, _ := property["items"].(map[string]any)
	a.holdsObjects = a.holdsObjects || items["type"] == "object"
	if depth == 2 {
		return
	}
	for _, keyword := range []string{"anyOf", "oneOf", "allOf"} {
		branches, _ := property[keyword].([]any)
		for _, branch := range branches {
			branch, _ := branch.(map[string]any)
			a.readType(branch, root, depth+1)
		}
	}
	if reference, _ := property["$ref"].(string); strings.HasPrefix(reference, "#/") {
		target := root
		for key := range strings.SplitSeq(reference[2:], "/") {
			target, _ = target[key].(map[string]any)
		}
		a.readType(target, root, depth+1)
	}
}

// texts returns a string, or the strings of a list.
func texts(value any) (all []string) {
	list, ok := value.([]any)
	if !ok {
		list = []any{value}
	}
	for _, item := range list {
		if text, ok := item.(string); ok {
			all = append(all, text)
		}
	}
	return all
}

func (a argument) last() string { return a.words[len(a.words)-1] }

// spaced is the words of the argument's name, with a space between them.
func (a argument) spaced() string { return strings.Join(a.words, " ") }

func (a argument) isText() bool { return a.freeText() && !a.types["array"] }

func (a argument) freeText() bool {
	return len(a.choices) == 0 && (len(a.types) == 0 || a.types["string"] || a.types["array"])
}

var (
	celIdentifier = lazyregexp.Compile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	celReserved   = wordsOf(`as break const continue else false for function if import in let loop namespace null
		package return true var void while`)
)

func (a argument) plainName() bool {
	return celIdentifier().MatchString(a.name) && !celReserved[a.name]
}

// present is CEL for the argument being given.
func (a argument) present() string {
	if a.plainName() {
		return "has(args." + a.name + ")"
	}
	return "(" + strconv.Quote(a.name) + " in args)"
}

// ifPresent is CEL for the argument being given, and passing the test.
func (a argument) ifPresent(test string) string {
	if a.required {
		return test
	}
	return a.present() + " && " + test
}

// isOn is CEL for a flag being set, by its default too.
func (a argument) isOn() string {
	if a.onByDefault {
		return "(!" + a.present() + " || " + a.value() + " != false)"
	}
	return a.ifPresent(a.value() + " != false")
}

// value is CEL for the argument's value.
func (a argument) value() string {
	if a.plainName() {
		return "args." + a.name
	}
	return "args[" + strconv.Quote(a.name) + "]"
}

// quote makes a short, inert excerpt of a server's text.
func quote(text string) string { return `"` + escape.Excerpt(text, 80) + `"` }
