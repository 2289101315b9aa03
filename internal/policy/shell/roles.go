package shell

import (
	"path"
	"strings"

	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/policy/sql"
	"github.com/writehold/writehold/internal/secret/credential"
)

// applyRole notes one argument, and reports whether it took the rest of them too.
func (c *command) applyRole(role string, arg word, rest []word) (tookRest bool) {
	if c.commandRole(role, arg, rest) {
		return true
	}
	if !c.fileRole(role, arg) {
		c.textRole(role, arg)
	}
	return false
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
	default:
		return false
	}
	return true
}

func (c *command) use(arg word, use reading.Use) {
	looks := use == reading.Lists || use == reading.Reads
	if arg.is("-") && (looks || c.last().has("stdout")) || c.isStream(arg, use) {
		return
	}
	if !looks {
		c.changesFiles(arg, use)
	}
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
	if target.shape != exact {
		return
	}
	isFolder := strings.HasSuffix(target.text, "/") || len(c.operands) > 2
	for _, source := range sources {
		for _, file := range source.files() {
			folder := strings.TrimSuffix(target.text, "/")
			if file.Pattern {
				folder = quoteWildcards(folder)
			}
			file.Path, file.Use, file.Below = folder+"/"+path.Base(file.Path), reading.Writes, c.trait("below")
			// The target may be a file after all, so a mere guess is listed only if it would be protected.
			if !c.away && c.spend(len(file.Path)) && (isFolder || file.Pattern || file.Below || c.isProtected(file)) {
				c.add(file)
			}
		}
	}
}

func (r *reader) isProtected(file reading.File) bool {
	file = r.locate(file)
	return reading.IsRunLater(file, r.place.Home) || reading.IsCredential(file, r.place.Home)
}

// remotePath reports whether an argument of scp or rsync names a place on another machine, or may.
func (c *command) remotePath(arg word) bool {
	host, _, remote := strings.Cut(arg.text, ":")
	remote = remote && !strings.Contains(host, "/")
	if remote && !c.trait("local") && !strings.Contains(arg.text, "://") {
		c.noteURL("ssh", host)
	}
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

// textRole notes an argument that is neither a file nor the start of a command.
func (c *command) textRole(role string, arg word) {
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
		c.link(arg)
	case "patch":
		c.patch(arg)
	case "task":
		c.extendName(arg)
		c.task(arg)
	case "argument":
		c.argument(arg)
	case "shell":
		c.shellScript(arg)
	case "sed":
		c.sed(arg)
	case "awk":
		c.awk(arg)
	case "code":
		c.code(arg)
	case "jq":
		c.jq(arg)
	case "postgres", "mysql", "sqlite":
		c.nameless = true
		c.sql(sql.Dialect(role), arg)
	case "marker":
		c.marker = arg
	case "variable":
		c.assignNamed(arg, c.variableValue())
	case "secret": // the name of a variable that it prints
		if !arg.known() {
			c.risk(reading.NotUnderstood, "prints a variable whose name is known only when it runs")
		} else if credential.NamesSecret(arg.text) {
			c.risk(reading.ReadsCredentials, "prints the value of "+clip(arg.text))
		}
	default:
		c.effect(role, "")
	}
}

// variableValue returns what read or its like puts into a variable.
func (c *command) variableValue() word {
	if c.Program == "read" && len(c.operands) == 1 && c.input.shape == fileName && c.unlisted == "" {
		return c.input
	}
	return either(append([]word{c.input}, c.operands[min(1, len(c.operands)):]...)...)
}
