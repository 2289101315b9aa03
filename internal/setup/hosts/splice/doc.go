// Package splice edits JSONC and TOML files that people also edit. It changes
// only the bytes of the values that it is told to change, then parses the result
// and refuses it unless every other value and every comment is still there.
package splice

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"
)

// A Format is a file's syntax.
type Format int

// The formats.
const (
	JSONC Format = iota // JSON, with comments and trailing commas
	TOML
)

// A Kind is the type of a Node.
type Kind int

// The kinds.
const (
	Null Kind = iota // also the kind of a missing node
	String
	Scalar // a number, boolean or date
	Array
	Object
)

// A Literal is a number, boolean, date or null, as it is written.
type Literal string

// A Doc is a parsed file. It never changes: Edit returns a new one.
type Doc struct {
	Text   string
	Root   *Node
	format Format
}

// A Node is a value and its place in the text. A nil Node is a missing value,
// and every method accepts one.
type Node struct {
	Name string // its key in an object

	kind     Kind
	text     string
	children []*Node
	byName   map[string]*Node // of keys that repeat the last, which is the one that hosts read
	key      span             // empty in an array
	value    span
	table    *table // set for a TOML table that is made of lines, not braces

	// shift is yet to be added to the offsets of everything below, so that an
	// edit need not visit what merely follows it. Get, Members and Items add it.
	shift int
}

type span struct{ start, end int }

// A SyntaxError says where a file is broken. It quotes no value from the file.
type SyntaxError struct {
	Line  int
	Cause string
}

func (e *SyntaxError) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

const byteOrderMark = "\ufeff"

// Parse parses text. Its error is a *SyntaxError.
func Parse(format Format, text string) (*Doc, error) {
	if !utf8.ValidString(text) {
		marked := strings.ToValidUTF8(text, "\xff") // no valid text holds this byte
		line := lineAt(marked, strings.IndexByte(marked, 0xff))
		return nil, &SyntaxError{line, "the text is not UTF-8; save the file as UTF-8"}
	}
	// The parsers get blanks for the mark, so that their offsets are the file's.
	data := []byte(text)
	if strings.HasPrefix(text, byteOrderMark) {
		copy(data, bytes.Repeat([]byte(" "), len(byteOrderMark)))
	}
	parse := parseJSONC
	if format == TOML {
		parse = parseTOML
	}
	root, err := parse(data)
	if err != nil {
		return nil, err
	}
	return &Doc{Text: text, Root: root, format: format}, nil
}

// Line returns the line on which a member's key stands.
func (d *Doc) Line(member *Node) int { return lineAt(d.Text, member.key.start) }

func lineAt(text string, offset int) int { return 1 + strings.Count(text[:offset], "\n") }

// Kind returns the node's type.
func (n *Node) Kind() Kind {
	if n == nil {
		return Null
	}
	return n.kind
}

// Text returns a string's value or a scalar's spelling, and otherwise "".
func (n *Node) Text() string {
	if n.Kind() == Null {
		return ""
	}
	return n.text
}

// Get returns the node that the keys lead to, or nil.
func (n *Node) Get(path ...string) *Node {
	for _, key := range path {
		if n == nil {
			break
		}
		n = n.byName[key].moved(n.shift)
	}
	return n
}

// Members returns an object's members in the file's order.
func (n *Node) Members() (members []*Node) {
	if n.Kind() == Object {
		for _, child := range n.children {
			if n.byName[child.Name] == child {
				members = append(members, child.moved(n.shift))
			}
		}
	}
	return members
}

// Items returns an array's items.
func (n *Node) Items() (items []*Node) {
	if n.Kind() == Array {
		for _, child := range n.children {
			items = append(items, child.moved(n.shift))
		}
	}
	return items
}

// List returns the Text of an array's items.
func (n *Node) List() (texts []string) {
	for _, item := range n.Items() {
		texts = append(texts, item.Text())
	}
	return texts
}

// Value returns the node's meaning: a string, Literal, []any or map[string]any.
func (n *Node) Value() any {
	switch n.Kind() {
	case String:
		return n.text
	case Scalar:
		return Literal(n.text)
	case Array:
		items := make([]any, len(n.children))
		for i, item := range n.children {
			items[i] = item.Value()
		}
		return items
	case Object:
		members := make(map[string]any, len(n.byName))
		for name, member := range n.byName {
			members[name] = member.Value()
		}
		return members
	}
	return Literal("null")
}

func (n *Node) add(name string, key span, member *Node) *Node {
	member.Name, member.key = name, key
	if n.byName == nil {
		n.byName = map[string]*Node{}
	}
	n.byName[name] = member
	n.children = append(n.children, member)
	return member
}

// moved returns the node as it stands once its text has moved by so many bytes.
func (n *Node) moved(by int) *Node {
	if n == nil || by == 0 {
		return n
	}
	moved := *n
	moved.value, moved.shift = span{n.value.start + by, n.value.end + by}, n.shift+by
	if n.key != (span{}) {
		moved.key = span{n.key.start + by, n.key.end + by}
	}
	return &moved
}

// grafted returns the JSON object n with the value at path replaced by part,
// which was parsed alone. All that is off the path is shared with n.
func (n *Node) grafted(path []string, part *Node) *Node {
	if len(path) == 0 {
		part = part.moved(n.value.start)
		part.Name, part.key = n.Name, n.key
		return part
	}
	object, growth := &Node{Name: n.Name, kind: Object, key: n.key, value: n.value, byName: map[string]*Node{}}, 0
	for _, child := range n.children {
		member := child.moved(n.shift + growth)
		if child == n.byName[path[0]] {
			end := member.value.end
			member = member.grafted(path[1:], part)
			growth = member.value.end - end
		}
		object.children, object.byName[member.Name] = append(object.children, member), member
	}
	object.value.end += growth
	return object
}

// extent is the node's text with its key.
func (n *Node) extent() span {
	if n.key == (span{}) {
		return n.value
	}
	return span{n.key.start, n.value.end}
}
