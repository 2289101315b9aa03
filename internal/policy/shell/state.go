package shell

import (
	"strings"

	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/secret/credential"
)

// A state is what the script has done to its shell so far.
type state struct {
	variables map[string]variable
	changes   []change // so that they can be undone or forgotten
	level     int      // how many shells have been started inside the first
}

// The working folder and functions are kept with the variables, under names that no variable can have.
const (
	folderKey    = "(folder)"
	pushedKey    = "(pushed)"    // the folder that popd returns to
	uncheckedKey = "(unchecked)" // set after a cd whose failure would not stop the script
)

func functionKey(name string) string { return name + "()" }

type variable struct {
	value    word
	function *function
	level    int // of the shell that set it
	readOnly bool
}

type change struct {
	name    string
	old     variable
	existed bool
}

func (s *state) set(name string, v variable) {
	old, existed := s.variables[name]
	s.changes = append(s.changes, change{name, old, existed})
	v.level = s.level
	s.variables[name] = v
}

// mark names this moment, for undo and forget.
func (s *state) mark() int { return len(s.changes) }

func (s *state) undo(mark int) {
	for i := len(s.changes) - 1; i >= mark; i-- {
		if c := s.changes[i]; c.existed {
			s.variables[c.name] = c.old
		} else {
			delete(s.variables, c.name)
		}
	}
	s.changes = s.changes[:mark]
}

// forget drops the values that were set since mark, since the commands that set them may not have run.
func (r *reader) forget(mark int) {
	for _, c := range r.changes[mark:] {
		if !r.spend(0) {
			return
		}
		now := r.variables[c.name]
		values := []word{now.value, c.old.value}
		if !c.existed {
			values = values[:1]
		}
		if c.name == folderKey || c.name == pushedKey {
			values = []word{unknown("")}
		}
		r.variables[c.name] = variable{value: eitherValue(values...), level: r.level, readOnly: now.readOnly}
	}
}

// inSubshell reads commands whose changes to the shell end with them, as in a subshell.
func (r *reader) inSubshell(read func()) {
	mark := r.mark()
	read()
	r.undo(mark)
}

// inBranch reads commands that may not run, or may not run to their end.
func (r *reader) inBranch(read func()) {
	mark := r.mark()
	read()
	r.forget(mark)
}

func (r *reader) folder() word { return r.variables[folderKey].value }

func (r *reader) lookup(name string) word {
	v, set := r.variables[name]
	switch {
	case set && v.level < r.level: // it may not have been exported
		return eitherValue(v.value)
	case listed("@shell-text", name):
		return unknown("")
	case listed("@shell-numbers", name):
		return number()
	case set:
		return v.value
	case name == "HOME" && r.place.Home != "" && !r.away:
		return literal(r.place.Home)
	case name == "HOME":
		return word{text: "~", lead: "~", shape: standIn}
	case r.away:
	case name == "TMPDIR":
		return word{text: "/tmp", lead: "/tmp", shape: standIn}
	case name == "PWD":
		return r.printedFolder()
	case name == "USER", name == "!":
		return word{shape: plain}
	}
	value := unknown("")
	if !r.away && listed("@address-variables", name) {
		value = word{shape: plain}
	}
	if name == strings.ToUpper(name) && name != "PWD" && credential.NamesSecret(name) {
		value.secret = name
	}
	return value
}

// printedFolder returns what pwd prints.
func (r *reader) printedFolder() word {
	folder := r.folder()
	if !folder.known() || !reading.IsAbsolute(folder.text) {
		return word{shape: plain}
	}
	return folder
}

// assign gives a variable a value, and notes whether that changes what programs do.
func (r *reader) assign(name string, value word) {
	switch {
	case r.variables[name].readOnly:
		r.cannotFollow("sets " + name + ", which is read-only")
	case listed("@harmless-variables", name):
	case listed("@search-variables", name):
		r.steering = name
	case listed("@program-variables", name) && !(value.shape == exact && isIdle(name, value.text)):
		r.steering = name
		r.cannotFollow("sets " + name + ", which changes what other programs run")
	case listed("@shell-numbers", name) && !value.isNumber():
		r.cannotFollow("sets " + name + " to text that the shell evaluates")
	}
	r.set(name, variable{value: value})
}

// isIdle reports whether a variable's value switches a pager or an editor off.
func isIdle(name, value string) bool {
	return (strings.HasSuffix(name, "PAGER") || strings.HasSuffix(name, "EDITOR")) &&
		(value == "" || listed("@idle-programs", value))
}
