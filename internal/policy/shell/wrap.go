package shell

import (
	"cmp"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/policy/reading"
)

// commandRole reads an argument that starts a command, with the rest, and reports whether the role is such a one.
func (c *command) commandRole(role string, arg word, rest []word) bool {
	argv := func() []word { return append([]word{arg}, rest...) }
	switch role {
	case "command":
		c.wrap(func() word { return c.run(c.assignments(argv())) })
	case "tool": // as in uv run mytool
		if arg.shape == exact && !strings.ContainsAny(arg.text, "/.@ =") && program(arg.text) == nil {
			return c.commandRole("module", arg, rest)
		}
		return c.commandRole("package", arg, rest)
	case "package": // as in npx prettier@3
		if strings.HasSuffix(arg.text, ".py") {
			return c.commandRole("script", arg, rest)
		}
		if version := strings.LastIndexByte(arg.text, '@'); version > 0 && arg.shape == exact {
			arg = literal(arg.text[:version])
		}
		if arg.shape == exact && strings.HasPrefix(arg.text, "@") {
			arg = literal(scopedProgram(arg.text))
		}
		c.wrap(func() word { return either(c.run(argv())) })
	case "fed":
		c.wrap(func() word { return c.feed(argv()) })
	case "line":
		c.wrap(func() word { return c.shell(joined(argv())) })
	case "script":
		if arg.is("-") {
			return true
		}
		c.extendName(arg)
		c.runScript(arg)
		for _, arg := range rest {
			c.argument(arg)
		}
	case "module":
		c.module(arg, rest)
	case "find":
		c.find(argv())
	case "test":
		c.testArguments(argv())
	default:
		return false
	}
	return true
}

// scopedProgram guesses the program of a package such as @biomejs/biome or @railway/cli.
func scopedProgram(name string) string {
	scope, name, _ := strings.Cut(name[1:], "/")
	if name == "cli" || name == "test" {
		return scope
	}
	return baseName(name)
}

// assignments takes the NAME=value words that env and sudo allow before a command.
func (c *command) assignments(argv []word) []word {
	for len(argv) > 0 && c.trait("assigns") {
		name, _, assigns := strings.Cut(argv[0].lead, "=")
		if !assigns || argv[0].many() {
			break
		}
		c.assignNamed(literal(name), argv[0].from(len(name)+1))
		argv = argv[1:]
	}
	if len(argv) == 0 && c.trait("prints=environment") {
		c.show(word{environment: true})
	}
	return argv
}

// module reads what follows python -m or yarn: a program that the table has, or else a task of the project.
func (c *command) module(name word, rest []word) {
	c.hasCode = true
	if rest == nil { // it is a flag's value
		rest, c.operands = c.operands, nil
		c.Name += " -m"
	}
	if name.shape == exact && program(name.text) != nil && !listed("@script-names", name.text) {
		c.wrap(func() word { return either(c.run(append([]word{name}, rest...))) })
		return
	}
	c.extendName(name)
	c.task(name)
	for _, arg := range rest {
		c.argument(arg)
	}
}

// wrap reads the command that this one runs, and takes on its effects.
func (c *command) wrap(read func() word) {
	c.hasCode = true
	around, first := c.setting, len(c.steps)
	idle := !c.step.Changes && !c.step.External && c.Program != "find"
	c.setting.shown = c.step.shown
	if c.trait("away") {
		c.away, c.outside = true, c.step.External
		c.level++
		defer func() { c.level-- }()
		c.set(folderKey, variable{value: unknown("")})
	}
	c.inner = read()
	c.setting = around
	for _, s := range c.steps[first:] {
		c.step.Changes = c.step.Changes || s.Changes
		c.step.Destructive = c.step.Destructive || s.Destructive
	}
	for _, s := range c.steps[first:] {
		// A look outside and a local change do not add up to a write to another system.
		c.step.External = c.step.External || s.External && (s.Changes || !c.step.Changes)
	}
	c.Wrapper = c.Wrapper || len(c.steps) > first
	c.plainWrapper = c.Wrapper && idle
	c.nameAfter(c.steps[first:])
}

// shell reads text that a shell will run.
func (c *command) shell(text word) word {
	if text.shape == fileName || !text.known() {
		c.risk(reading.NotUnderstood, "has "+c.Program+" run text that is known only when it runs")
		return unknown("")
	}
	if !c.away {
		c.setting.shown = ""
	}
	c.setting.piped = false
	c.script(text.text)
	return unknown("")
}

// shellScript reads the script of sh -c, whose further arguments are its $0, $1 and so on.
func (c *command) shellScript(text word) {
	c.level++
	c.inSubshell(func() {
		c.setParameters(c.operands[min(2, len(c.operands)):])
		c.wrap(func() word { return c.shell(text) })
	})
	c.level--
}

// feed reads the command of xargs, which gets more arguments from the input.
func (c *command) feed(argv []word) word {
	item := c.input.shared()
	if c.input.shape == exact {
		item = printedWords("printf", []word{c.input})
	}
	if len(c.named) > 0 {
		item = either(c.named...)
	}
	item.text, item.written, item.lead = "…", "…", ""
	c.input, c.setting.piped = unknown(""), false
	if !c.trait("replaces") {
		item.splits = true
		return either(c.run(append(slices.Clip(argv), item)))
	}
	if !c.marker.known() {
		return c.run([]word{c.marker})
	}
	return either(c.run(c.replace(argv, cmp.Or(c.marker.text, "{}"), item)))
}

// replace puts a value in the place of a marker such as {}.
func (r *reader) replace(argv []word, marker string, value word) (replaced []word) {
	value.text = marker
	for _, arg := range argv {
		if arg.shape != exact || !strings.Contains(arg.text, marker) {
			if strings.Contains(arg.text, marker) {
				arg = either(arg, value)
			}
			replaced = append(replaced, arg)
			continue
		}
		var f fields
		for i, part := range strings.Split(arg.text, marker) {
			if i > 0 && r.spend(len(value.lead)) {
				inserted := value
				inserted.text = value.lead + marker
				f.quoted(inserted)
			}
			f.quoted(literal(part))
		}
		whole := concatenate(f.pieces)
		whole.written = arg.text
		replaced = append(replaced, whole)
	}
	return replaced
}
