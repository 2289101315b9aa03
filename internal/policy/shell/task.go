package shell

import (
	"path"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy/reading"
)

// The project's own scripts and tasks cannot be read. They are ordinary, unless their names say that they deploy.

// runScript notes that the command runs a file of the project.
func (c *command) runScript(script word) {
	c.hasCode = true
	if script.is("-") || c.isStream(script, reading.Reads) || !script.known() && script.shape != fileName {
		c.risk(reading.NotUnderstood, "runs a script that is known only when it runs")
		return
	}
	if c.downloaded[baseName(script.text)] {
		c.risk(reading.NotUnderstood, "runs "+clip(script.text)+", which it has just downloaded")
	}
	c.nameless = c.nameless || isTemporary(script.text) // tomorrow that is another script
	c.build()
	c.file(script, reading.Lists, false)
	for _, file := range script.files() {
		// A script from elsewhere on the machine is not the project's code. One in a temporary folder is the agent's.
		ours := c.inProject(path.Clean(c.locate(file).Path)) && !c.locate(file).Unknown
		if !ours && !listed("@setup-scripts", file.Path) && !isTemporary(file.Path) && !c.away {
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
		shown := name.text
		if c.match != nil {
			shown = c.name + " " + shown
		}
		c.risk(reading.Deploys, "runs "+clip(shown)+", which is named for deploying, publishing or migrating")
	}
}

func namedForDeploying(name string) bool {
	words := phrase.Words(name)
	// test_deploy.py and release.test.ts check a deployment, where deploy:test and test-and-deploy make one.
	startsWithCheck := func(words []string) bool { return len(words) > 0 && listed("@checking-words", words[0]) }
	checks := startsWithCheck(words) || startsWithCheck(phrase.Words(path.Base(name))) ||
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
