package config

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// splice sets the value at path in YAML text and touches nothing else. The
// value is given on one line, and may also be given as lines for block style.
// It knows the layouts that people write, not all of YAML: edit checks its work.
func splice(text string, path []string, flow string, block []string) string {
	s := splicer{text: text, newline: "\n", flow: flow, block: block}
	if strings.Contains(text, "\r\n") {
		s.newline = "\r\n"
	}
	parent := new(reader).document(text)
	switch {
	case parent == nil:
		return text
	case parent.Kind != yaml.MappingNode:
		return s.insertLines(len(text), 0, path)
	}
	for ; ; path = path[1:] {
		key, value := find(parent, path[0])
		switch {
		case key == nil:
			return s.add(parent, path)
		case len(path) > 1 && value.Kind == yaml.MappingNode && len(value.Content) > 0:
			parent = value
		default:
			return s.replace(parent, key, value, path)
		}
	}
}

type splicer struct {
	text, newline string
	flow          string
	block         []string
}

func find(parent *yaml.Node, name string) (key, value *yaml.Node) {
	for pair := range slices.Chunk(parent.Content, 2) {
		if pair[0].Value == name {
			return pair[0], pair[1]
		}
	}
	return nil, nil
}

func isFlow(y *yaml.Node) bool { return y.Style&yaml.FlowStyle != 0 }

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

func isComment(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "#") }

// add puts a new entry after the last one of parent.
func (s splicer) add(parent *yaml.Node, path []string) string {
	if len(parent.Content) == 0 {
		inside := s.offset(parent) + len("{")
		return s.text[:inside] + s.flowEntry(path) + s.text[inside:]
	}
	last := parent.Content[len(parent.Content)-2]
	if isFlow(parent) {
		end := s.flowEnd(s.offset(last), true)
		return s.text[:end] + ", " + s.flowEntry(path) + s.text[end:]
	}
	return s.insertLines(s.blockEnd(last), last.Column-1, path)
}

// replace writes an entry anew, keeping a comment at the end of its line.
func (s splicer) replace(parent, key, value *yaml.Node, path []string) string {
	start := s.offset(key)
	end := s.flowEnd(start, isFlow(parent))
	if !isFlow(parent) && len(path) > 1 && value.Line == key.Line {
		s.text = s.text[:start] + Quote(path[0]) + ":" + s.text[end:]
		return s.insertLines(s.blockEnd(key), key.Column+1, path[1:])
	}
	if !isFlow(parent) && !isFlow(value) && s.blockEnd(key) > s.lineEnd(start) && !isBlank(value) {
		end = len(strings.TrimRight(s.text[:s.blockEnd(key)], "\r\n"))
	}
	return s.text[:start] + s.flowEntry(path) + s.text[end:]
}

func (s splicer) flowEntry(path []string) string {
	if len(path) == 1 {
		return Quote(path[0]) + ": " + s.flow
	}
	return Quote(path[0]) + ": {" + s.flowEntry(path[1:]) + "}"
}

func (s splicer) insertLines(offset, indent int, path []string) string {
	added := ""
	if offset > 0 && s.text[offset-1] != '\n' {
		added = s.newline
	}
	for i, name := range path {
		added += strings.Repeat(" ", indent) + Quote(name) + ":"
		if i == len(path)-1 && s.block == nil {
			added += " " + s.flow
		}
		added += s.newline
		indent += 2
	}
	for _, line := range s.block {
		if line != "" {
			added += strings.Repeat(" ", indent) + line
		}
		added += s.newline
	}
	return s.text[:offset] + added + s.text[offset:]
}

func (s splicer) offset(y *yaml.Node) int {
	start := 0
	for range y.Line - 1 {
		start = s.lineEnd(start)
	}
	column := y.Column
	for i := range s.text[start:] {
		column--
		if column == 0 {
			return start + i
		}
	}
	return len(s.text)
}

// lineEnd returns the offset just past the line that holds offset.
func (s splicer) lineEnd(offset int) int {
	if i := strings.IndexByte(s.text[offset:], '\n'); i >= 0 {
		return offset + i + 1
	}
	return len(s.text)
}

// blockEnd returns the offset just past the last line of key's entry.
func (s splicer) blockEnd(key *yaml.Node) int {
	end := s.lineEnd(s.offset(key))
	next := end
	for line := range strings.Lines(s.text[end:]) {
		next += len(line)
		content := strings.TrimSpace(line)
		switch {
		case content == "":
		case indentOf(line) >= key.Column, strings.HasPrefix(content, "- "), content == "-", content[0] == '}', content[0] == ']':
			end = next
		case !isComment(line):
			return end
		}
	}
	return end
}

// flowEnd returns the offset just past the entry that starts at start, which
// ends with its line or, inside { }, at a comma or the closing bracket.
func (s splicer) flowEnd(start int, inFlow bool) int {
	end, depth := start, 0
	for i := start; i < len(s.text); i++ {
		switch c := s.text[i]; {
		case depth == 0 && (inFlow && (c == ',' || c == '}') || !inFlow && c == '\n'):
			return end
		case c == ' ' || c == '\t' || c == '\r' || c == '\n':
			continue
		case c == '#' && i > end:
			for i+1 < len(s.text) && s.text[i+1] != '\n' {
				i++
			}
			continue
		case (c == '"' || c == '\'') && (end == start || strings.IndexByte("{[,:'", s.text[end-1]) >= 0):
			for i++; i < len(s.text) && s.text[i] != c; i++ {
				if c == '"' && s.text[i] == '\\' {
					i++
				}
			}
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
		end = min(i+1, len(s.text))
	}
	return end
}
