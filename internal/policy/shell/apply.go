package shell

import (
	"cmp"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/policy/reading"
)

// apply notes all that the rows which a command meets say of it, and returns what it prints.
func (c *command) apply() word {
	c.found = slices.DeleteFunc(c.found, func(h hit) bool { return h.has("instead") && !h.sure && !h.matters(false) })
	c.traits = map[string]bool{}
	for _, h := range c.found {
		for _, word := range h.words {
			c.traits[word] = c.traits[word] || !h.replaced
		}
	}
	c.reach()
	// Folders come first, since the other arguments and the effects are relative to them.
	c.flagValues(func(name string) bool { return name == "dir" })
	if c.unclear != "" {
		c.notUnderstood(c.unclear, c.operands)
		return either(c.input)
	}
	for _, h := range c.found {
		if !h.replaced {
			c.effects(h)
		}
	}
	c.flagValues(func(name string) bool { return name != "dir" })
	c.applyOperands()
	if input := c.inputRole(); input != "" && !c.hasCode && !c.trait("coded") && !c.found[0].replaced {
		c.runInput(input)
	}
	c.weighPossibleFlags()
	if c.step.Changes && c.path[0].has("server") {
		c.step.External = true // its host may come from the environment, and even a local one may be a tunnel
	}
	if c.saves != nil {
		c.noteDownload()
	}
	return c.output()
}

// reach notes whether the command is external, which a subcommand takes from the rows above it.
func (c *command) reach() {
	external := false
	for _, r := range c.path {
		external = (external || r.has("external")) && !r.has("local")
	}
	c.step.External = c.step.External || external && !c.trait("local")
}

// trait reports whether any row that the command meets has the word.
func (c *command) trait(word string) bool { return c.traits[word] }

func (c *command) effects(h hit) {
	says := c.fill(h.row.says, h.values)
	risky := false
	for _, word := range h.words {
		if word != "external" || h.row != c.last() {
			c.effect(word, says)
		}
		risky = risky || isRisk(word)
	}
	if !risky && says != "" {
		c.step.says = says
	}
}

// effect notes one word of a row. Other words than these are traits, which are asked for where they matter.
func (c *command) effect(word, says string) {
	switch {
	case word == "change":
		c.step.Changes = true
	case word == "work":
		c.work()
	case word == "build":
		c.build()
	case word == "external":
		c.step.External = true
	case isRisk(word):
		kind := reading.Kind(word)
		c.risk(kind, cmp.Or(says, c.fill(usualText(kind), nil)))
	}
}

func isRisk(word string) bool { return slices.Contains(reading.Kinds, reading.Kind(word)) }

// usualText words a risk whose row has no text.
func usualText(kind reading.Kind) string {
	switch kind {
	case reading.DropsData:
		return "deletes data or resources with $0"
	case reading.LosesWork:
		return "discards work with $0"
	case reading.RewritesHistory:
		return "rewrites history with $0"
	case reading.OutsideProject:
		return "changes this machine beyond the project with $0"
	case reading.Privileged:
		return "changes or uses special rights with $0"
	case reading.Deploys:
		return "deploys, publishes or migrates with $0"
	case reading.RunsLater:
		return "sets up something that runs later with $0"
	case reading.ReadsCredentials:
		return "shows a credential with $0"
	}
	return "uses $0 in a way that writehold cannot follow"
}

// fill puts the command into a row's text. It returns nothing if the command lacks an argument that the text names.
func (c *command) fill(text string, values []word) string {
	if !strings.Contains(text, "$") {
		return text
	}
	first := min(1, len(c.operands))
	slots := map[string][]word{"$1": c.operands[:first], "$2": c.operands[first:], "$*": c.operands, "$v": values}
	pairs := []string{"$0", c.name}
	for mark, words := range slots {
		if len(words) == 0 && strings.Contains(text, mark) {
			return ""
		}
		pairs = append(pairs, mark, clip(c.commandLine(words)))
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

func (c *command) flagValues(wanted func(role string) bool) {
	for _, h := range c.found {
		for i, r := range h.row.values {
			if i < len(h.values) && wanted(r.name) && c.spend(0) {
				c.applyRole(r.name, h.values[i], nil)
			}
		}
	}
}

// operandRoles returns the roles of the command's operands, which a flag may change.
func (c *command) operandRoles() []role {
	roles := c.last().operands
	for _, h := range c.found[1:] {
		if h.row.operands != nil && !h.replaced {
			roles = h.row.operands
		}
	}
	if c.trait("first") && len(roles) > 0 && !roles[0].repeats {
		return roles[1:]
	}
	return roles
}

func (c *command) applyOperands() {
	roles := c.operandRoles()
	repeating := slices.IndexFunc(roles, func(r role) bool { return r.repeats })
	for i, operand := range c.operands {
		at := i
		if repeating >= 0 && i > repeating {
			at = max(repeating, len(roles)-(len(c.operands)-i))
		}
		if at >= len(roles) || !c.spend(0) {
			break
		}
		if c.applyRole(roles[at].name, operand, c.operands[i+1:]) {
			return
		}
		// One word that becomes several fills the next places too, as `uniq *.txt` overwrites its second file.
		switch {
		case !operand.many() || roles[at].repeats:
		case repeating >= 0 && at > repeating:
			c.applyRole(roles[repeating].name, operand, nil)
		default:
			for _, later := range roles[at+1:] {
				c.applyRole(later.name, operand, nil)
			}
		}
	}
	searches := len(roles) > 0 && slices.Contains([]string{"read", "list"}, roles[len(roles)-1].name)
	if searches && len(c.operands) < len(roles) && c.trait("below") && !c.setting.piped {
		c.applyRole(roles[len(roles)-1].name, literal("."), nil)
	}
	if len(c.operands) == 0 && len(roles) > 0 && roles[0].name == "find" {
		c.find(nil)
	}
}

func (c *command) inputRole() (name string) {
	for _, h := range c.found {
		name = cmp.Or(h.input.name, name)
	}
	return name
}

// runInput reads the input of a program that runs it.
func (c *command) runInput(role string) {
	switch {
	case c.setting.piped && (role == "shell" || !c.input.known()):
		c.risk(reading.NotUnderstood, "pipes text into "+c.Program+", which runs it")
	case c.input.is(""), c.input.shape == anything && c.input.text == "":
		c.risk(reading.NotUnderstood, "has "+c.Program+" run its input, which writehold cannot see")
	default:
		c.applyRole(role, c.input, nil)
	}
}

// weighPossibleFlags takes account of arguments that may turn out to be flags.
func (c *command) weighPossibleFlags() {
	if len(c.possibleFlags) == 0 || !c.hasFlagThatMatters(c.step.Changes) {
		return
	}
	at := slices.IndexFunc(c.possibleFlags, func(w word) bool { return w.shape != fileName })
	if at < 0 {
		c.step.Changes = true // a file can be named like a flag, but hardly by mistake
		c.work()
		return
	}
	shown := clip(c.possibleFlags[at].asWritten())
	c.risk(reading.NotUnderstood, "gives "+c.name+" "+shown+", which is known only when it runs and could be a flag")
}
