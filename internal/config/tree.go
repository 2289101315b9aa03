package config

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// maxAliased bounds the bytes that aliases may add to a file, so that a few
// lines cannot stand for gigabytes.
const maxAliased = 4 << 20

type form int

const (
	null form = iota
	scalar
	sequence
	mapping
)

// A node is a YAML value with aliases and merges carried out. Scalars stay
// text: YAML's guess that 1.10 is a number or that no is false plays no part.
type node struct {
	form     form
	key      string // its key, or that of the list that holds it
	line     int    // of its key, if it has one
	text     string
	plain    bool // a scalar without quotes
	children []*node
}

func (n *node) child(name string) *node {
	for _, child := range n.children {
		if n.form == mapping && child.key == name || n.form == sequence && child.label() == name {
			return child
		}
	}
	return nil
}

// items returns those of a list, which may be missing.
func (n *node) items() []*node {
	if n == nil || n.form != sequence {
		return nil
	}
	return n.children
}

// label is what an item of a list is known by.
func (n *node) label() string {
	if n.form == mapping {
		if name := n.child("name"); name != nil {
			return name.text
		}
	}
	return n.text
}

// A reader collects the problems of one file.
type reader struct {
	file     string
	problems Problems
	open     []*yaml.Node // the anchors being expanded
	aliased  int
	spaces   oddSpaces
}

func (r *reader) fail(line int, message, fix string) {
	r.problems = append(r.problems, Problem{r.file, line, message, r.spaces.fix(line, fix)})
}

// tree returns nil if the text cannot be read as one YAML document.
func (r *reader) tree(text string) *node {
	r.spaces = findOddSpaces(text)
	document := r.document(text)
	if document == nil {
		return nil
	}
	root := r.convert(document, "the file", document.Line)
	if r.aliased > maxAliased {
		r.fail(0, fmt.Sprintf("aliases refer to themselves or add more than the limit of %d MiB", maxAliased>>20), "write the values out")
		return nil
	}
	return root
}

func (r *reader) document(text string) *yaml.Node {
	found := &yaml.Node{}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return found
		} else if err != nil {
			r.failSyntax(text, err)
			return nil
		}
		if len(document.Content) == 0 || isBlank(document.Content[0]) {
			continue
		}
		if !found.IsZero() {
			r.fail(document.Line, "a second YAML document starts here", "remove the --- line and join the two")
			return nil
		}
		found = document.Content[0]
	}
}

func isBlank(y *yaml.Node) bool { return y.Value == "" && y.ShortTag() == "!!null" }

// syntaxHints are the usual slips, by how the offending line looks.
var syntaxHints = []struct{ pattern, fix string }{
	{`^ *\t`, "indent with spaces, not tabs"},
	{"^```", "remove the ``` lines that were copied with the example"},
	{`(^|[\s\[{,])\*`, `put a glob that starts with * in quotes, as in "*.delete_*"`},
	{`[\[{].*[^"']\$\{`, `inside [ ] or { }, put a reference in quotes, as in "${env:NAME}"`},
	{`\{.*\w\[`, "inside { }, put an expression that holds [ ] in quotes"},
	{`when:`, "put the whole expression in single quotes"},
	{`"[A-Za-z]:\\`, "put a Windows path in single quotes"},
}

func (r *reader) failSyntax(text string, err error) {
	message, line, fix := "it cannot be read", 0, "check the indentation, brackets and quotes here and just above"
	if syntax, ok := errors.AsType[*yaml.LoadError](err); ok {
		message, line = syntax.Message, syntax.Mark.Line
	}
	lines := strings.Split(text, "\n")
	for _, hint := range syntaxHints {
		if line >= 1 && line <= len(lines) && regexp.MustCompile(hint.pattern).MatchString(lines[line-1]) {
			fix = hint.fix
			break
		}
	}
	if odd := r.spaces.near(line); odd != 0 && odd != line {
		fix += "; " + r.spaces.replace(odd)
	}
	r.fail(line, "not valid YAML: "+message, fix)
}

func (r *reader) convert(y *yaml.Node, key string, line int) *node {
	n := &node{key: key, line: line}
	if len(r.open) > 0 {
		const overhead = 16
		r.aliased += overhead + len(key) + len(y.Value)
	}
	if slices.Contains(r.open, y.Alias) {
		r.aliased = maxAliased + 1
	}
	if r.aliased > maxAliased {
		return n
	}
	// YAML reads the ! of "when: ! has(args.x)" as a tag and drops it, which
	// would turn the condition round.
	if y.Style&yaml.TaggedStyle != 0 || y.Tag == "!" {
		r.fail(y.Line, fmt.Sprintf("YAML takes the ! in %s for a tag", key), "put the whole value in quotes")
		n.form, n.text = scalar, "!"
		return n
	}
	switch y.Kind {
	case yaml.AliasNode:
		r.open = append(r.open, y.Alias)
		n = r.convert(y.Alias, key, line)
		r.open = r.open[:len(r.open)-1]
	case yaml.ScalarNode:
		n.text, n.plain = y.Value, y.Style == 0
		if n.plain && key != "reason" { // which is only read by people and models
			n.text = r.trimmed(n.text, y.Line)
		}
		if y.ShortTag() != "!!null" {
			n.form = scalar
		}
	case yaml.SequenceNode:
		n.form = sequence
		for _, item := range y.Content {
			n.children = append(n.children, r.convert(item, key, item.Line))
		}
	case yaml.MappingNode:
		n.form, n.children = mapping, r.entries(y)
	}
	return n
}

func (r *reader) entries(y *yaml.Node) []*node {
	var entries, merged []*node
	seen := map[string]int{}
	for pair := range slices.Chunk(y.Content, 2) {
		key := pair[0]
		if key.Kind != yaml.ScalarNode {
			r.fail(key.Line, "a key must be plain text", "put it in quotes")
			continue
		}
		if key.Style == 0 {
			key.Value = r.trimmed(key.Value, key.Line)
		}
		if first, ok := seen[key.Value]; ok {
			r.fail(key.Line, fmt.Sprintf("%q appears twice, first on line %d", key.Value, first), "join the two or remove one")
			continue
		}
		seen[key.Value] = key.Line
		value := r.convert(pair[1], key.Value, key.Line)
		switch {
		case key.ShortTag() != "!!merge":
			entries = append(entries, value)
		case value.form == sequence:
			merged = value.children
		default:
			merged = []*node{value}
		}
	}
	for _, other := range merged {
		if other.form != mapping {
			r.fail(other.line, "<< merges mappings only", "write <<: *name, where &name marks a mapping")
			continue
		}
		for _, entry := range other.children {
			if _, ok := seen[entry.key]; !ok {
				seen[entry.key] = entry.line
				entries = append(entries, entry)
			}
		}
	}
	return entries
}
