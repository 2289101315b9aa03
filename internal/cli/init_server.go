package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/secret/credential"
	"github.com/writehold/writehold/internal/setup"
)

// A toolGroup is what will happen to the calls of some of a server's tools, and what else they have in common.
type toolGroup struct{ fate, marks string }

// printServer says which of a server's tools will pass. Unless all is set, it counts those that need no
// decision: the tools that wait for a person anyway, and the reads whose names say that they are reads.
func (r *initRun) printServer(s *setup.Server, all bool) {
	r.say("")
	r.flow("  ", serverHeading(s))
	if s.Pinned {
		r.flow("    ", "another way to start a server that you have; its tools keep their classes")
	}
	groups := map[toolGroup][]*setup.Tool{}
	for _, t := range s.Tools {
		if t.Withheld || t.Tool != pin.InstructionsName {
			g := r.groupOf(s, t, all)
			groups[g] = append(groups[g], t)
		}
	}
	inOrder := func(a, b toolGroup) int { return cmp.Or(cmp.Compare(a.fate, b.fate), cmp.Compare(a.marks, b.marks)) }
	for _, g := range slices.SortedFunc(maps.Keys(groups), inOrder) {
		text := join(toolNames(groups[g]))
		switch {
		case all, len(groups[g]) <= namedTools:
		case g == toolGroup{fate: "waits"}:
			text = countWrites(s, groups[g])
		case g == toolGroup{fate: "passes"}:
			text = countReads(toolNames(groups[g]))
		}
		r.flow(fmt.Sprintf("    %-6s  ", g.fate), strings.TrimSuffix(text+" ("+g.marks+")", " ()"))
	}
}

// namedTools is the size up to which a group is listed by name in any case.
const namedTools = 5

func serverHeading(s *setup.Server) string {
	var notes []string
	for _, l := range s.Launches {
		if key := l.Entries[0].Key; key != s.Name {
			notes = append(notes, key+" in "+join(l.Hosts()))
		}
		if l.Folder != "" {
			notes = append(notes, "within "+nearby(l.Folder))
		}
	}
	if s.Listed && !s.Pinned {
		notes = append(notes, "classed by your policy")
	}
	return strings.TrimSuffix(s.Name+"  ("+join(slices.Compact(notes))+")", "  ()")
}

// groupOf keeps apart, even in brief, each tool that can change something without asking.
func (r *initRun) groupOf(s *setup.Server, t *setup.Tool, all bool) toolGroup {
	g := toolGroup{fate: "waits"}
	switch {
	case t.Withheld:
		return toolGroup{fate: "hidden"}
	case t.Passes():
		g.fate = "passes"
	case r.PresetAllows(s, t):
		return toolGroup{"passes", "in ordinary work, by the preset"}
	}
	if all || t.Class == call.Stage || t.ReadWhen+t.Shell+t.SQL != "" {
		g.marks = strings.Join(setup.Marks(s, t), "; ")
	}
	return g
}

func toolNames(tools []*setup.Tool) (names []string) {
	for _, t := range tools {
		names = append(names, t.Tool)
	}
	return names
}

func countWrites(s *setup.Server, tools []*setup.Tool) string {
	var destructive, undoable int
	for _, t := range tools {
		if t.Effects.Has(call.Destructive) {
			destructive++
		}
		if s.Undoable(t) {
			undoable++
		}
	}
	text := fmt.Sprintf("%d tools", len(tools))
	if destructive > 0 {
		text += fmt.Sprintf("; %d can destroy data", destructive)
	}
	if undoable > 0 {
		text += fmt.Sprintf("; %d can be undone", undoable)
	}
	return text
}

var readingVerb = lazyregexp.Compile(`^(get|list|read|search)[_-]`)

// countReads names only the reads that do not begin with a verb which says so, or that may fetch a secret.
func countReads(names []string) string {
	var verbs, others []string
	for _, name := range names {
		if verb := readingVerb().FindString(name); verb != "" && !credential.MayNameSecret(name) {
			verbs = append(verbs, verb+"…")
		} else {
			others = append(others, name)
		}
	}
	slices.Sort(verbs)
	return fmt.Sprintf("%d reads: %s", len(names), join(append(slices.Compact(verbs), others...)))
}
