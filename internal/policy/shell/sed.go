package shell

import (
	"strings"
	"unicode/utf8"

	"github.com/writehold/writehold/internal/policy/reading"
)

// sed reads a sed script, for the commands that write files (w), read them (r) or run programs (e).
func (c *command) sed(script word) {
	s := &sedScript{rest: script.text}
	// A number that is not known stands in as 0. It may be empty, so that a backslash would quote what follows it.
	if !script.known() || script.shape == standIn && strings.Contains(script.text, `\0`) || !s.read() {
		c.risk(reading.NotUnderstood, "gives sed a script that runs programs, or that writehold cannot read")
	}
	for _, name := range s.writes {
		c.use(literal(name), reading.Writes)
	}
	for _, name := range s.reads {
		c.file(literal(name), reading.Reads, false)
	}
}

type sedScript struct {
	rest          string
	reads, writes []string
}

// read reports whether the script is well formed and runs no program.
func (s *sedScript) read() bool {
	for {
		s.skip(" \t\n;{}")
		if s.rest == "" {
			return true
		}
		if !s.addresses() || s.rest == "" {
			return false
		}
		command := s.rest[0]
		s.rest = s.rest[1:]
		switch command {
		case '{', '}', '=', 'd', 'D', 'g', 'G', 'h', 'H', 'n', 'N', 'p', 'P', 'x', 'z', 'F':
		case 'l', 'q', 'Q':
			s.skip(" 0123456789")
		case '#':
			s.until("\n")
		case ':', 'b', 't', 'T':
			s.skip(" \t")
			s.until("; \t\n}")
		case 'a', 'i', 'c':
			s.text()
		case 'r', 'R':
			s.reads = append(s.reads, strings.TrimLeft(s.until("\n"), " \t"))
		case 'w', 'W':
			s.writes = append(s.writes, strings.TrimLeft(s.until("\n"), " \t"))
		case 's', 'y':
			if !s.substitution(command == 's') {
				return false
			}
		default:
			return false
		}
	}
}

func (s *sedScript) skip(characters string) { s.rest = strings.TrimLeft(s.rest, characters) }

// until takes the text before the next of these characters.
func (s *sedScript) until(characters string) string {
	end := strings.IndexAny(s.rest, characters)
	if end < 0 {
		end = len(s.rest)
	}
	taken := s.rest[:end]
	s.rest = s.rest[end:]
	return taken
}

func (s *sedScript) addresses() bool {
	for {
		s.skip(" \t0123456789$,~+!")
		if s.rest == "" || s.rest[0] != '/' && s.rest[0] != '\\' {
			return true
		}
		s.rest = strings.TrimPrefix(s.rest, `\`)
		if s.rest == "" {
			return false
		}
		delimiter := s.rest[0]
		s.rest = s.rest[1:]
		if !s.delimited(delimiter, true) {
			return false
		}
		s.skip("IM")
	}
}

// text skips the lines that a, i or c add.
func (s *sedScript) text() {
	for s.rest != "" && s.rest[0] != '\n' {
		if s.rest[0] == '\\' && len(s.rest) > 1 {
			s.rest = s.rest[1:]
		}
		s.rest = s.rest[1:]
	}
}

// substitution reads s or y. The flag w of s is left to be read as a command, and so is e.
func (s *sedScript) substitution(regular bool) bool {
	if s.rest == "" {
		return false
	}
	delimiter := s.rest[0]
	s.rest = s.rest[1:]
	closed := s.delimited(delimiter, regular) && s.delimited(delimiter, false)
	s.skip("gpiImM0123456789 \t")
	return closed
}

// delimited skips to the end of a pattern or a replacement. In a pattern, a delimiter between brackets is plain.
func (s *sedScript) delimited(delimiter byte, regular bool) bool {
	if delimiter >= utf8.RuneSelf || delimiter >= '0' && delimiter <= '9' {
		return false
	}
	for i := 0; i < len(s.rest); i++ {
		switch {
		case s.rest[i] == delimiter:
			s.rest = s.rest[i+1:]
			return true
		case s.rest[i] == '\\':
			i++
		case s.rest[i] == '[' && regular:
			length := bracketLength(s.rest[i:])
			if length == 0 {
				return false
			}
			i += length - 1
		}
	}
	return false
}

// bracketLength returns the length of the bracket expression that text starts with, or 0 if it has no end.
func bracketLength(text string) int {
	i := len(text) - len(strings.TrimPrefix(strings.TrimPrefix(text[1:], "^"), "]"))
	for ; i < len(text) && text[i] != '\n'; i++ {
		if text[i] == ']' {
			return i + 1
		}
		if text[i] == '[' && i+1 < len(text) && strings.IndexByte(":.=", text[i+1]) >= 0 {
			end := strings.Index(text[i+2:], text[i+1:i+2]+"]")
			if end < 0 {
				return 0
			}
			i += end + 3
		}
	}
	return 0
}
