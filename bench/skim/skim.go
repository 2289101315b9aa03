// Package skim picks values out of JSON without decoding or copying it.
//
// The benchmark's client and server share cores with the gateway under test, so
// whatever they spend would flatter its ratio to the bare relay. Nothing here
// validates, and keys are compared as written.
package skim

import (
	"bufio"
	"bytes"
	"io"
)

// MaxMessage bounds one message.
const MaxMessage = 64 << 20

// Lines reads messages from a stdio transport.
func Lines(r io.Reader) *bufio.Scanner {
	s := bufio.NewScanner(r)
	s.Buffer(make([]byte, 1<<20), MaxMessage)
	return s
}

// Lookup returns the raw value at a path of object keys, or nil.
func Lookup(doc []byte, path ...string) []byte {
	for _, key := range path {
		doc = member(doc, key)
	}
	return doc
}

// member returns the raw value of one key of an object, or nil.
func member(obj []byte, key string) []byte {
	rest, ok := consume(obj, '{')
	for ok {
		var name, value []byte
		name, rest = nextValue(rest)
		if rest, ok = consume(rest, ':'); !ok {
			break
		}
		value, rest = nextValue(rest)
		if isString(name) && string(Unquoted(name)) == key {
			return value
		}
		rest, ok = consume(rest, ',')
	}
	return nil
}

// First returns the raw first element of an array, or nil.
func First(array []byte) []byte {
	rest, ok := consume(array, '[')
	if !ok {
		return nil
	}
	value, _ := nextValue(rest)
	return value
}

func isString(value []byte) bool { return len(value) >= 2 && value[0] == '"' }

// Unquoted strips a raw string's quotes and leaves its escapes as they are.
func Unquoted(value []byte) []byte {
	if !isString(value) {
		return nil
	}
	return value[1 : len(value)-1]
}

func skipSpace(b []byte) []byte { return bytes.TrimLeft(b, " \t\r\n") }

// consume skips white space and then the byte c, if that is what comes next.
func consume(b []byte, c byte) (rest []byte, ok bool) {
	b = skipSpace(b)
	if len(b) > 0 && b[0] == c {
		return b[1:], true
	}
	return nil, false
}

// nextValue splits the first value off b. It returns nil, nil if b is cut short.
func nextValue(b []byte) (value, rest []byte) {
	b = skipSpace(b)
	depth := 0
	for i := 0; i < len(b); i++ {
		switch b[i] {
		case '"':
			i = closingQuote(b, i)
			if i < 0 {
				return nil, nil
			}
			if depth == 0 {
				return b[:i+1], b[i+1:]
			}
		case '{', '[':
			depth++
		case '}', ']':
			if depth == 0 {
				return b[:i], b[i:]
			}
			depth--
			if depth == 0 {
				return b[:i+1], b[i+1:]
			}
		case ',', ' ', '\t', '\r', '\n':
			if depth == 0 {
				return b[:i], b[i:]
			}
		}
	}
	return nil, nil
}

// closingQuote returns the index of the quote ending the string opened at open, or -1.
func closingQuote(b []byte, open int) int {
	for i := open; ; {
		n := bytes.IndexByte(b[i+1:], '"')
		if n < 0 {
			return -1
		}
		i += n + 1
		backslashes := 0
		for b[i-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return i
		}
	}
}

// Append appends each part to dst.
func Append(dst []byte, parts ...[]byte) []byte {
	for _, p := range parts {
		dst = append(dst, p...)
	}
	return dst
}
