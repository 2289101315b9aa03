package change

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
)

// visible spells out hidden characters. Without the brackets, swapping the six
// characters \u200b for the one that they name would look like no change.
func visible(text string) string {
	spelt := func(r rune) bool { return r != '\t' && escape.Hidden(r) || r == '⟨' }
	if !strings.ContainsFunc(text, spelt) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if !spelt(r) {
			out.WriteRune(r)
			continue
		}
		out.WriteRune('⟨')
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
		out.WriteRune('⟩')
	}
	return out.String()
}

// oneLine is visible for text whose line breaks and spacing mean nothing.
func oneLine(text string) string { return visible(phrase.OneLine(text)) }

// display shows a value, and nothing for an absent one. Text has quotes only
// where it could be misread without them.
func display(value wire.Value) string {
	text, isText := wire.Unquote(value)
	if isText && text != "" && text == strings.TrimSpace(text) && !strings.ContainsAny(text, "\t\r\n") && text[0] != '"' {
		return visible(text)
	}
	return asJSON(value)
}

// asJSON shows a value on one line, with its digits.
func asJSON(value wire.Value) string {
	compact, _ := jsontext.AppendFormat(nil, value) // values here are strict JSON, or absent
	return visible(string(compact))
}

var plainName = lazyregexp.Compile(`^[\pL\pN_$@-]+$`)

// join extends a path by a name, in quotes if it could pass for a path itself.
func join(path, name string) string {
	if !plainName().MatchString(name) {
		name = string(wire.String(name))
	}
	if path == "" {
		return visible(name)
	}
	return clip(path) + "." + visible(name)
}

func index(path string, i int) string { return clip(path) + "[" + strconv.Itoa(i) + "]" }

// maxPath bounds the part of a path that is repeated for every value below it.
const maxPath = 200

func clip(path string) string {
	if len(path) <= maxPath {
		return path
	}
	return "⟨…⟩" + path[runeStart(path, len(path)-maxPath/2):]
}
