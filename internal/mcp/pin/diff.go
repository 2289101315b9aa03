package pin

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"

	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/wire"
)

// lineWidth is about how many bytes of a long string go on one line.
const lineWidth = 80

// Diff returns a unified diff that is safe to print, or "" if the two mean the
// same. A nil definition is empty. Each side is indented JSON with its keys and
// sets sorted, and with a long string shown as several quoted pieces, one to a
// line, so that a changed word stands out. Nothing is cut off.
func Diff(old, new *Definition) string {
	if old != nil && new != nil && old.Digest == new.Digest {
		return ""
	}
	return udiff.Unified("pinned", "listed", render(old), render(new))
}

func render(d *Definition) string {
	if d == nil {
		return ""
	}
	return escape.Block(string(appendIndented(nil, d.sorted(), "\n"))) + "\n"
}

// sorted is decoded, with the lists whose order means nothing in order.
func (d *Definition) sorted() map[string]any {
	definition := d.decoded()
	walkSchemas(definition, sortSets)
	return definition
}

// appendIndented writes a value. Margin is a line break and the value's indent.
func appendIndented(dst []byte, value any, margin string) []byte {
	inner := margin + "  "
	switch value := value.(type) {
	case map[string]any:
		separator := "{"
		for _, name := range slices.Sorted(maps.Keys(value)) {
			dst = append(wire.AppendString(append(dst, separator+inner...), name), ": "...)
			dst, separator = appendIndented(dst, value[name], inner), ","
		}
		if len(value) > 0 {
			return append(dst, margin+"}"...)
		}
	case []any:
		separator := "["
		for _, item := range value {
			dst, separator = appendIndented(append(dst, separator+inner...), item, inner), ","
		}
		if len(value) > 0 {
			return append(dst, margin+"]"...)
		}
	case string:
		for len(value) > lineWidth || strings.Contains(strings.TrimSuffix(value, "\n"), "\n") {
			end := pieceEnd(value)
			dst, value = append(wire.AppendString(dst, value[:end]), inner...), value[end:]
		}
		return wire.AppendString(dst, value)
	case json.Number:
		return append(dst, value...)
	}
	return wire.AppendCanonical(dst, value)
}

// pieceEnd prefers the end of a line or sentence to the last space that fits, so
// that an edit does not move the breaks in the rest of the text.
func pieceEnd(text string) int {
	head := text[:min(len(text), lineWidth)]
	for i := range len(head) {
		if head[i] == '\n' || i > 0 && head[i] == ' ' && head[i-1] == '.' {
			return i + 1
		}
	}
	if i := strings.LastIndexByte(head, ' '); i > 0 {
		return i + 1
	}
	end := len(head)
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return end
}
