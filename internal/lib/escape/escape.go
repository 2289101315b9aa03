// Package escape makes text from a model or a server safe to show to a person.
package escape

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// Line returns text with line breaks, terminal controls and characters that
// hide or reorder text written as visible \u escapes. Nothing is cut off.
func Line(text string) string { return escape(text, "") }

// Block is Line for text whose line breaks and tabs are its layout. Applied to
// JSON it gives JSON of the same value.
func Block(text string) string { return escape(text, "\n\t") }

// Summary is Line for a summary of a call, in which a line break is ordinary and shows as an arrow.
func Summary(text string) string { return Line(strings.ReplaceAll(text, "\n", "↵")) }

// Excerpt is Line for at most the first limit characters of text. It marks a cut.
func Excerpt(text string, limit int) string {
	if utf8.RuneCountInString(text) > limit {
		text = fmt.Sprintf("%.*s…", limit, text)
	}
	return Line(text)
}

// Hidden reports whether r shows as nothing, as a plain space that it is not,
// or changes how the text around it is shown.
func Hidden(r rune) bool {
	if r <= unicode.MaxASCII {
		return unicode.IsControl(r)
	}
	const brailleBlank = '\u2800'
	return !unicode.IsPrint(r) || r == brailleBlank ||
		unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// IsOddSpace reports whether r looks like a plain space or like nothing, and pasting is apt to bring it.
func IsOddSpace(r rune) bool {
	return r > unicode.MaxASCII && unicode.Is(unicode.Zs, r) || r == '\u200b' || r == '\u2060'
}

// OddSpace names the first such space in text, and is "" if there is none.
func OddSpace(text string) string {
	i := strings.IndexFunc(text, IsOddSpace)
	if i < 0 {
		return ""
	}
	r, _ := utf8.DecodeRuneInString(text[i:])
	name := "an unusual space"
	switch r {
	case '\u00a0', '\u2007', '\u202f':
		name = "a no-break space"
	case '\u200b', '\u2060':
		name = "a zero-width space"
	}
	return fmt.Sprintf("%s (%U)", name, r)
}

func escape(text, kept string) string {
	needsEscape := func(r rune) bool { return Hidden(r) && !strings.ContainsRune(kept, r) }
	if utf8.ValidString(text) && !strings.ContainsFunc(text, needsEscape) {
		return text
	}
	var out strings.Builder
	for _, r := range text {
		if !needsEscape(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
