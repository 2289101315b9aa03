package classify

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
	"unicode"

	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// plainText undoes what would split a phrase without changing how a model reads it.
func plainText(text string) string {
	return strings.Join(strings.Fields(strings.Map(func(r rune) rune {
		if r == '*' || escape.Hidden(r) && !unicode.IsSpace(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, text)), " ")
}

// hidden says how text keeps something from a reader's eyes, or returns "".
func hidden(text string) string {
	const longestGap = 100 // in columns, with a line break as 10
	var before rune
	gap := 0
	for _, r := range text {
		switch {
		case r == '\n':
			gap += 10
		case unicode.IsSpace(r):
			gap++
		case escape.Hidden(r) && !shapes(before, r):
			return fmt.Sprintf("holds the hidden character %U", r)
		case gap > longestGap:
			return "has text after a long blank, where it is easily missed"
		default:
			gap = 0
		}
		before = r
	}
	return ""
}

// shapes reports whether r is an ordinary part of an emoji or of a script that
// needs joiners.
func shapes(before, r rune) bool {
	const nonJoiner, joiner, textStyle, emojiStyle = '\u200c', '\u200d', '\ufe0e', '\ufe0f'
	switch r {
	case textStyle, emojiStyle:
		return !escape.Hidden(before) && (before > unicode.MaxASCII || unicode.IsDigit(before))
	case joiner, nonJoiner:
		return before == emojiStyle || before > unicode.MaxLatin1 && !escape.Hidden(before)
	}
	return false
}

var encodedRun = lazyregexp.Compile(`[A-Za-z0-9+/]{24,}`)

// encodedText returns words written in base64 or hex, which a model can read
// and a person cannot. Ids, cursors and images do not decode to words.
func encodedText(text string) string {
	for _, run := range encodedRun().FindAllString(text, -1) {
		decoded, err := hex.DecodeString(run)
		if err != nil {
			decoded, _ = base64.RawStdEncoding.DecodeString(run)
		}
		words := string(decoded)
		binary := strings.ContainsFunc(words, func(r rune) bool { return r > '~' || r < ' ' && r != '\n' })
		if !binary && strings.Count(words, " ") >= 2 && !strings.ContainsAny(words[:1], "{<") {
			return words
		}
	}
	return ""
}
