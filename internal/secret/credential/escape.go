package credential

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/writehold/writehold/internal/lib/wire"
)

// unescape undoes JSON's escapes, however often they were applied, by taking a
// run of backslashes for one. If origins is not nil it gets the offset in text
// of each byte of the result, and of its end.
func unescape(text string, origins *[]int) string {
	var plain strings.Builder
	plain.Grow(len(text))
	for at := 0; at < len(text); {
		n, step := strings.IndexByte(text[at:], '\\'), 1
		if n < 0 {
			n = len(text) - at
		}
		before := plain.Len()
		if n > 0 {
			plain.WriteString(text[at : at+n])
		} else {
			var r rune
			r, n = escapeAt(text[at:])
			if r >= 0 {
				plain.WriteRune(r)
			}
			step = 0
		}
		for i := 0; origins != nil && i < plain.Len()-before; i++ {
			*origins = append(*origins, at+i*step)
		}
		at += n
	}
	if origins != nil {
		*origins = append(*origins, len(text))
	}
	return plain.String()
}

// escapeAt reads the escape that text starts with. Backslashes that only quote
// the next character give -1.
func escapeAt(text string) (r rune, size int) {
	r, size = codeUnitAt(text)
	if utf16.IsSurrogate(r) {
		low, more := codeUnitAt(text[size:])
		r = utf16.DecodeRune(r, low)
		if r != utf8.RuneError {
			size += more
		}
	}
	return r, size
}

func codeUnitAt(text string) (r rune, size int) {
	rest := strings.TrimLeft(text, `\`)
	size = len(text) - len(rest)
	if size == 0 || rest == "" {
		return -1, size
	}
	if i := strings.IndexByte("nrtbf", rest[0]); i >= 0 {
		return rune("\n\r\t\b\f"[i]), size + 1
	}
	if rest[0] == 'u' && len(rest) >= 5 {
		if unit, err := strconv.ParseUint(rest[1:5], 16, 16); err == nil {
			return rune(unit), size + 5
		}
	}
	return -1, size
}

// hideIn replaces what find finds in text, as it is and with its escapes undone.
func hideIn(text string, find func(string) []match) string {
	found := find(text)
	if strings.Contains(text, `\`) && len(find(unescape(text, nil))) > 0 {
		var origins []int
		for _, m := range find(unescape(text, &origins)) {
			found = append(found, match{start: origins[m.start], end: origins[m.end]})
		}
	}
	if found == nil {
		return text
	}
	slices.SortFunc(found, func(a, b match) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	done := 0
	for _, m := range found {
		if m.start >= done {
			out.WriteString(text[done:m.start])
			out.WriteString(Hidden)
		}
		done = max(done, m.end)
	}
	return out.String() + text[done:]
}

// EditStrings applies edit to every string of a JSON text, keys included. All
// that it does not change keeps its bytes.
func EditStrings(text []byte, edit func(string) string) []byte {
	var out []byte
	done := 0
	for start := 0; start < len(text); start++ {
		if text[start] != '"' {
			continue
		}
		end := start + 1
		for ; end < len(text) && text[end] != '"'; end++ {
			if text[end] == '\\' {
				end++
			}
		}
		if end >= len(text) {
			break
		}
		before, ok := wire.Unquote(wire.Mend(text[start : end+1]))
		if !ok {
			before = string(text[start+1 : end]) // a lenient host might still read it
		}
		if after := edit(before); after != before {
			out, done = append(append(out, text[done:start]...), wire.String(after)...), end+1
		}
		start = end
	}
	if out == nil {
		return text
	}
	return append(out, text[done:]...)
}
