package wire

import (
	"bytes"
	"strconv"
	"unicode"
	"unicode/utf16"
)

// Mend returns JSON text with U+FFFD for each half of a character, such as the \ud83d that JavaScript
// leaves when it cuts a string inside an emoji. Text that has none is returned as it is.
func Mend(text []byte) []byte {
	const size = len(`\ud83d`)
	var mended []byte
	for at := 0; at < len(text); {
		next := bytes.IndexByte(text[at:], '\\')
		if next < 0 {
			break
		}
		at += next
		switch unit := escapedUnit(text[at:]); {
		case !utf16.IsSurrogate(unit):
			at += 2 // past an escaped backslash too
		case utf16.DecodeRune(unit, escapedUnit(text[at+size:])) != unicode.ReplacementChar:
			at += 2 * size
		default:
			if mended == nil {
				mended = bytes.Clone(text)
			}
			at += copy(mended[at:], `\ufffd`)
		}
	}
	if mended == nil {
		return text
	}
	return mended
}

// escapedUnit reads the \u escape that text starts with, and returns 0 if there is none.
func escapedUnit(text []byte) rune {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0
	}
	unit, _ := strconv.ParseUint(string(text[2:6]), 16, 16)
	return rune(unit)
}
