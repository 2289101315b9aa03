package sql

import (
	"errors"
	"slices"
	"strings"
)

// A token is a word, a name, a literal or a sign.
type token struct {
	span
	source string // the whole script
	word   string // its text in lower case, with any quotes, so that only a keyword equals a keyword
	depth  int    // how many brackets are around it
}

type tokens []token

func newTokens(text string, spans []span) (tokens, error) {
	all, lowered := make(tokens, len(spans)), lower(text)
	depth, cost := 0, 0
	for i, span := range spans {
		word := lowered[span.start:span.end]
		if word == ")" || word == "]" {
			depth = max(depth-1, 0)
		}
		all[i] = token{span, text, word, depth}
		if word == "(" || word == "[" {
			depth++
		}
		cost += 1 << depth
		if cost > maxTokens {
			return nil, errors.New("it has too much inside too many brackets")
		}
	}
	return all, nil
}

// lower changes only ASCII letters, as the databases do.
func lower(text string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, text)
}

// String returns the tokens as written, with the comments between them and none after them.
func (ts tokens) String() string {
	if len(ts) == 0 {
		return ""
	}
	return ts[0].source[ts[0].start:ts[len(ts)-1].end]
}

// word returns the word of a token, or nothing if there is no such token.
func (ts tokens) word(i int) string {
	if i < 0 || i >= len(ts) {
		return ""
	}
	return ts[i].word
}

// cutStatement splits off the tokens before an offset, without the semicolons around them.
func (ts tokens) cutStatement(end int) (statement, rest tokens) {
	n := 0
	for n < len(ts) && ts[n].start < end {
		n++
	}
	statement = ts[:n]
	for statement.word(0) == ";" {
		statement = statement[1:]
	}
	for statement.word(len(statement)-1) == ";" {
		statement = statement[:len(statement)-1]
	}
	return statement, ts[n:]
}

// cutPrefix takes the first of the phrases that the tokens begin with off them.
func (ts tokens) cutPrefix(phrases ...string) (found string, rest tokens) {
	for _, phrase := range phrases {
		words := strings.Fields(phrase)
		same := func(t token, word string) bool { return t.word == word }
		if len(ts) >= len(words) && slices.EqualFunc(ts[:len(words)], words, same) {
			return phrase, ts[len(words):]
		}
	}
	return "", ts
}

// cutName splits off a name, such as schema.table.
func (ts tokens) cutName() (name, rest tokens) {
	n := 1
	for ts.word(n) == "." {
		n += 2
	}
	n = min(n, len(ts))
	return ts[:n], ts[n:]
}

// errBackslash is for a string whose end depends on a setting of the server.
var errBackslash = errors.New("a backslash before a quote means different things under different server settings; " +
	"write a quote twice instead")

// escapesQuote reports whether a backslash, if it escapes, would escape one of a string's quotes.
func escapesQuote(literal string) bool {
	for i := 0; i < len(literal)-1; i++ {
		if literal[i] == '\\' {
			i++
			if literal[i] == literal[0] {
				return true
			}
		}
	}
	return false
}

func isWordByte(b byte) bool {
	return b == '_' || b == '$' || b >= 0x80 || '0' <= b && b <= '9' || 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z'
}
