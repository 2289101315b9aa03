package schema

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// A gap is a subschema that cannot be read whole, such as one whose $ref leads nowhere. The rest of the schema
// still holds, and only a value that reaches the gap cannot be checked.

// An UnusableError says that a value could not be checked, through no fault of its own.
type UnusableError struct{ Why string }

func (e *UnusableError) Error() string { return e.Why }

// Notes pass from the tidier to the linker under keywords that the compiler keeps, and that dropInert has emptied.
// The prefix tells one from a server's own words, in a place that only a $ref leads to.
const (
	notePrefix = "\x00"
	gapNote    = "title"       // says why the subschema is a gap
	nullNote   = "description" // it offers null
)

var typeNames = []any{"null", "boolean", "object", "array", "number", "string", "integer"}

// markGaps takes out of a tidied document what would make the compiler refuse all of it.
func (t *tidier) markGaps(document any, patterns jsonschema.RegexpEngine) {
	Walk(document, func(schema map[string]any) {
		mark := func(keyword, why string) {
			schema[gapNote] = notePrefix + "its " + keyword + " " + brief(schema[keyword]) + " " + why
			delete(schema, keyword)
		}
		if reference, ok := schema["$ref"].(string); ok && !t.embeds {
			fragment, local := strings.CutPrefix(reference, "#")
			switch {
			case !local && reference != "" && t.named == nil:
				mark("$ref", "is to another document, which writehold never loads")
			case local && strings.HasPrefix(fragment, "/") && follow(document, fragment) == nil,
				local && fragment != "" && fragment[0] != '/' && !t.anchors[fragment]:
				mark("$ref", "is not found")
			}
		}
		if source, ok := schema["pattern"].(string); ok {
			if _, err := patterns(source); err != nil {
				mark("pattern", "is not a regular expression of JavaScript")
			}
		}
		names, _ := schema["type"].([]any)
		if slices.ContainsFunc(names, func(name any) bool { return !slices.Contains(typeNames, name) }) {
			mark("type", "is not one of JSON's")
		}
	})
}

var unescapeStep = strings.NewReplacer("~1", "/", "~0", "~")

// follow returns what a JSON pointer leads to, or nil.
func follow(value any, pointer string) any {
	pointer, err := url.PathUnescape(pointer)
	if err != nil {
		return nil
	}
	for _, step := range strings.Split(pointer, "/")[1:] {
		list, _ := value.([]any)
		object, _ := value.(map[string]any)
		value = object[unescapeStep.Replace(step)]
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(list) {
			value = list[i]
		}
	}
	return value
}
