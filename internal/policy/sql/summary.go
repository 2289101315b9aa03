package sql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy/reading"
)

// maxListed bounds the actions of a summary, and the names in an action.
const maxListed = 4

// summarize says in one line what the statements do.
func summarize(outlines []*outline) string {
	var actions []action
	said := map[string]bool{}
	for _, outline := range outlines {
		for _, action := range outline.told() {
			if !said[action.text] {
				said[action.text] = true
				actions = append(actions, action)
			}
		}
	}
	if len(actions) == 0 {
		return "has no statement"
	}
	if len(actions) > maxListed { // what is left out must be what matters least
		slices.SortStableFunc(actions, func(a, b action) int { return cmp.Compare(a.rank(), b.rank()) })
		actions = append(actions[:maxListed-1], looks(fmt.Sprintf("and %d more", len(actions)-maxListed+1)))
	}
	return strings.Join(each(actions, func(a action) string { return a.text }), "; ")
}

// told returns the actions that a summary has for a statement.
func (o *outline) told() []action {
	reads := looks("reads " + cmp.Or(listed(o.tables), "no table"))
	if o.kind == "select" && len(o.tables) > 0 && o.writes == 0 || len(o.actions) == 0 {
		return append([]action{reads}, o.actions...)
	}
	return o.actions
}

// rank is lowest for the gravest action.
func (a action) rank() int {
	switch {
	case a.risk != "":
		return slices.Index(reading.Kinds, a.risk)
	case a.looks:
		return len(reading.Kinds) + 1
	}
	return len(reading.Kinds)
}

func listed(names []string) string { return phrase.List(each(names, oneLine), maxListed, "more") }
