package classify

import (
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

var (
	commandNames = lazyregexp.Compile(`^(?:(?:shell|bash) )?(?:command|cmd|script|command line)$`)
	// The words of a name that promises nothing but to run the command, and to run it now.
	runsNow = lazyregexp.Compile(`^(?:(?:run|exec|execute|start|spawn|in|local|background|shell|bash|sh|zsh|terminal|` +
		`command|cmd|script|process|tool) )+$`)
	speaksOfShell = lazyregexp.Compile(`(?i)\b(?:shell|bash|zsh|terminal)\b`)
	// These quote and expand in other ways.
	otherShells = lazyregexp.Compile(`(?i)\b(?:powershell|pwsh|cmd\.exe|windows|fish|nushell|mongosh|applescript)\b`)

	workdirNames = lazyregexp.Compile(`^(?:cwd|workdir|dir|directory|(?:work|working) (?:dir|directory))$`)
	remarkNames  = lazyregexp.Compile(`^(?:description|explanation|justification|reason)$`)
	// Flags that change how long a call is waited for or how its output is shown, and not what runs.
	harmlessFlags = lazyregexp.Compile(`\b(?:background|wait|blocking|async|verbose|timing|output|stream|stderr)\b`)
)

// onlyCode returns the argument that the tool runs, if it is one string. Another may only name the shell.
func (t tool) onlyCode() (argument, bool) {
	code := slices.DeleteFunc(slices.Clone(t.arguments), func(a argument) bool {
		return !t.takesCode(a) || a.spaced() == "shell"
	})
	if len(code) != 1 {
		return argument{}, false
	}
	return code[0], code[0].topLevel && code[0].isText()
}

// proposeShell has each call judged by its command, if that is run by a POSIX shell on this machine.
// Anywhere else its paths would be judged as ours, and a change there would pass for a change of the project.
func (s Server) proposeShell(t tool, p *Proposal) {
	command, ok := t.onlyCode()
	about := t.about(command)
	if !ok || !commandNames().MatchString(command.spaced()) || !runsNow().MatchString(t.spaced()+" ") ||
		!speaksOfShell().MatchString(about) || otherShells().MatchString(about) || s.windows {
		return
	}
	if !s.local || t.elsewhere() || speaksOfElsewhere().MatchString(command.description) {
		p.Effects = call.Effects{call.Destructive, call.External, call.Mutating}
		p.Reason = "it runs a command, perhaps on another machine"
		return
	}
	read := *p
	var unread []string // arguments with which the command may mean something else, such as env or stdin
	for _, a := range t.arguments {
		switch {
		case !a.topLevel || a.name == command.name || a.types["number"] || a.types["integer"]:
		case a.types["boolean"] && harmlessFlags().MatchString(a.spaced()):
		case workdirNames().MatchString(a.spaced()) && a.isText() && read.Workdir == "":
			read.Workdir = a.value()
		case remarkNames().MatchString(a.spaced()):
			read.Remarks = append(read.Remarks, a.name)
		case a.required:
			return
		case a.spaced() == "shell" && a.isText():
			unread = append(unread, a.present()+" && !"+a.value()+`.matches("^(/usr)?(/bin/)?(ba|z)?sh$")`)
		default:
			unread = append(unread, a.present())
		}
	}
	read.Shell = command.value()
	if unread != nil {
		read.Shell = strings.Join(unread, " || ") + " ? null : " + read.Shell
	}
	read.Reason = "the argument " + quote(command.name) + " is a shell command, so each call is judged by it"
	read.Effects = call.Effects{call.Destructive, call.External, call.Mutating} // of a command that cannot be read
	read.Repeatable, read.Doubtful = true, false
	*p = read
}
