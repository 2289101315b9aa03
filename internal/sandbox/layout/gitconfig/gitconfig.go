// Package gitconfig reads and edits git's configuration files as git itself reads them. It does no I/O.
package gitconfig

import (
	"fmt"
	"slices"
	"strings"
)

// An Entry is one setting. Section and Name are in lower case.
type Entry struct {
	Section, Subsection, Name string
	Value                     string // "true" for a name that stands alone
}

// Key returns the entry's name as `git config` takes it.
func (e Entry) Key() string {
	if e.Subsection == "" {
		return e.Section + "." + e.Name
	}
	return e.Section + "." + e.Subsection + "." + e.Name
}

// Kind is Key with * for the subsection, as in remote.*.url.
func (e Entry) Kind() string {
	if e.Subsection != "" {
		e.Subsection = "*"
	}
	return e.Key()
}

// Of returns the entry that `git -c key=value` makes.
func Of(key, value string) Entry {
	section, rest, _ := strings.Cut(key, ".")
	dot := strings.LastIndexByte(rest, '.')
	return Entry{strings.ToLower(section), rest[:max(dot, 0)], strings.ToLower(rest[dot+1:]), value}
}

// A File is a parsed configuration. The zero File is an empty one.
type File struct {
	Entries []Entry

	text    string
	places  []place // of each entry
	headers []place
}

type place struct{ start, end, header int }

// Parse reads a file. What it refuses, git refuses too or may read in another way.
func Parse(text string) (File, error) {
	f := File{text: text}
	if strings.ContainsRune(text, 0) {
		return File{}, fmt.Errorf("it holds a zero byte")
	}
	s := scanner{text: text, at: len(text) - len(strings.TrimPrefix(text, "\uFEFF"))}
	var section Entry
	for s.at < len(text) {
		start, ok := s.at, true
		switch c := s.next(); {
		case isSpace(c):
		case c == '#' || c == ';':
			for s.next() != '\n' {
			}
		case c == '[':
			section, ok = s.header()
			f.headers = append(f.headers, place{start: start, end: s.at})
		case isLetter(c) && section.Section != "":
			s.at = start
			entry := section
			entry.Name, entry.Value, ok = s.setting()
			f.Entries = append(f.Entries, entry)
			f.places = append(f.places, place{start, s.at, len(f.headers) - 1})
		default:
			ok = false
		}
		if !ok {
			return File{}, fmt.Errorf("line %d is malformed", 1+strings.Count(text[:start], "\n"))
		}
	}
	return f, nil
}

// Get returns the value that counts for a key, or "".
func (f File) Get(key string) string {
	for _, entry := range slices.Backward(f.Entries) {
		if entry.Key() == key {
			return entry.Value
		}
	}
	return ""
}

// IsTrue reports whether git takes a value for true.
func IsTrue(value string) bool {
	return !slices.Contains([]string{"", "false", "no", "off", "0"}, strings.ToLower(value))
}

// Edit returns the file's text without some entries, and with others at its end. Comments stay.
func (f File) Edit(remove func(Entry) bool, add []Entry) string {
	var cuts []place
	kept, lost := map[int]bool{}, map[int]bool{}
	for i, entry := range f.Entries {
		if remove(entry) {
			cuts = append(cuts, f.places[i])
			lost[f.places[i].header] = true
		} else {
			kept[f.places[i].header] = true
		}
	}
	for header := range lost {
		if !kept[header] {
			cuts = append(cuts, f.headers[header])
		}
	}
	slices.SortFunc(cuts, func(a, b place) int { return a.start - b.start })
	var out strings.Builder
	at := 0
	for _, cut := range cuts {
		out.WriteString(strings.TrimRight(f.text[at:cut.start], " \t"))
		at = cut.end
		if f.text[at-1] == ']' && strings.HasPrefix(f.text[at:], "\n") {
			at++
		}
	}
	out.WriteString(f.text[at:])
	text := out.String()
	if len(add) == 0 {
		return text
	}
	if text != "" && !strings.HasSuffix(text, "\n") {
		text += "\n"
	}
	if strings.HasSuffix(strings.TrimRight(text, "\r\n"), `\`) {
		text += "\n" // or the last value would go on into what is added
	}
	return text + Format(add)
}

// Format returns a file that holds the entries.
func Format(entries []Entry) string {
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	value := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\t", `\t`)
	var out strings.Builder
	last := ""
	for _, e := range entries {
		header := "[" + e.Section + "]\n"
		if e.Subsection != "" {
			header = "[" + e.Section + ` "` + quote.Replace(e.Subsection) + "\"]\n"
		}
		if header != last {
			out.WriteString(header)
			last = header
		}
		text := value.Replace(e.Value)
		if strings.ContainsAny(text, " #;\r") {
			text = `"` + text + `"`
		}
		out.WriteString("\t" + e.Name + " = " + text + "\n")
	}
	return out.String()
}

type scanner struct {
	text string
	at   int
}

// next gives a line break for CRLF, and at the end.
func (s *scanner) next() byte {
	if s.at >= len(s.text) {
		return '\n'
	}
	if strings.HasPrefix(s.text[s.at:], "\r\n") {
		s.at++
	}
	s.at++
	return s.text[s.at-1]
}

func isSpace(c byte) bool  { return c == ' ' || c == '\t' || c == '\n' || c == '\r' }
func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

// name returns letters, digits and any of more in lower case, and the character after them.
func (s *scanner) name(more string) (string, byte) {
	for start := s.at; ; {
		end := s.at
		c := s.next()
		if !isLetter(c) && (c < '0' || c > '9') && strings.IndexByte(more, c) < 0 {
			return strings.ToLower(s.text[start:end]), c
		}
	}
}

func (s *scanner) header() (section Entry, ok bool) {
	name, c := s.name("-.")
	var dotted bool
	section.Section, section.Subsection, dotted = strings.Cut(name, ".")
	if c == ']' {
		return section, section.Section != "" && dotted == (section.Subsection != "")
	}
	if dotted || name == "" || c != ' ' && c != '\t' {
		return section, false
	}
	for c == ' ' || c == '\t' {
		c = s.next()
	}
	if c != '"' {
		return section, false
	}
	var text []byte
	for c = s.next(); c != '"'; c = s.next() {
		if c == '\\' {
			c = s.next()
		}
		if c == '\n' {
			return section, false
		}
		text = append(text, c)
	}
	section.Subsection = string(text)
	return section, s.next() == ']' && len(text) > 0
}

func (s *scanner) setting() (name, value string, ok bool) {
	name, c := s.name("-")
	for c == ' ' || c == '\t' {
		c = s.next()
	}
	if c != '=' {
		return name, "true", c == '\n'
	}
	var text, spaces []byte
	quoted, comment := false, false
	for c = s.next(); c != '\n'; c = s.next() {
		comment = comment || !quoted && (c == '#' || c == ';')
		if comment || !quoted && isSpace(c) {
			if len(text) > 0 {
				spaces = append(spaces, c)
			}
			continue
		}
		text, spaces = append(text, spaces...), nil
		switch c {
		case '"':
			quoted = !quoted
		case '\\':
			i := strings.IndexByte("tbn\\\"\n", s.next())
			if i < 0 {
				return name, "", false
			}
			text = append(text, []string{"\t", "\b", "\n", `\`, `"`, ""}[i]...)
		default:
			text = append(text, c)
		}
	}
	return name, string(text), !quoted
}
