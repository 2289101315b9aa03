package config

import (
	"bytes"
	"fmt"
	"strings"
)

// AddTools returns data with further entries under the tools of a server that it has.
// The proposal's YAML is a tools: key, as it would go below the server's name.
func AddTools(data []byte, proposal NewServer) ([]byte, error) {
	r := &reader{file: "the tools of server " + proposal.Name}
	entry := r.tree(proposal.YAML)
	if entry != nil {
		serverShape.read(r, entry)
	}
	if len(r.problems) > 0 {
		return nil, r.problems
	}
	before, problems := read(editedName, data)
	if len(problems) > 0 {
		return nil, problems.Sorted()
	}
	wasSound := len(before.check(false)) == 0
	text, saved, _ := decodeText(data)
	tools := before.root.ensure("servers").ensure(proposal.Name).ensure("tools")
	for _, tool := range entry.child("tools").children {
		var block []string
		if tool.form == mapping {
			var lines strings.Builder
			tool.writeEntries(&lines, "", "")
			block = dedent(lines.String())
		}
		text = splice(text, at("servers", proposal.Name, "tools", tool.key), tool.flow(), block)
		*tools.ensure(tool.key) = *tool
	}
	intended := fileShape.read(r, before.root)
	edited, _ := saved.NewEncoder().Bytes([]byte(text)) // the result is checked below
	after, problems := read(editedName, edited)
	if len(problems) > 0 || !bytes.Equal(after.Canonical(), intended.Canonical()) {
		return nil, fmt.Errorf("%s is laid out so that tools cannot be added to %s without changing something else",
			editedName, proposal.Name)
	}
	if problems := after.check(false); wasSound && len(problems) > 0 {
		return nil, problems.Sorted()
	}
	return edited, nil
}
