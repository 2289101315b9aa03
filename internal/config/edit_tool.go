package config

import (
	"bytes"
	"slices"
)

// FillTools gives the tools that a server's entry names the keys that they lack and that a proposal for the
// entry has. Choose gets a tool's entry, the proposed one and those keys, and returns the keys to add.
// No value is changed, and a tool stays as it is if the keys do not go with its own or with its layout.
func FillTools(
	data []byte, proposal NewServer, choose func(have, proposed Tool, lacking []string) []string,
) (filled []byte, added map[string][]string) {
	r := &reader{file: editedName}
	entry := r.tree(proposal.YAML)
	source, problems := read(editedName, data)
	if entry == nil || entry.child("tools") == nil || len(problems) > 0 {
		return data, nil
	}
	proposed, have := serverShape.read(r, entry).Tools, source.Servers[proposal.Name].Tools
	added = map[string][]string{}
	// One edit can make way for another, as when an alias is written out and its anchor can then change.
	for _, tool := range slices.Repeat(entry.child("tools").children, 2) {
		if _, named := have[tool.key]; !named || added[tool.key] != nil {
			continue
		}
		var lacking []string
		for _, key := range tool.children {
			if source.toolNode(proposal.Name, tool.key).child(key.key) == nil {
				lacking = append(lacking, key.key)
			}
		}
		keys := choose(have[tool.key], proposed[tool.key], lacking)
		if len(keys) == 0 {
			continue
		}
		if edited := fillTool(data, proposal.Name, tool, keys); edited != nil {
			data, added[tool.key] = edited, keys
		}
	}
	return data, added
}

func (s *Source) toolNode(server, tool string) *node {
	return s.root.child("servers").child(server).child("tools").child(tool)
}

// fillTool copies keys from a proposed tool. It returns nil unless exactly that has changed, and the file is sound.
func fillTool(data []byte, server string, proposed *node, keys []string) []byte {
	before, _ := read(editedName, data)
	text, saved, _ := decodeText(data)
	tool, path := before.toolNode(server, proposed.key), at("servers", server, "tools", proposed.key)
	if tool.form == scalar { // its class alone
		class := *tool
		class.key = "class"
		*tool = node{key: tool.key, form: mapping, children: []*node{&class}}
	}
	byKey := text
	for _, key := range keys {
		*tool.ensure(key) = *proposed.child(key)
		byKey = splice(byKey, below(path, key), tool.child(key).flow(), nil)
	}
	intended := fileShape.read(&reader{file: editedName}, before.root)
	// Key by key keeps the comments inside an entry, but a bare class or an alias has to be written out.
	for _, text := range []string{byKey, splice(text, path, tool.flow(), nil)} {
		edited, _ := saved.NewEncoder().Bytes([]byte(text)) // the result is checked below
		after, problems := read(editedName, edited)
		if len(problems) == 0 && bytes.Equal(after.Canonical(), intended.Canonical()) && len(after.check(false)) == 0 {
			return edited
		}
	}
	return nil
}
