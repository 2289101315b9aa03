package shell

import (
	"iter"
	"slices"
	"strings"
)

// A match is a command's arguments, sorted by its entry in the table.
type match struct {
	path     []*row // the program, and each subcommand
	name     string // as in "git stash drop"
	flags    []flag
	operands []word

	possibleFlags []word // arguments that are known only when it runs, and may be flags
	unlisted      string // a flag that the table does not have
	unclear       string // why the arguments could not be sorted

	ended         bool // no more flags can follow
	afterUnlisted bool // the last argument was an unlisted flag, which may take this one for its value
}

// A flag is one that a command was given.
type flag struct {
	name   string
	row    *row // nil if the table does not have it
	values []word
	sure   bool // it is spelled out, and cannot be the value of the flag before it
}

func (m *match) last() *row { return m.path[len(m.path)-1] }

// rows returns the rows that can apply at this subcommand, the nearest first.
func (m *match) rows() iter.Seq[*row] {
	return func(yield func(*row) bool) {
		for _, parent := range slices.Backward(m.path) {
			if parent != m.last() && parent.has("ordered") {
				continue
			}
			for _, child := range parent.rows {
				if !child.isName() && !yield(child) {
					return
				}
			}
		}
	}
}

// flagRow returns the row of a flag that is spelled out.
func (m *match) flagRow(name string) *row {
	for r := range m.rows() {
		if r.isFlag() && slices.Contains(r.names, name) {
			return r
		}
	}
	return nil
}

func matchArguments(entry *row, name string, args []word) *match {
	m := &match{path: []*row{entry}, name: name, ended: entry.has("raw")}
	if entry.has("dashless") && len(args) > 0 && args[0].shape == exact && !strings.HasPrefix(args[0].text, "-") {
		letters := args[0].text
		args = args[1:]
		for _, letter := range letters {
			args = m.give("-"+string(letter), m.flagRow("-"+string(letter)), nil, args, true)
		}
	}
	for len(args) > 0 {
		arg := args[0]
		switch {
		case m.ended:
			m.operands = append(m.operands, args...)
			return m
		case arg.is("--") && !m.mayBeValue(args[1:]):
			m.flags = append(m.flags, flag{name: "--", row: m.flagRow("--")})
			m.ended, args = true, args[1:]
			if len(args) > 0 && len(m.operands) == 0 && m.hasSubcommands() {
				m.operand(args[0])
				args = args[1:]
			}
		case len(arg.lead) > 1 && arg.lead[0] == '-':
			args = m.flag(arg, args[1:])
		default:
			m.operand(arg)
			args = args[1:]
		}
	}
	return m
}

// mayBeValue reports whether a -- may belong to the unlisted flag before it, with more flags after it.
func (m *match) mayBeValue(rest []word) bool {
	return m.afterUnlisted && slices.ContainsFunc(rest, func(w word) bool { return strings.HasPrefix(w.lead, "-") })
}

func (m *match) hasSubcommands() bool { return slices.ContainsFunc(m.last().rows, (*row).isName) }

func (m *match) operand(arg word) {
	afterUnlisted := m.afterUnlisted
	m.afterUnlisted = false
	if arg.mayBeFlag() {
		m.possibleFlags = append(m.possibleFlags, arg)
	}
	at := m.last()
	if len(m.operands) == 0 && m.hasSubcommands() {
		subcommand := at.named(arg.text)
		switch {
		case !arg.known() && (at.operands == nil || arg.lead == ""):
			m.unclear = "runs " + m.name + " with a subcommand that is known only when it runs"
		case subcommand == nil && at.operands == nil:
			m.unclear = "runs " + m.name + " " + clip(arg.text) + ", which writehold does not know"
		case afterUnlisted && subcommand != nil:
			m.unclear = m.unlistedFlagText()
		}
		if subcommand != nil && arg.known() {
			m.name = clip(m.name + " " + arg.text)
			if !subcommand.has("group") {
				m.path = append(m.path, subcommand)
			}
			return
		}
	}
	if len(at.operands) > 0 {
		next := at.operands[min(len(m.operands), len(at.operands)-1)].name
		m.ended = m.ended || slices.Contains(lastRoles, next)
		if m.unlisted != "" && next != "script" && next != "module" && slices.Contains(lastRoles, next) {
			m.unclear = m.unlistedFlagText() // it hides where the command starts
		}
	}
	m.ended = m.ended || at.has("ordered")
	m.operands = append(m.operands, arg)
}

// lastRoles are those after which every argument belongs to another program.
var lastRoles = []string{"command", "package", "tool", "fed", "line", "script", "module"}

func (m *match) unlistedFlagText() string {
	return "gives " + m.name + " the flag " + clip(m.unlisted) + ", which writehold does not know"
}

// flag sorts an argument that starts with a dash, and returns the arguments after it and its values.
func (m *match) flag(arg word, rest []word) []word {
	if arg.splits {
		m.possibleFlags = append(m.possibleFlags, arg)
	}
	sure := !m.afterUnlisted
	if r := m.flagRow(arg.text); r != nil && arg.known() {
		return m.give(arg.text, r, nil, rest, sure)
	}
	name, _, hasValue := strings.Cut(arg.lead, "=")
	long := strings.HasPrefix(name, "--")
	if m.path[0].has("unbundled") && long && m.flagRow(name[1:]) != nil {
		name, arg = name[1:], arg.from(1)
	}
	if !long && !m.path[0].has("unbundled") && (len(name) == 2 || m.flagRow(name) == nil) {
		return m.bundle(arg, rest, sure)
	}
	if !hasValue && !arg.known() {
		m.possibleFlags = append(m.possibleFlags, arg)
		return rest
	}
	var attached []word
	if hasValue {
		attached = []word{arg.from(len(name) + 1)}
	}
	if r := m.flagRow(name); r != nil {
		return m.give(name, r, attached, rest, sure && (!hasValue || len(r.values) > 0))
	}
	return m.abbreviated(name, attached, rest)
}

// abbreviated sorts a flag that the table lacks. Many programs take the start of a long flag for the whole of it,
// so it counts as each one that it could be.
func (m *match) abbreviated(name string, attached, rest []word) []word {
	mayAbbreviate := strings.HasPrefix(name, "--") && len(name) > 2 && !m.path[0].has("unabbreviated")
	var meant []*row
	for r := range m.rows() {
		abbreviates := func(full string) bool { return strings.HasPrefix(full, name) }
		if mayAbbreviate && r.isFlag() && slices.ContainsFunc(r.names, abbreviates) {
			meant = append(meant, r)
		}
	}
	var left []word
	for _, r := range meant {
		left = m.give(name, r, attached, rest, false)
	}
	if len(meant) == 1 && meant[0].matters(false) {
		return left
	}
	return m.give(name, nil, attached, rest, false)
}

// bundle sorts short flags that share a dash, as in -rf or -n5.
func (m *match) bundle(arg word, rest []word, sure bool) []word {
	for i := 1; i < len(arg.lead); i++ {
		name := "-" + arg.lead[i:i+1]
		r := m.flagRow(name)
		if r != nil && len(r.values) > 0 {
			var attached []word
			if i+1 < len(arg.lead) || !arg.known() {
				attached = []word{arg.from(i + 1)}
			}
			if i+1 == len(arg.lead) && !arg.known() && !r.values[0].attached {
				m.possibleFlags = append(m.possibleFlags, arg) // if it is empty, the next argument is the value
			}
			return m.give(name, r, attached, rest, sure)
		}
		m.give(name, r, nil, nil, sure)
		sure = sure && r != nil
		m.afterUnlisted = !sure && m.unlisted != ""
	}
	if !arg.known() {
		m.possibleFlags = append(m.possibleFlags, arg)
	}
	return rest
}

// give notes a flag, takes the values that it still lacks from rest, and returns what is left.
func (m *match) give(name string, r *row, attached, rest []word, sure bool) []word {
	f := flag{name: name, row: r, sure: sure}
	m.afterUnlisted = r == nil && attached == nil
	if r == nil {
		m.unlisted, f.row = name, m.flagRow("-*")
	} else {
		f.values = attached[:min(len(attached), len(r.values))]
		for _, value := range r.values[len(f.values):] {
			// On macOS, sed -i takes the next argument, which is nearly always empty.
			if len(rest) == 0 || value.attached && !rest[0].is("") {
				break
			}
			if rest[0].many() && rest[0].mayBeFlag() {
				m.possibleFlags = append(m.possibleFlags, rest[0])
			}
			f.values, rest = append(slices.Clip(f.values), rest[0]), rest[1:]
		}
		m.ended = m.ended || r.has("last")
	}
	m.flags = append(m.flags, f)
	return rest
}
