package splice

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"github.com/tailscale/hujson"
)

// maxDepth keeps the recursion of hujson and of this package off the end of the stack.
const maxDepth = 200

func tooDeep(text string, offset int) error {
	return &SyntaxError{lineAt(text, offset), fmt.Sprintf("values are nested more than %d deep", maxDepth)}
}

func parseJSONC(data []byte) (*Node, error) {
	text := string(data)
	if JSONC.skip(text, 0, blanks) == len(text) {
		return nil, nil // editors create the file empty
	}
	for at, depth := 0, 0; at < len(text); at, _ = JSONC.token(text, at) {
		switch text[at] {
		case '[', '{':
			depth++
			if depth > maxDepth {
				return nil, tooDeep(text, at)
			}
		case ']', '}':
			depth--
		}
	}
	value, err := hujson.Parse(append(data, '\n')) // it wants a last comment to end its line
	if err == nil {
		return fromJSONC(value), nil
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, &SyntaxError{lineAt(text, len(strings.TrimRight(text, blanks))), "the file ends in the middle of a value"}
	}
	broken := &SyntaxError{Line: 1, Cause: errors.Unwrap(err).Error()}
	fmt.Sscanf(err.Error(), "hujson: line %d", &broken.Line)
	if strings.HasPrefix(broken.Cause, "invalid literal") { // the rest may be a secret
		broken.Cause = `not a JSON value; text needs double quotes, and a backslash is written \\`
	}
	return nil, broken
}

func fromJSONC(value hujson.Value) *Node {
	node := &Node{value: span{value.StartOffset, value.EndOffset}}
	switch v := value.Value.(type) {
	case *hujson.Object:
		node.kind = Object
		for _, member := range v.Members {
			name := fromJSONC(member.Name)
			node.add(name.text, name.value, fromJSONC(member.Value))
		}
	case *hujson.Array:
		node.kind = Array
		for _, item := range v.Elements {
			node.children = append(node.children, fromJSONC(item))
		}
	case hujson.Literal:
		switch {
		case v.Kind() == '"' && !bytes.ContainsRune(v, '\\'): // most strings, and String is slow
			node.kind, node.text = String, string(v[1:len(v)-1])
		case v.Kind() == '"':
			node.kind, node.text = String, v.String()
		case v.Kind() != 'n':
			node.kind, node.text = Scalar, string(v)
		}
	}
	return node
}

// A table says where the keys of a TOML table without braces are written.
type table struct {
	lines  []span // its header, and every header and key-value pair below it
	last   span   // the line after which a new key may go; empty if there is none
	prefix string // the dotted keys that lead to the table on that line
}

func parseTOML(data []byte) (*Node, error) {
	reader := tomlReader{text: string(data)}
	root := &Node{kind: Object, table: &table{}}
	section := []*Node{root}
	var parser unstable.Parser
	for parser.Reset(data); parser.NextExpression(); {
		expression := parser.Expression()
		if expression.Kind == unstable.KeyValue {
			reader.pair(section, expression)
		} else {
			section = reader.header(root, expression)
		}
		if reader.err != nil {
			return nil, reader.err
		}
	}
	// Only the decoder knows the rules beyond syntax, such as no key twice.
	if err := toml.Unmarshal(data, new(map[string]any)); err != nil {
		broken := &SyntaxError{Line: 1, Cause: strings.TrimPrefix(err.Error(), "toml: ")}
		if located, ok := errors.AsType[*toml.DecodeError](err); ok {
			broken.Line, _ = located.Position()
		}
		return nil, broken
	}
	return root, nil
}

type tomlReader struct {
	text string
	err  error
}

func spanOf(node *unstable.Node) span {
	return span{int(node.Raw.Offset), int(node.Raw.Offset + node.Raw.Length)}
}

// keys returns the parts of a dotted key.
func (r *tomlReader) keys(node *unstable.Node) (keys []*unstable.Node) {
	for parts := node.Key(); parts.Next(); {
		if len(keys) == maxDepth {
			r.err = tooDeep(r.text, spanOf(keys[0]).start)
			break
		}
		keys = append(keys, parts.Node())
	}
	return keys
}

// descend returns the table that key names in parent, making it if need be.
func descend(parent *Node, key *unstable.Node) *Node {
	child := parent.Get(string(key.Data))
	if items := child.Items(); len(items) > 0 {
		child = items[len(items)-1]
	}
	if child == nil || child.table == nil {
		child = parent.add(string(key.Data), spanOf(key), &Node{kind: Object, table: &table{}})
	}
	return child
}

// header returns the tables from the root to the one that a header opens.
func (r *tomlReader) header(root *Node, header *unstable.Node) []*Node {
	keys, section, brackets := r.keys(header), []*Node{root}, "[]"
	for i, key := range keys {
		parent := section[i]
		if header.Kind == unstable.ArrayTable && i == len(keys)-1 {
			brackets = "[[]]"
			array := parent.Get(string(key.Data))
			if array == nil {
				array = parent.add(string(key.Data), spanOf(key), &Node{kind: Array, table: &table{}})
			}
			array.children = append(array.children, &Node{kind: Object, table: &table{}})
		}
		section = append(section, descend(parent, key))
	}
	half := len(brackets) / 2
	line := span{
		strings.LastIndex(r.text[:spanOf(keys[0]).start], brackets[:half]),
		TOML.skip(r.text, spanOf(keys[len(keys)-1]).end, blanks) + half,
	}
	for _, node := range section {
		node.table.lines = append(node.table.lines, line)
	}
	section[len(section)-1].table.last = line
	return section
}

// pair adds a key and its value to the last table of section.
func (r *tomlReader) pair(section []*Node, pair *unstable.Node) {
	keys, line := r.keys(pair), spanOf(pair)
	for _, node := range section[:len(section)-1] {
		node.table.lines = append(node.table.lines, line)
	}
	parent := section[len(section)-1]
	for i, key := range keys {
		if parent.table != nil {
			*parent.table = table{append(parent.table.lines, line), line, r.text[line.start:spanOf(key).start]}
		}
		if i < len(keys)-1 {
			parent = descend(parent, key)
		} else {
			parent.add(string(key.Data), span{line.start, spanOf(key).end}, r.value(pair.Value(), spanOf(key).end))
		}
	}
}

// value reads the value that follows offset. The parser gives no range for
// arrays and inline tables, so their brackets are found from their neighbours.
func (r *tomlReader) value(value *unstable.Node, offset int) *Node {
	node := &Node{kind: Scalar, text: string(value.Data), value: spanOf(value)}
	switch value.Kind {
	case unstable.String:
		node.kind = String
	case unstable.Array, unstable.InlineTable:
		start := TOML.skip(r.text, offset, blanks+",=")
		node, offset = &Node{kind: Object}, start+1
		if value.Kind == unstable.Array {
			node.kind = Array
		}
		for children := value.Children(); children.Next(); {
			if node.kind == Array {
				item := r.value(children.Node(), offset)
				node.children, offset = append(node.children, item), item.value.end
			} else {
				r.pair([]*Node{node}, children.Node())
				offset = spanOf(children.Node()).end
			}
		}
		node.value = span{start, TOML.skip(r.text, offset, blanks+",") + 1}
	}
	return node
}
