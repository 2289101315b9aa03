package sql

import (
	"cmp"
	"errors"
	"reflect"
	"slices"

	"github.com/writehold/writehold/internal/policy/reading"
)

// An outline describes one statement in terms that all dialects share.
type outline struct {
	kind    string
	tokens  tokens
	actions []action
	tables  []string
	targets []string // the tables that it changes, where it says which those are
	changes []string // see Statement.Writes

	write   *write   // if the statement itself is an UPDATE or DELETE
	writes  int      // how many parts of it change something
	queries []string // the names that its own WITH gives
	varying []string // the functions that may answer differently each time
}

// An outliner walks a statement's tree once.
type outliner struct {
	*outline
	dialect Dialect
	visited map[any]bool   // parsers share subtrees
	named   map[string]int // the queries of WITH that are in scope
	listed  map[string]bool
	unrun   bool // the statement's own changes do not happen now: it is a plan, or the body of a trigger
	tooDeep bool
}

func newOutline(dialect Dialect, root any, own tokens) (*outline, error) {
	top := dialect.grammar().describe(root)
	o := outliner{
		outline: &outline{kind: cmp.Or(top.kind, own[0].word), tokens: own, write: top.write},
		dialect: dialect, visited: map[any]bool{}, named: map[string]int{}, listed: map[string]bool{},
	}
	o.queries = each(top.with, func(q namedQuery) string { return q.name })
	if top.kind == "" {
		first := byFirstWords(own)
		o.actions = append(o.actions, first)
		o.noteKind(o.kind, first)
		o.unrun = first.risk == reading.RunsLater || first.risk == reading.NotUnderstood
	}
	if top.onlyPlans {
		o.actions = append(o.actions, looks("shows the plan of a statement"))
		o.unrun = true
	}
	o.visit(root, 0)
	if o.tooDeep {
		return nil, errors.New("an expression is too long or too deeply nested")
	}
	return o.outline, nil
}

func (o *outliner) visit(node any, depth int) {
	o.tooDeep = o.tooDeep || depth > maxDepth
	if o.tooDeep || o.visited[node] {
		return
	}
	o.visited[node] = true
	m := o.dialect.grammar().describe(node)
	o.noteChanges(m)
	o.noteNames(m)

	// A name in WITH hides a table only where it is in scope: WITH t AS (SELECT * FROM t) reads the table.
	for _, query := range m.with {
		if !m.recursive {
			o.visit(query.query, depth+1)
		}
		o.named[query.name]++
	}
	eachChild(node, func(child any) { o.visit(child, depth+1) })
	for _, query := range m.with {
		o.named[query.name]--
	}
}

func (o *outliner) noteChanges(m meaning) {
	if m.write != nil && !o.unrun {
		m.actions = append(m.actions, m.write.action(o.dialect.grammar()))
	}
	for _, action := range m.actions {
		if !o.unrun || action.risk == reading.NotUnderstood {
			o.actions = append(o.actions, action)
			o.writes++
			o.noteKind(m.kind, action)
			if m.replaces {
				o.noteKind("update", action)
			}
		}
	}
}

func (o *outliner) noteKind(kind string, a action) {
	if !a.looks {
		o.changes = slices.Compact(slices.Sorted(slices.Values(append(o.changes, cmp.Or(kind, "other")))))
	}
}

func (o *outliner) noteNames(m meaning) {
	if m.write != nil {
		m.tables = m.write.tables
	}
	for _, table := range m.tables {
		isTarget := m.kind != "" // which WITH does not hide
		if isTarget && !o.unrun && !slices.Contains(o.targets, table) {
			o.targets = append(o.targets, table)
		}
		if !o.listed[table] && (isTarget || o.named[table] == 0) {
			o.listed[table] = true
			o.tables = append(o.tables, table)
			o.noteCredentials(table)
		}
	}
	if m.attribute != "" && o.dialect.knows("attributes", m.attribute) {
		m.function = m.attribute
	}
	if o.dialect.knows("varying", m.function) {
		o.varying = append(o.varying, m.function)
	} else if m.function != "" && !o.dialect.isHarmless(m.function) {
		o.actions = append(o.actions, notKnown("calls "+oneLine(m.function)))
	}
	if m.operator != "" && !o.dialect.knows("operators", m.operator) {
		o.actions = append(o.actions, notKnown("uses the operator "+oneLine(m.operator)))
	}
}

func (o *outliner) noteCredentials(table string) {
	if o.dialect.knows("credentials", lower(table)) {
		o.actions = append(o.actions, risky(reading.ReadsCredentials, "uses "+table+", which holds passwords"))
	}
}

// action says what an UPDATE or DELETE does.
func (w *write) action(g grammar) action {
	tables := listed(w.tables)
	conditions := slices.DeleteFunc(slices.Clone(w.conditions), isNil)
	switch {
	case slices.ContainsFunc(conditions, func(c any) bool { return w.isChosenBy(g, c, 0) }):
		return changes(w.verb + "s rows of " + tables)
	case w.limited:
		return risky(reading.DropsData, w.verb+"s rows of "+tables+" that only a LIMIT chooses")
	case len(conditions) == 0:
		return risky(reading.DropsData, w.verb+"s every row of "+tables)
	}
	return risky(reading.DropsData, "may "+w.verb+" every row of "+tables+" (a condition names none of its columns)")
}

// isChosenBy reports whether a condition depends on the row. `1 = 1` does not, nor does `id = 1 OR 1 = 1`.
func (w *write) isChosenBy(g grammar, node any, depth int) bool {
	if depth > maxDepth {
		return false
	}
	m := g.describe(node)
	chooses := func(part any) bool { return w.isChosenBy(g, part, depth+1) }
	switch {
	case m.column.name != "":
		return m.column.table == "" || w.alias == "" || m.column.table == w.alias
	case m.anyOf != nil:
		return !slices.ContainsFunc(m.anyOf, func(side any) bool { return !chooses(side) })
	case m.write != nil:
		return false
	}
	found := false
	eachChild(node, func(child any) { found = found || !slices.Contains(m.skip, child) && chooses(child) })
	return found
}

// eachChild calls f with the pointers in a node's exported fields. The parsers' own
// walkers are written by hand, and a field that one leaves out would hide a function.
func eachChild(node any, f func(any)) {
	var look func(reflect.Value)
	look = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Pointer:
			if !v.IsNil() {
				f(v.Interface())
			}
		case reflect.Interface:
			look(v.Elem())
		case reflect.Slice:
			for i := range v.Len() {
				look(v.Index(i))
			}
		case reflect.Struct:
			for i := range v.NumField() {
				if field := v.Field(i); field.CanInterface() {
					look(field)
				}
			}
		}
	}
	look(reflect.ValueOf(node).Elem())
}

func isNil(node any) bool { return node == nil || reflect.ValueOf(node).IsNil() }
