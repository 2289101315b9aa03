package audit

import (
	"bytes"
	"slices"
	"unicode"
)

// A Sieve passes the lines that may hold some text, in any letter case. It is much
// cheaper than parsing them. It is not safe for concurrent use.
type Sieve struct {
	fragments [][]byte
	lower     []byte
}

// NewSieve goes by the letters and digits of text, since only those are sure to
// be spelt in a line as they are in its values.
func NewSieve(text string) *Sieve {
	return &Sieve{fragments: bytes.FieldsFunc(bytes.ToLower([]byte(text)), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })}
}

// GlobSieve is for a glob that must match a whole string.
func GlobSieve(glob string) *Sieve {
	s := NewSieve(glob)
	// Its end is the string's, which tells "write" from "no_write_credential".
	if last := len(s.fragments) - 1; last >= 0 && bytes.HasSuffix(bytes.ToLower([]byte(glob)), s.fragments[last]) {
		s.fragments[last] = append(s.fragments[last], '"')
	}
	return s
}

// Passes is false only if the line's values do not hold the text.
func (s *Sieve) Passes(line []byte) bool {
	if len(s.fragments) == 0 {
		return true
	}
	s.lower = appendLower(s.lower[:0], line)
	return !slices.ContainsFunc(s.fragments, func(f []byte) bool { return !bytes.Contains(s.lower, f) })
}

func appendLower(dst, text []byte) []byte {
	dst = append(dst, text...)
	for i, b := range dst {
		if b > unicode.MaxASCII {
			return bytes.ToLower(text)
		} else if 'A' <= b && b <= 'Z' {
			dst[i] += 'a' - 'A'
		}
	}
	return dst
}
