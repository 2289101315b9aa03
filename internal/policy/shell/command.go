package shell

import (
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/policy/reading"
)

// run reads one program with its arguments, and returns what it prints.
func (r *reader) run(argv []word) (output word) {
	defer r.leave()
	if !r.enter() || len(argv) == 0 {
		return unknown("")
	}
	name, args := argv[0], argv[1:]
	c := &command{reader: r, step: r.start(argv)}
	entry := program(c.Program)
	folder, hasFolder := strings.CutSuffix(name.text, "/"+c.Program)
	switch {
	case !name.known() && !(name.shape == fileName && strings.HasPrefix(name.lead, "./")):
		c.notUnderstood("runs a program whose name is known only when it runs", args)
	case entry != nil && (!hasFolder || listed("@system-folders", folder) && !entry.has("builtin")):
		return c.known(entry, args)
	case entry != nil && (listed("@user-tools", folder) || listed("@project-tools", name.text)):
		c.build()
		return either(c.known(entry, args))
	case entry != nil && !listed("@script-names", c.Program):
		c.notUnderstood("runs "+clip(name.text)+", which may not be the usual "+c.Program, args)
	case !hasFolder, listed("@user-tools", folder),
		reading.IsAbsolute(name.text) && !r.inProject(name.text) && !isTemporary(name.text):
		c.notUnderstood("runs "+clip(name.text)+", a program that writehold does not know", args)
	default:
		c.runScript(name)
		for _, arg := range args {
			c.argument(arg)
			if strings.HasPrefix(arg.text, "-") {
				c.Flags = append(c.Flags, arg.asWritten())
			} else {
				c.Operands = append(c.Operands, arg.asWritten())
			}
		}
	}
	return either(r.input)
}

// A command is a program that is being read.
type command struct {
	*reader
	*step
	*match
	found  []hit
	traits map[string]bool // the words of those rows

	named    []word   // the files that its arguments name
	inner    word     // what the command that it wraps prints
	hasCode  bool     // an argument gives it the code to run, so that its input does not
	previous string   // the last argument that it passes on to a script
	saves    []string // where it keeps what it fetches, as Script.Redirections has it
	marker   word     // what xargs replaces with its input
}

// notUnderstood notes a program that is not understood. It may show any file that it is given.
func (c *command) notUnderstood(why string, args []word) {
	c.risk(reading.NotUnderstood, why)
	for _, arg := range args {
		if strings.Contains(arg.lead, "://") {
			c.address(arg)
		} else if looksLikePath(arg) {
			c.file(arg, reading.Reads, false)
		}
	}
}

func (c *command) known(entry *row, args []word) word {
	switch c.Program {
	case "cd", "pushd", "popd":
		c.changeFolder(c.Program, args)
		return unknown("")
	case "set", "shift":
		c.setParameters(nil)
	}
	c.match = matchArguments(entry, c.Program, args)
	if c.asksForHelp(args) {
		return unknown("")
	}
	c.found = c.hits()
	c.beginName()
	around, mark := c.setting, c.mark()
	output := c.apply()
	if c.step.External {
		c.otherAddresses(args)
	}
	c.setting = around
	if !entry.has("builtin") {
		c.undo(mark)
	}
	return output
}

// asksForHelp reports whether the command only prints its help or its version.
func (c *command) asksForHelp(args []word) bool {
	if len(c.flags) != 1 || len(c.operands) > 0 || c.unclear != "" || c.path[0].has("raw") {
		return false
	}
	last := args[len(args)-1]
	if len(args) == 1 {
		r := c.flagRow(last.text)
		return last.is("--help") || last.is("--version") || last.shape == exact && r != nil && r.has("alone")
	}
	// A task of the project gets the flag, and may ignore it.
	return last.is("--help") && !c.last().has("build") && !slices.Contains(c.last().names, "*")
}

// work notes that the command changes files in its folder.
func (c *command) work() {
	c.changesFiles(literal("."), reading.WorksIn)
	c.file(literal("."), reading.WorksIn, false)
}

// changesFiles notes a change to files. That of a download is kept apart, since it changes nothing outside.
func (c *command) changesFiles(target word, use reading.Use) {
	if !c.traits["downloads"] {
		c.step.Changes = true
		return
	}
	path := c.locate(reading.File{Path: target.text}).Path
	if use == reading.WorksIn {
		path = strings.TrimSuffix(path, "/") + "/"
	}
	c.saves = append(c.saves, path)
}

// noteDownload makes a step of saving what the command has fetched, as a redirection would.
func (c *command) noteDownload() {
	if !c.step.External || c.step.Changes {
		c.step.Changes = true
		return
	}
	c.note(c.step.shown).Changes = true
	c.redirections = append(c.redirections, c.saves...)
	for _, name := range slices.Concat(c.named, c.operands) {
		c.downloaded[baseName(name.text)] = true
	}
}

// build notes that the command runs the project's own code.
func (c *command) build() {
	c.builds = true
	c.work()
}
