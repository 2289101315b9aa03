// Package shell works out what a shell command would do, from its text. It runs nothing and does no I/O.
//
// walk.go follows the shell's grammar, and expand.go turns its words into arguments. command.go looks each program up
// in the table in programs/. match.go sorts its arguments into subcommands, flags and operands, hits.go finds the rows
// that those meet, and apply.go and roles.go note what the rows say. word.go holds what is known of each argument.
package shell

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"mvdan.cc/sh/v3/syntax"

	"github.com/writehold/writehold/internal/policy/reading"
)

// A Script is the reading of a command line.
type Script struct {
	reading.Reading
	Commands []Command // every simple command in it, in the order in which they start

	// Redirections are the files that it writes with > and the like, as a reading.File has them. They include where it
	// saves a download, which is a folder with a slash at its end if the other side names the file.
	Redirections []string
}

// A Command is one program with its arguments. A wrapper, such as env or sudo, comes before the command that it runs.
type Command struct {
	Program  string // without its folder
	Args     []string
	Computed []int // the indexes of the Args that are known only when it runs, and so are given as written

	// Name is the program with its subcommands, and the script, task or packages that it runs: "npm run lint".
	// It is empty if that would not say what the command does, as for python -c, or if it is not understood.
	Name     string
	Flags    []string // without their values, and one for each letter of a bundle
	Operands []string // the arguments that are neither subcommands, flags nor their known values

	// Dir is the folder that it starts in, relative if the Place has none. It is empty if that is
	// known only when it runs, or is in a container or on another machine.
	Dir string

	// Wrapper says that it runs the commands after it, as env and xargs do, and has their effects too.
	Wrapper bool

	// Steered says that the script has set a variable that changes what programs run or find, such as GIT_DIR.
	Steered bool

	// Redirected says that it Changes only by its redirection, and by itself only looks.
	Redirected bool

	// Changes and External together mean a write to another system. So a command that saves what it fetches,
	// as `gh pr diff > file` and `curl -o file` do, is only External, and the Script has the change.
	Changes, External, Destructive bool
}

// Literal reports whether the argument with that index is exactly what the program gets.
func (c Command) Literal(index int) bool { return !slices.Contains(c.Computed, index) }

// Past any of these limits a command is not understood.
const (
	maxBytes  = 256 << 10 // of its text
	maxDepth  = 64        // of commands, substitutions and wrappers inside one another
	maxSteps  = 5000      // commands and redirections, counting each turn of a loop
	maxFiles  = 5000
	maxEffort = 16 * maxBytes // bytes of words, once variables, braces and loops have multiplied them
	wordCost  = 16            // what a word or a statement counts for beside its bytes
)

// Read reads a command line in the language of bash.
func Read(text string, place reading.Place) *Script {
	return read(place, func(r *reader) { r.script(text) })
}

// ReadArgv reads a program and its arguments, which no shell expands.
func ReadArgv(argv []string, place reading.Place) *Script {
	var words []word
	size := 0
	for _, arg := range argv {
		words = append(words, literal(arg))
		size += len(arg) + 1
	}
	return read(place, func(r *reader) {
		if r.fits(size) {
			r.show(r.run(words))
		}
	})
}

// failed is the risk of a command that made the reader panic.
const failed = "could not be read, by a fault of writehold's"

func read(place reading.Place, start func(*reader)) (script *Script) {
	place = reading.Place{Dir: filepath.ToSlash(place.Dir), Home: filepath.ToSlash(place.Home)}
	r := &reader{place: place, listed: map[reading.File]bool{}, urls: map[string]bool{}}
	r.downloaded = map[string]bool{}
	r.variables = map[string]variable{folderKey: {value: literal(cmp.Or(place.Dir, "."))}}
	defer func() {
		if recover() != nil { // the parser is not ours, and the text is a model's
			r.note(r.source).risk(reading.NotUnderstood, failed)
		}
		script = r.finish()
	}()
	start(r)
	r.readUncalled()
	return script
}

// A reader follows one command line from its start to its end.
type reader struct {
	reading.Reading
	state
	setting
	place  reading.Place
	steps  []*step
	listed map[reading.File]bool
	urls   map[string]bool

	downloaded map[string]bool // the names of files that hold what another system has sent

	functions    []*function
	redirections []string
	steering     string // a variable that it has set, and that tells programs where to find code
	rerouted     bool   // standard output or error may lead to a file that was opened for reading
	builds       bool   // it runs the project's own code

	depth, effort int
	stopped       bool // at a limit
}

// A setting is what surrounds the command that is being read.
type setting struct {
	source     string // the text that the syntax tree's positions point into
	input      word   // what the command would read from its standard input
	shown      string // the wrapper that stands for it in the summary
	away       bool   // it runs in a container or on another machine, whose files are not ours
	outside    bool   // that machine is another one
	inFunction bool
	piped      bool // its input comes from another command
	repeated   bool // it is in a loop, and has been read before
}

func (r *reader) finish() *Script {
	if r.steering != "" && !r.builds {
		r.cannotFollow("sets " + r.steering + ", which changes what other programs run")
	}
	script := &Script{Reading: r.Reading, Redirections: r.redirections}
	for _, s := range r.steps {
		script.Changes = script.Changes || s.Changes
		script.External = script.External || s.External
		if s.nameless || s.Steered && s.External {
			s.Name = ""
		}
		if s.Program != "" {
			script.Commands = append(script.Commands, s.Command)
		}
	}
	script.Summary = summary(r.steps)
	return script
}

func (r *reader) fits(size int) bool {
	if size > maxBytes {
		r.stop(fmt.Sprintf("is longer than the %d KiB that writehold reads", maxBytes>>10))
	}
	return !r.stopped
}

// spend counts work against the limits, and reports whether reading may go on.
func (r *reader) spend(bytes int) bool {
	r.effort += bytes + wordCost
	if r.effort > maxEffort || len(r.steps) > maxSteps || len(r.Files) > maxFiles {
		r.stop("expands to more than writehold reads")
	}
	return !r.stopped
}

// enter goes one level deeper, and reports whether reading may go on. Either way, leave must follow.
func (r *reader) enter() bool {
	r.depth++
	if r.depth > maxDepth {
		r.stop(fmt.Sprintf("is nested more than %d deep", maxDepth))
	}
	return r.spend(0)
}

func (r *reader) leave() { r.depth-- }

func (r *reader) stop(why string) {
	if !r.stopped {
		r.note(r.source).risk(reading.NotUnderstood, why)
	}
	r.stopped = true
}

// cannotFollow notes something in the shell's own language that cannot be followed.
func (r *reader) cannotFollow(why string) {
	if r.spend(0) {
		r.note("").risk(reading.NotUnderstood, why)
	}
}

// written returns the text of a node.
func (r *reader) written(node syntax.Node) string {
	end := min(int(node.End().Offset()), len(r.source))
	return r.source[min(int(node.Pos().Offset()), end):end]
}
