package shell

import (
	"slices"
	"strings"
)

// A command's name says what it runs, so that a rule can allow "npm run lint" without allowing npm.

// beginName names a command that the table has.
func (c *command) beginName() {
	c.Name = c.name
	for _, f := range c.flags {
		c.Flags = append(c.Flags, f.name)
	}
	for _, operand := range c.operands {
		c.Operands = append(c.Operands, operand.asWritten())
	}
	for _, h := range c.found[1:] {
		if h.has("names") && h.isFlag() {
			c.extendName(append([]word{literal(h.names[len(h.names)-1])}, h.values...)...)
		}
	}
	subcommand := c.name[strings.LastIndexByte(c.name, ' ')+1:]
	installs := len(c.path) > 1 && c.last().has("build") && listed("@installing-words", subcommand)
	if installs || c.last().has("names") {
		c.extendName(c.operands...)
	}
}

func (s *step) extendName(words ...word) {
	for _, w := range words {
		s.Name += " " + w.text
		s.nameless = s.nameless || w.shape != exact
	}
}

// nameAfter names a wrapper after the commands that it runs. One that adds nothing, as timeout does, takes
// the name of the first that does more than look.
func (c *command) nameAfter(inner []*step) {
	inner = slices.DeleteFunc(slices.Clone(inner), func(s *step) bool { return s.Program == "" })
	if len(inner) == 0 {
		return
	}
	first := inner[max(0, slices.IndexFunc(inner, func(s *step) bool { return s.Changes || s.External }))]
	c.nameless = c.nameless || first.nameless || c.trait("away")
	if c.plainWrapper {
		c.Name, c.Flags, c.Operands = first.Name, first.Flags, first.Operands
	} else {
		c.Name += " " + first.Name
	}
}
