package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
)

const editedName = "writehold.yaml"

// SetApprover returns data with the approver added or replaced. Like every
// edit it keeps comments, order, line endings and encoding.
func SetApprover(data []byte, name string, a Approver) ([]byte, error) {
	return edit(data, "approvers", insertion{entry: fromJSON(name, marshal(a))})
}

// SetAgent returns data with the agent added or replaced.
func SetAgent(data []byte, name string, a Agent) ([]byte, error) {
	return edit(data, "agents", insertion{entry: fromJSON(name, marshal(a))})
}

// A NewServer is an entry to add. YAML is what goes below its name, at any indentation.
type NewServer struct{ Name, YAML string }

// AddServers returns data with new servers. Their comments are kept unless the
// file writes its servers inside { }.
func AddServers(data []byte, servers ...NewServer) ([]byte, error) {
	if len(servers) == 0 {
		return data, nil
	}
	var insertions []insertion
	for _, server := range servers {
		r := &reader{file: "the entry of server " + server.Name}
		entry := r.tree(server.YAML)
		if entry != nil {
			serverShape.read(r, entry)
		}
		if len(r.problems) > 0 {
			return nil, r.problems
		}
		entry.key, entry.form = server.Name, mapping
		insertions = append(insertions, insertion{entry, dedent(server.YAML)})
	}
	return edit(data, "servers", insertions...)
}

// An insertion is an entry, which is written as block if there is one.
type insertion struct {
	entry *node
	block []string
}

// into returns text with the entry in a section, where old has its place now.
func (in insertion) into(text, section string, old *node) string {
	entry := in.entry
	if old == nil || old.form != mapping || slices.ContainsFunc(old.children, func(n *node) bool { return entry.child(n.key) == nil }) {
		return splice(text, at(section, entry.key), entry.flow(), in.block)
	}
	// Key by key, so that comments inside the entry stay.
	for _, value := range entry.children {
		if was := old.child(value.key); was == nil || was.flow() != value.flow() {
			text = splice(text, at(section, entry.key, value.key), value.flow(), nil)
		}
	}
	return text
}

// edit puts entries into a section. It then reads the result and refuses it
// unless exactly that has changed.
func edit(data []byte, section string, insertions ...insertion) ([]byte, error) {
	before, problems := read(editedName, data)
	if len(problems) > 0 {
		return nil, problems.Sorted()
	}
	wasSound := len(before.check(false)) == 0
	text, saved, _ := decodeText(data)

	var names, byHand []string
	for _, in := range insertions {
		key := in.entry.key
		old := before.root.ensure(section).child(key)
		if old != nil && section == "servers" {
			return nil, Problems{before.Problem(at(section, key), fmt.Sprintf("there is already a server %q", key), "choose another name")}
		}
		text = in.into(text, section, old)
		*before.root.ensure(section).ensure(key) = *in.entry
		names, byHand = append(names, strconv.Quote(key)), append(byHand, Quote(key)+": "+in.entry.flow())
	}
	r := &reader{file: editedName}
	intended := fileShape.read(r, before.root)
	if len(r.problems) > 0 {
		return nil, r.problems
	}
	edited, _ := saved.NewEncoder().Bytes([]byte(text)) // the result is checked below
	after, problems := read(editedName, edited)
	if len(problems) > 0 || !bytes.Equal(after.Canonical(), intended.Canonical()) {
		return nil, fmt.Errorf("%s is laid out so that %s cannot be set without changing something else; put this under %s: by hand:\n  %s",
			editedName, strings.Join(names, ", "), section, strings.Join(byHand, "\n  "))
	}
	// A file that still lacks people whom it names may be mended one at a time.
	if problems := after.check(false); wasSound && len(problems) > 0 {
		return nil, problems.Sorted()
	}
	return edited, nil
}

// ensure returns the named entry of a mapping, adding it if need be.
func (n *node) ensure(key string) *node {
	n.form = mapping
	if n.child(key) == nil {
		n.children = append(n.children, &node{key: key})
	}
	return n.child(key)
}

// dedent splits text into lines, less the indentation of its first key.
func dedent(text string) (lines []string) {
	text = strings.Trim(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	margin := 0
	for line := range strings.Lines(text) {
		if !isComment(line) && strings.TrimSpace(line) != "" {
			margin = indentOf(line)
			break
		}
	}
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSuffix(line[min(margin, indentOf(line)):], "\n"))
	}
	return lines
}

// A Draft is a policy file that is about to be edited. It may not exist yet.
type Draft struct {
	*File
	Path string
	Text []byte // nil if there is no file
}

// OpenDraft reads the file at path. Every value must be readable, but they need
// not agree yet: the edit may add the approver whom another value names.
func OpenDraft(path string) (*Draft, error) {
	text, err := readFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	source, problems := read(path, text)
	if len(problems) > 0 {
		return nil, fmt.Errorf("the policy file has to be corrected first:\n%w", problems.Sorted())
	}
	return &Draft{source.File, path, text}, nil
}
