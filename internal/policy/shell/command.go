package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/phrase"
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
		c.strange("runs a program whose name is known only when it runs", args)
	case entry == nil && !hasFolder:
		c.strange("runs "+clip(name.text)+", a program that writehold does not know", args)
	case entry != nil && !hasFolder:
		return c.known(entry, args)
	case entry != nil && listed("@system-folders", folder) && !entry.has("builtin"):
		return c.known(entry, args)
	case entry != nil && (listed("@tool-folders", folder) || listed("@project-launchers", name.text)):
		c.build()
		return either(c.known(entry, args))
	case entry != nil && !listed("@script-names", c.Program):
		c.strange("runs "+clip(name.text)+", which may not be the usual "+c.Program, args)
	case reading.IsAbsolute(name.text) && !r.inProject(name.text) && !isTemporary(name.text),
		listed("@tool-folders", folder):
		c.strange("runs "+clip(name.text)+", a program that writehold does not know", args)
	default:
		c.runScript(name)
		for _, arg := range args {
			c.argument(arg)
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

	named    []word // the files that its arguments name
	inner    word   // what the command that it wraps prints
	coded    bool   // an argument gives it the code to run, so that its input does not
	previous string // the last argument that it passes on to a script
	marker   word   // what xargs replaces with its input
}

// strange notes a program that is not understood. It may show any file that it is given.
func (c *command) strange(why string, args []word) {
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
	if len(c.flags) != 1 || len(c.operands) > 0 || c.puzzle != "" || c.path[0].has("raw") {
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
	c.step.Changes = true
	c.file(literal("."), reading.WorksIn, false)
}

// build notes that the command runs the project's own code.
func (c *command) build() {
	c.builds = true
	c.work()
}

// runScript notes that the command runs a file of the project.
func (c *command) runScript(script word) {
	c.coded = true
	if script.is("-") || c.isStream(script, reading.Reads) || !script.known() && script.shape != fileName {
		c.risk(reading.NotUnderstood, "runs a script that is known only when it runs")
		return
	}
	c.build()
	c.file(script, reading.Lists, false)
	for _, file := range script.files() {
		// A script from elsewhere on the machine is not the project's code. One in a temporary folder is the agent's.
		if !listed("@setup-scripts", file.Path) && !isTemporary(file.Path) && !c.away {
			c.add(reading.File{Path: path.Dir(file.Path), Use: reading.WorksIn, Pattern: file.Pattern})
		}
		name := c.belowProject(file.Path)
		if reading.IsAbsolute(name) {
			name = path.Base(name)
		}
		c.task(literal(name))
	}
}

// argument notes what a script of the project is given.
func (c *command) argument(arg word) {
	selects := strings.HasPrefix(c.previous, "-") && listed("@selecting-flags", strings.TrimLeft(c.previous, "-"))
	c.previous = arg.text
	switch {
	case strings.Contains(arg.lead, "://"):
		c.link(arg)
	case looksLikePath(arg):
		c.file(arg, reading.Lists, false)
	case arg.known() && !selects && !strings.ContainsAny(arg.text, " \n=") && !strings.HasPrefix(arg.text, "-"):
		c.task(arg)
	}
}

// task notes a script or a target whose name says that it deploys.
func (c *command) task(name word) {
	switch {
	case name.shape == anything:
		c.risk(reading.NotUnderstood, "runs a task whose name is known only when it runs")
	case !strings.Contains(name.text, "=") && namedForDeploying(name.text):
		c.step.External = true
		c.risk(reading.Deploys, "runs "+clip(name.text)+", which is named for deploying, publishing or migrating")
	}
}

func namedForDeploying(name string) bool {
	words := phrase.Words(name)
	if len(words) == 0 {
		return false
	}
	// test_deploy.py and release.test.ts check a deployment, where deploy:test and test-and-deploy make one.
	base := phrase.Words(path.Base(name))
	checks := listed("@checking-words", words[0]) || len(base) > 0 && listed("@checking-words", base[0]) ||
		listed("@checking-names", strings.ToLower(name))
	if checks && !slices.Contains(words, "and") {
		return false
	}
	for i, word := range words {
		builds := word == "release" && i > 0 && listed("@building-words", words[i-1])
		if listed("@deploying-words", word) && !builds || i > 0 && listed("@deploying-words", words[i-1]+"-"+word) {
			return true
		}
	}
	return false
}
