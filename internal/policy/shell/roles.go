package shell

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/secret/credential"
)

// applyRole notes one argument, and reports whether it took the rest of them too.
func (c *command) applyRole(role string, arg word, rest []word) (tookRest bool) {
	return c.commandRole(role, arg, rest) || !c.fileRole(role, arg) && c.textRole(role, arg)
}

// fileRole notes an argument that names a file, and reports whether the role is such a one.
func (c *command) fileRole(role string, arg word) bool {
	switch role {
	case "list":
		c.use(arg, reading.Lists)
	case "read":
		c.use(arg, reading.Reads)
		if c.trait("inplace") {
			c.use(arg, reading.Writes)
		}
	case "revision": // as in HEAD:.env
		c.use(arg.from(strings.LastIndexByte(arg.lead, ':')+1), reading.Reads)
	case "data": // as in curl's -d @file or -F name=@file
		c.data(arg)
	case "write":
		c.use(arg, reading.Writes)
	case "into":
		c.into(arg)
	case "delete":
		c.remove(arg, c.trait("below"))
	case "unlink":
		c.use(arg, reading.Deletes)
	case "move":
		c.use(arg, reading.Reads)
		c.use(arg, reading.Deletes)
	case "folder":
		c.use(arg, reading.WorksIn)
	case "dir":
		c.moveTo(arg)
	case "from":
		if !c.remotePath(arg) {
			c.use(arg, reading.Reads)
		}
	case "to":
		c.step.Changes = true
		if !c.remotePath(arg) {
			c.into(arg)
		}
	case "mount":
		c.mount(arg)
	case "database":
		c.file(arg, reading.Lists, false)
	default:
		return false
	}
	return true
}

func (c *command) use(arg word, use reading.Use) {
	if arg.is("-") || isStream(arg) {
		return
	}
	c.step.Changes = c.step.Changes || use != reading.Lists && use != reading.Reads
	c.named = append(c.named, arg)
	c.file(arg, use, c.trait("below") && use != reading.WorksIn)
}

func (c *command) data(arg word) {
	if arg.secret != "" {
		c.risk(reading.ReadsCredentials, "sends $"+clip(arg.secret))
	}
	at := strings.IndexAny(arg.lead, "@<")
	if at < 0 || strings.ContainsAny(strings.TrimSuffix(arg.lead[:at], "="), "= {") {
		return
	}
	file := arg.from(at + 1)
	if name, _, _ := strings.Cut(file.text, ";"); file.shape == exact {
		file = literal(name)
	}
	c.use(file, reading.Reads)
}

// into notes where files are copied or moved to, which may be a folder that then holds them.
func (c *command) into(target word) {
	sources := c.named
	c.use(target, reading.Writes)
	name := path.Base(target.text)
	if target.shape != exact || !strings.HasSuffix(target.text, "/") && path.Ext(name) != "" && path.Ext(name) != name {
		return
	}
	for _, source := range sources {
		for _, file := range source.files() {
			folder := strings.TrimSuffix(target.text, "/")
			if file.Pattern {
				folder = quoteWildcards(folder)
			}
			file.Path, file.Use, file.Below = folder+"/"+path.Base(file.Path), reading.Writes, c.trait("below")
			if !c.away && c.spend(len(file.Path)) {
				c.add(file)
			}
		}
	}
}

// remotePath reports whether an argument of scp or rsync names a place on another machine, or may.
func (c *command) remotePath(arg word) bool {
	host, _, remote := strings.Cut(arg.text, ":")
	remote = remote && !strings.Contains(host, "/")
	if remote || arg.shape == anything && !strings.Contains(arg.lead, "/") {
		c.step.External = c.step.External || !c.trait("local")
	}
	return remote
}

// mount notes the folder of this machine that a container gets, as in -v ./data:/data.
func (c *command) mount(arg word) {
	source, _, _ := strings.Cut(arg.text, ":")
	for option := range strings.SplitSeq(arg.text, ",") {
		if name, value, _ := strings.Cut(option, "="); name == "source" || name == "src" {
			source = value
		}
	}
	switch {
	case !arg.known():
		c.use(arg, reading.WorksIn)
	case strings.IndexAny(source, "./~") != 0: // a named volume
	case strings.HasSuffix(arg.text, ":ro") && !strings.HasSuffix(source, ".sock"):
		c.file(literal(source), reading.Reads, true)
	default:
		c.use(literal(source), reading.WorksIn)
	}
}

// textRole notes an argument that is neither a file nor a command. It never takes the rest.
func (c *command) textRole(role string, arg word) bool {
	switch role {
	case "url":
		c.address(arg)
	case "host":
		c.host(arg)
	case "connection": // a database's name, or its address
		if !arg.known() || strings.ContainsAny(arg.text, ":=") {
			c.host(arg)
		}
	case "link":
		if strings.Contains(arg.lead, "://") {
			c.noteURL(arg)
		}
	case "patch":
		c.patch(arg)
	case "task":
		c.task(arg)
	case "argument":
		c.argument(arg)
	case "sed":
		c.sed(arg)
	case "awk":
		c.awk(arg)
	case "code":
		c.code(arg)
	case "jq":
		c.jq(arg)
	case "postgres", "mysql", "sqlite":
		c.sql(role, arg)
	case "marker":
		c.marker = arg
	case "variable":
		c.assignNamed(arg, c.variableValue())
	case "secret": // the name of a variable that it prints
		if !arg.known() || credential.NamesSecret(arg.text) {
			c.risk(reading.ReadsCredentials, "prints $"+clip(arg.asWritten()))
		}
	default:
		c.effect(role, "")
	}
	return false
}

// variableValue returns what read or its like puts into a variable.
func (c *command) variableValue() word {
	if c.Program == "read" && len(c.operands) == 1 && c.input.shape == fileName && c.unlisted == "" {
		return c.input
	}
	return either(append([]word{c.input}, c.operands[min(1, len(c.operands)):]...)...)
}

// commandRole reads an argument that is a command, or starts one, and reports whether it took the rest.
func (c *command) commandRole(role string, arg word, rest []word) bool {
	argv := func() []word { return append([]word{arg}, rest...) }
	switch role {
	case "command":
		c.wrap(func() word { return c.run(c.assignments(argv())) })
	case "package": // as in npx prettier@3
		if strings.HasSuffix(arg.text, ".py") {
			return c.commandRole("script", arg, rest)
		}
		if version := strings.LastIndexByte(arg.text, '@'); version > 0 && arg.shape == exact {
			arg = literal(arg.text[:version])
		}
		c.wrap(func() word { return either(c.run(argv())) })
	case "fed":
		c.wrap(func() word { return c.feed(argv()) })
	case "line":
		c.wrap(func() word { return c.shell(joined(argv())) })
	case "shell":
		c.subshell(arg)
		return false
	case "script":
		if arg.is("-") {
			return true
		}
		c.runScript(arg)
		for _, arg := range rest {
			c.argument(arg)
		}
	case "module":
		c.module(arg, rest)
	case "find":
		c.find(argv())
	default:
		return false
	}
	return true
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
	c.coded = true
	if rest == nil { // it is a flag's value
		rest, c.operands = c.operands, nil
	}
	if name.shape == exact && program(name.text) != nil && !listed("@script-names", name.text) {
		c.wrap(func() word { return either(c.run(append([]word{name}, rest...))) })
		return
	}
	c.task(name)
	for _, arg := range rest {
		c.argument(arg)
	}
}

// wrap reads the command that this one runs, and takes on its effects.
func (c *command) wrap(read func() word) {
	c.coded, c.wraps = true, true
	around, first := c.setting, len(c.steps)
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
		c.step.External = c.step.External || s.External
		c.step.Destructive = c.step.Destructive || s.Destructive
	}
	c.wraps = len(c.steps) > first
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
	c.piped = false
	c.script(text.text)
	return unknown("")
}

// subshell reads the script of sh -c, whose further arguments are its $0, $1 and so on.
func (c *command) subshell(text word) {
	c.level++
	c.apart(func() {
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
	c.input, c.piped = unknown(""), false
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
		whole := glue(f.pieces)
		whole.written = arg.text
		replaced = append(replaced, whole)
	}
	return replaced
}
