package narrow

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/wire"
)

// This file writes CEL. Whatever comes from a call goes through quote, and so stays text.

var identifier = lazyregexp.Compile(`^[A-Za-z_]\w*$`)

// step selects a member, whatever its name is.
func step(name string) string {
	if identifier().MatchString(name) && !slices.Contains([]string{"in", "true", "false", "null"}, name) {
		return "." + name
	}
	return "[" + quote(name) + "]"
}

func argument(name string) string { return "args" + step(name) }

// field takes a grant's name for one, such as total, payment.total or preview.total.
func field(name string) string {
	text := "args"
	if rest, ok := strings.CutPrefix(name, "preview."); ok {
		text, name = "preview", rest
	}
	for part := range strings.SplitSeq(name, ".") {
		text += step(part)
	}
	return text
}

// quote writes a text in CEL, with nothing hidden in it.
func quote(text string) string {
	if strings.ContainsFunc(text, escape.Hidden) {
		return strconv.QuoteToASCII(text)
	}
	return strconv.Quote(text)
}

func list(texts []string) string { return "[" + config.JoinEach(texts, quote) + "]" }

// literal writes a value of a call in CEL.
func literal(value any) string {
	var parts []string
	switch value := value.(type) {
	case string:
		return quote(value)
	case json.Number:
		return string(value)
	case []any:
		for _, item := range value {
			parts = append(parts, literal(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, quote(name)+": "+literal(value[name]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return string(wire.AppendCanonical(nil, value))
}

// oneOf tests a value against literals.
func oneOf(value string, literals []string) string {
	if len(literals) == 1 {
		return value + " == " + literals[0]
	}
	return value + " in [" + strings.Join(literals, ", ") + "]"
}

func quoteEach(texts []string) (literals []string) {
	for _, text := range texts {
		literals = append(literals, quote(text))
	}
	return literals
}

// either joins tests with ||, in brackets if there are several.
func either(tests ...string) string {
	if len(tests) == 1 {
		return tests[0]
	}
	return "(" + strings.Join(tests, " || ") + ")"
}

// lineWidth is where a condition is folded.
const lineWidth = 100

// fold breaks a condition's long lines after a comma or an operator, and never inside a text.
// YAML makes a space of each break again.
func fold(when string) string {
	folded, start, last, inText := []byte(when), 0, -1, false
	for i := 0; i < len(folded); i++ {
		switch c := folded[i]; {
		case inText && c == '\\':
			i++
		case c == '"':
			inText = !inText
		case c == '\n':
			start, last = i, -1
		case c == ' ' && !inText && strings.ContainsRune(",&|", rune(folded[i-1])):
			last = i
		}
		if i-start > lineWidth && last > 0 {
			folded[last], start, last = '\n', last, -1
		}
	}
	return string(folded)
}

func sorted(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }
