package config

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// RemovePerson returns data without a person's entry, their agents and their places in lists of
// approvers, and with all their names under removed. Only comments inside what goes are lost.
func RemovePerson(data []byte, person string) ([]byte, error) {
	before, problems := read(editedName, data)
	if len(problems) > 0 {
		return nil, problems.Sorted()
	}
	theirs, agents := before.NamesOf(person), before.AgentsFor(person)
	shutOut := slices.Clone(theirs)
	var others []string // agents that tokens of many people share, which lose only their for
	for _, agent := range agents {
		switch issuer := before.IssuerOf(agent); {
		case issuer == nil:
		case before.Profile(issuer).Person == "":
			shutOut = append(shutOut, agent) // without its entry, it would act for itself
		default:
			others = append(others, agent)
		}
	}
	goes := func(path []string, name string, isItem bool) bool {
		switch section := strings.Join(path, "."); {
		case isItem:
			isDemand := section == "admins" || len(path) > 1 && path[len(path)-1] == "approvers" && path[0] != "sso"
			_, listed := before.Approvers[name]
			return isDemand && listed && name == theirs[0]
		case section == "approvers", section == "auditors":
			return strings.EqualFold(name, theirs[0])
		case section == "agents":
			return slices.Contains(agents, name) && !slices.Contains(others, name)
		}
		return len(path) == 2 && path[0] == "agents" && name == "for" && slices.Contains(others, path[1])
	}
	return rewrite(data, goes, shutOut)
}

// Readmit returns data with the names taken off its list of removed people.
func Readmit(data []byte, names ...string) ([]byte, error) {
	source, problems := read(editedName, data)
	if len(problems) > 0 || !slices.ContainsFunc(names, source.IsRemoved) {
		return data, nil
	}
	all := !slices.ContainsFunc(source.Removed, func(name string) bool { return !(Leaver{Names: names}).Is(name) })
	return rewrite(data, func(path []string, name string, isItem bool) bool {
		if all {
			return len(path) == 0 && name == "removed"
		}
		return isItem && slices.Equal(path, at("removed")) && Leaver{Names: names}.Is(name)
	}, nil)
}

// A picker says whether an entry of the mapping at path, or an item of the list there, is to go.
type picker func(path []string, name string, isItem bool) bool

// rewrite cuts out what goes, and adds names to removed. It refuses the result unless exactly that has changed.
func rewrite(data []byte, goes picker, shutOut []string) ([]byte, error) {
	before, _ := read(editedName, data)
	text, saved, _ := decodeText(data)
	if err := before.root.prune(nil, goes); err != nil {
		return nil, err
	}
	intended := fileShape.read(&reader{file: editedName}, before.root)
	for cut := true; cut; {
		text, cut = cutFirst(text, new(reader).document(text), nil, goes)
	}
	for _, name := range shutOut {
		if name := strings.ToLower(name); !slices.Contains(intended.Removed, name) {
			intended.Removed = sortedSet(append(intended.Removed, name))
			text = addRemoved(text, name, intended.Removed)
		}
	}
	edited, _ := saved.NewEncoder().Bytes([]byte(text)) // the result is checked below
	after, problems := read(editedName, edited)
	if len(problems) > 0 || !bytes.Equal(after.Canonical(), intended.Canonical()) {
		return nil, fmt.Errorf("%s is laid out so that this edit would change something else; make it by hand",
			editedName)
	}
	if problems := after.check(false); shutOut != nil && len(problems) > 0 {
		return nil, problems.Sorted()
	}
	return edited, nil
}

// prune is the edit on the file's meaning. It leaves no list empty, since that would mean any approver.
func (n *node) prune(path []string, goes picker) error {
	if n.form == scalar && len(path) > 0 && goes(path, n.text, true) {
		return n.nobodyLeft(n.text)
	}
	all := n.children
	n.children = slices.DeleteFunc(slices.Clone(all), func(child *node) bool {
		if n.form == sequence {
			return child.form == scalar && goes(path, child.text, true)
		}
		return goes(path, child.key, false)
	})
	if n.form == sequence && len(all) > 0 && len(n.children) == 0 {
		return n.nobodyLeft(all[0].text)
	}
	for _, child := range n.children {
		below := path
		if n.form == mapping {
			below = append(slices.Clip(path), child.key)
		}
		if err := child.prune(below, goes); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) nobodyLeft(name string) error {
	return Problems{{editedName, n.line, fmt.Sprintf("%q is the only one under %s", name, n.key),
		"name somebody else there first"}}
}

// cutFirst is the edit on the file's text, for the first thing below y that goes.
func cutFirst(text string, y *yaml.Node, path []string, goes picker) (_ string, cut bool) {
	if y == nil {
		return text, false
	}
	isList, step := y.Kind == yaml.SequenceNode, 2
	if isList {
		step = 1
	}
	for entry := range slices.Chunk(y.Content, step) {
		name, value, below := entry[0], entry[step-1], path
		if name.Kind == yaml.ScalarNode && goes(path, name.Value, isList) {
			edited := splicer{text: text}.cut(y, name)
			return edited, len(edited) < len(text)
		}
		if !isList {
			below = append(slices.Clip(path), name.Value)
		}
		if edited, cut := cutFirst(text, value, below, goes); cut {
			return edited, true
		}
	}
	return text, false
}

// cut returns the text without the entry or item of parent that begins with first.
func (s splicer) cut(parent, first *yaml.Node) string {
	start := s.offset(first)
	lineStart := strings.LastIndexByte(s.text[:start], '\n') + 1
	switch {
	case !isFlow(parent) && parent.Kind == yaml.SequenceNode:
		return s.text[:lineStart] + s.text[s.lineEnd(start):]
	case !isFlow(parent):
		return s.text[:lineStart] + s.text[s.blockEnd(first):]
	}
	end := s.flowEnd(start, true)
	if parent.Kind == yaml.SequenceNode {
		end = start + max(0, strings.IndexAny(s.text[start:], ",]#\r\n"))
	}
	before, after := s.text[:start], s.text[end:]
	if rest, more := strings.CutPrefix(strings.TrimLeft(after, " "), ","); more {
		after = strings.TrimLeft(rest, " ")
	} else if rest, more := strings.CutSuffix(strings.TrimRight(before, " "), ","); more {
		before = rest
	}
	if lineStart < len(before) && strings.TrimSpace(before[lineStart:]) == "" {
		if rest, alone := strings.CutPrefix(strings.TrimPrefix(after, "\r"), "\n"); alone {
			return before[:lineStart] + rest
		}
	}
	return before + after
}

// addRemoved puts a name at the end of the list of removed people. All is that list as it then stands.
func addRemoved(text, name string, all []string) string {
	item := "- " + Quote(name)
	document := new(reader).document(text)
	if document == nil {
		return text
	}
	key, list := find(document, "removed")
	if key == nil || list.Kind != yaml.SequenceNode || isFlow(list) {
		flow := "[" + JoinEach(all, Quote) + "]"
		if key != nil {
			return splice(text, at("removed"), flow, nil)
		}
		return splice(text, at("removed"), flow, []string{item})
	}
	s := splicer{text: text, newline: "\n", block: []string{item}}
	if strings.Contains(text, "\r\n") {
		s.newline = "\r\n"
	}
	return s.insertLines(s.blockEnd(key), list.Column-1, nil)
}
