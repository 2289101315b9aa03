package store

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

var numberedQueries sync.Map // by the query with ?

// numbered turns each ? outside quotes into $1, $2 and so on.
func numbered(query string) string {
	if known, ok := numberedQueries.Load(query); ok {
		return known.(string)
	}
	var out strings.Builder
	quoted, n := false, 0
	for _, c := range query {
		quoted = quoted != (c == '\'')
		if c == '?' && !quoted {
			n++
			fmt.Fprintf(&out, "$%d", n)
		} else {
			out.WriteRune(c)
		}
	}
	numberedQueries.Store(query, out.String())
	return out.String()
}

// PostgreSQL refuses text with a NUL or with invalid UTF-8, which would let one
// caller's odd id fail everybody's transaction. Each such byte is stored as one of
// the last 256 code points, and so is each byte of one of those.
const firstEscape = utf8.MaxRune - 0xff

// escapeLead is the byte that those code points begin with.
const escapeLead = 0xf4

func escape(text string) string {
	if strings.IndexByte(text, 0) < 0 && strings.IndexByte(text, escapeLead) < 0 && utf8.ValidString(text) {
		return text
	}
	var out []byte
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == 0 || r >= firstEscape || r == utf8.RuneError && size == 1 {
			r, size = firstEscape+rune(text[0]), 1
		}
		out, text = utf8.AppendRune(out, r), text[size:]
	}
	return string(out)
}

func unescape(text []byte) []byte {
	if bytes.IndexByte(text, escapeLead) < 0 {
		return text
	}
	var out []byte
	for _, r := range string(text) {
		if r >= firstEscape {
			out = append(out, byte(r-firstEscape))
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return out
}

// escapeAll returns a copy of a statement's arguments, in which text has been escaped.
func escapeAll(args []any) []any {
	args = slices.Clone(args)
	for i, arg := range args {
		if value := reflect.ValueOf(arg); value.Kind() == reflect.String {
			if escaped := escape(value.String()); escaped != value.String() {
				args[i] = escaped
			}
		}
	}
	return args
}
