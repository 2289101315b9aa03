package shell

import (
	"slices"
	"strings"
)

// A hit is a row that a command's arguments meet.
type hit struct {
	*row
	values   []word
	replaced bool // by a row below it that says `instead`, so that its own effects do not apply
	sure     bool
}

// hits returns the rows that apply: first that of the subcommand, and then those of its flags and operands.
func (m *match) hits() []hit {
	found := []hit{{row: m.last(), sure: true}}
	given := m.distinctFlags()
	replaced := false
	for _, f := range m.flags {
		// A flag may come before the subcommand that gives it a meaning.
		if own := m.flagRow(f.name); own != nil && f.row != nil && !m.isGlobal(f.row) {
			f.row = own
		}
		if f.row != nil {
			replaced = m.meet(&found, given, f.row, f.values, f.sure && !m.negated(given, f.row)) || replaced
		}
	}
	for r := range m.rows() {
		if r.with {
			replaced = m.meetOperands(&found, given, r) || replaced
		}
	}
	found[0].replaced = replaced
	return found
}

// isGlobal reports whether a flag is one of those that stand only before a subcommand, as git's -C does.
func (m *match) isGlobal(r *row) bool {
	return slices.ContainsFunc(m.path, func(parent *row) bool {
		return parent.has("ordered") && slices.Contains(parent.rows, r)
	})
}

// distinctFlags returns the last flag that was given under each name, with every other name of its row.
func (m *match) distinctFlags() map[string]flag {
	given := map[string]flag{}
	for _, f := range m.flags {
		given[f.name] = f
		if f.row != nil {
			for _, name := range f.row.names {
				given[name] = f
			}
		}
	}
	return given
}

// negated reports whether a flag such as --dry-run may be switched off again, by --no-dry-run or a start of it,
// or by --dry-run=false.
func (m *match) negated(given map[string]flag, r *row) bool {
	for _, name := range r.names {
		if last, found := given[name]; found && !last.sure && r.has("instead") {
			return true
		}
		negation := "--no-" + strings.TrimLeft(name, "-")
		for end := len("--no-x"); end <= len(negation) && r.has("instead"); end++ {
			if _, found := given[negation[:end]]; found {
				return true
			}
		}
	}
	return false
}

// meet adds a row and those below it that apply, and reports whether it replaces the row above it.
func (m *match) meet(found *[]hit, given map[string]flag, r *row, values []word, sure bool) bool {
	sure = sure && len(m.possibleFlags) == 0
	at := len(*found)
	*found = append(*found, hit{row: r, values: values, sure: sure})
	replaced := false
	if len(values) > 0 {
		value := values[0]
		if child := r.named(strings.ToLower(value.text)); child != nil {
			// What is not known of a value could be anything that a row before this one names.
			replaced = m.meet(found, given, child, values, value.known())
		}
	}
	for _, child := range r.rows {
		switch {
		case child.with:
			replaced = m.meetOperands(found, given, child) || replaced
		case child.isFlag():
			for _, name := range child.names {
				name, value, needsValue := strings.Cut(name, "=")
				f, ok := given[name]
				if ok && (!needsValue || len(f.values) > 0 && f.values[0].is(value)) {
					replaced = m.meet(found, given, child, f.values, f.sure) || replaced
					break
				}
			}
		}
	}
	(*found)[at].replaced = replaced
	return r.has("instead") && sure
}

// meetOperands adds a `with` row for each operand that it matches.
func (m *match) meetOperands(found *[]hit, given map[string]flag, r *row) (replaces bool) {
	for _, operand := range m.operands {
		if !r.matches(strings.ToLower(operand.text)) {
			continue
		}
		if equals := strings.IndexByte(operand.lead, '='); equals >= 0 && len(r.values) > 0 {
			operand = operand.from(equals + 1)
		}
		replaces = m.meet(found, given, r, []word{operand}, operand.known()) || replaces
		if len(r.values) == 0 {
			break
		}
	}
	return replaces
}

// matters reports whether a flag, or a row below it, can make a command do more than look.
// With gravely, only more than an ordinary change counts.
func (r *row) matters(gravely bool) bool {
	weighs := func(name string) bool {
		return isRisk(name) || slices.Contains(runningRoles, name) ||
			!gravely && slices.Contains([]string{"change", "work", "build", "inplace", "write", "into", "folder"}, name)
	}
	roleWeighs := func(r role) bool { return weighs(r.name) }
	return slices.ContainsFunc(r.words, weighs) || slices.ContainsFunc(r.values, roleWeighs) ||
		slices.ContainsFunc(r.operands, roleWeighs) ||
		slices.ContainsFunc(r.rows, func(child *row) bool { return child.matters(gravely) })
}

// runningRoles are those of text that a program runs, as the shell may run what is in a variable's name.
var runningRoles = []string{"variable", "command", "shell", "sed", "awk", "code", "postgres", "mysql", "sqlite"}

// hasFlagThatMatters reports whether an argument that is not known could make the command do more.
func (m *match) hasFlagThatMatters(gravely bool) bool {
	for r := range m.rows() {
		if r.isFlag() && r.names[0] != "--" && r.matters(gravely) {
			return true
		}
	}
	return false
}
