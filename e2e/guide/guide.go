// Package guide follows a page of the manual as a reader would: it types the page's commands on a terminal, and
// checks that they print what the page shows.
//
// In a console block, a command follows "$ ", or "NAME$ " on one of several machines, and its output follows the
// command. The lines of an sh block are typed too, and may print anything. The test deals with every other block
// itself, by Block or Shows, and does between two commands what an agent or a browser would.
//
// With -update, output that no longer matches is rewritten in the page.
package guide

import (
	"cmp"
	"flag"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// Update says that the tests are to rewrite the manual where it differs from the product, and not fail.
var Update = flag.Bool("update", false, "rewrite the output and the generated pages of the manual")

// A Reader goes through one page, from top to bottom.
type Reader struct {
	// Untyped has the start of each command that is left out, and the reason.
	Untyped map[string]string

	t        *testing.T
	path     string
	lines    []string
	steps    []*step // those still to do
	done     []*step
	machines []*Machine
	standIns []string          // pairs of what the page says and what the test has in its place
	ids      map[string]string // the real id for each one that the page has shown
}

// A step is a command with its output, or a block of another kind.
type step struct {
	machine, command string
	anyOutput        bool
	from, to         int      // the lines of the page that hold the output or the block
	refreshed        []string // what -update puts there; nil for no change
}

// Follow opens a page, by its path in the repository. A bare "$" is the first machine.
func Follow(t *testing.T, path string, machines ...*Machine) *Reader {
	t.Helper()
	r := &Reader{t: t, path: "../../" + path, machines: machines, ids: map[string]string{}}
	r.lines = strings.Split(machines[0].ReadFile(r.path), "\n")
	r.steps = parse(r.lines)
	t.Cleanup(r.save)
	return r
}

var prompt = regexp.MustCompile(`^(\w*)\$ (.*)`)

func parse(lines []string) (steps []*step) {
	var language string
	var last *step // of the open block
	for i, line := range lines {
		typed := prompt.FindStringSubmatch(line)
		switch {
		case strings.HasPrefix(line, "```"):
			language, last = line[3:], nil
		case language == "":
		case last != nil && strings.HasSuffix(last.command, `\`):
			last.command, last.from, last.to = last.command+"\n"+line, i+1, i+1
		case language == "sh":
			last = &step{command: line, anyOutput: true, from: i + 1, to: i + 1}
			steps = append(steps, last)
		case language == "console" && typed != nil:
			last = &step{machine: typed[1], command: typed[2], from: i + 1, to: i + 1}
			steps = append(steps, last)
		case last == nil:
			last = &step{from: i, to: i + 1}
			steps = append(steps, last)
		default:
			last.to = i + 1
		}
	}
	return steps
}

// StandIn has real take the place of shown, such as an address, in what is typed, written and printed.
// Of two that overlap, give the longer first.
func (r *Reader) StandIn(shown, real string) { r.standIns = append(r.standIns, shown, real) }

// Until types the commands before the next one that begins so.
func (r *Reader) Until(command string) {
	r.t.Helper()
	r.typeUntil(command, func(s *step) bool { return strings.HasPrefix(s.command, command) })
}

func (r *Reader) typeUntil(what string, stop func(*step) bool) {
	r.t.Helper()
	for len(r.steps) > 0 && !stop(r.steps[0]) {
		r.typeNext()
	}
	if len(r.steps) == 0 {
		r.t.Fatalf("%s ends before %s", r.path, what)
	}
}

// Finish types the rest of the page.
func (r *Reader) Finish() {
	r.t.Helper()
	for len(r.steps) > 0 {
		r.typeNext()
	}
}

func (r *Reader) take() *step {
	s := r.steps[0]
	r.steps, r.done = r.steps[1:], append(r.done, s)
	return s
}

func (r *Reader) typeNext() {
	r.t.Helper()
	s := r.take()
	if s.command == "" {
		r.t.Fatalf("%s:%d: the test does nothing with this block", r.path, s.from)
	}
	for start := range r.Untyped {
		if strings.HasPrefix(s.command, start) {
			return
		}
	}
	r.start(s).Ends(0)
}

// Block types the commands before the next block that is no command, and returns its text.
func (r *Reader) Block() string {
	r.t.Helper()
	s := r.nextBlock()
	return r.real(strings.Join(r.lines[s.from:s.to], "\n") + "\n")
}

// Shows types the commands before the next block that is no command, and checks the block against what then returns.
func (r *Reader) Shows(then func() string) {
	r.t.Helper()
	s := r.nextBlock()
	r.compare(s, then())
}

func (r *Reader) nextBlock() *step {
	r.t.Helper()
	r.typeUntil("another block", func(s *step) bool { return s.command == "" })
	return r.take()
}

// A Command is one that the test sees to its end itself.
type Command struct {
	*harness.Terminal
	reader *Reader
	step   *step
}

// Start types the commands up to and with the next one that begins so, and does not wait for that one.
func (r *Reader) Start(command string) Command {
	r.t.Helper()
	r.Until(command)
	return r.start(r.take())
}

func (r *Reader) start(s *step) Command {
	r.t.Helper()
	return Command{r.machine(s).enter(r.real(s.command)), r, s}
}

func (r *Reader) machine(s *step) *Machine {
	r.t.Helper()
	name := cmp.Or(s.machine, r.machines[0].Name)
	i := slices.IndexFunc(r.machines, func(m *Machine) bool { return m.Name == name })
	if i < 0 {
		r.t.Fatalf("%s:%d: the test has no machine %s", r.path, s.from, name)
	}
	return r.machines[i]
}

var yes = map[string]string{`(?i)passphrase.*: $`: fixture.Passphrase, `\[y/N.*\] $`: "y"}

// Ends says yes to each question, and checks the command's status and output.
func (c Command) Ends(status int) {
	c.reader.t.Helper()
	c.reader.compare(c.step, c.AnswerAll(yes).Exits(status).Stdout)
}

// Stays checks the output of a command that goes on running, once it matches the regular expression ready.
func (c Command) Stays(ready string) {
	c.reader.t.Helper()
	c.reader.compare(c.step, c.Await(ready).Stderr())
}

// Stop presses Ctrl-C, and waits for the command to end.
func (c Command) Stop() {
	c.reader.t.Helper()
	c.Type("\x03").Finish()
}

var word = regexp.MustCompile(`\w{4,}`)

// real puts the test's own addresses and ids in a text of the page. An id may be cut short there.
func (r *Reader) real(text string) string {
	return word.ReplaceAllStringFunc(strings.NewReplacer(r.standIns...).Replace(text), func(start string) string {
		for _, shown := range slices.Sorted(maps.Keys(r.ids)) {
			if strings.HasPrefix(shown, start) {
				return r.ids[shown]
			}
		}
		return start
	})
}

// save writes what -update has refreshed.
func (r *Reader) save() {
	lines := slices.Clone(r.lines)
	for _, s := range slices.Backward(r.done) {
		if s.refreshed != nil {
			lines = slices.Replace(lines, s.from, s.to, s.refreshed...)
		}
	}
	if slices.Equal(lines, r.lines) {
		return
	}
	if err := os.WriteFile(r.path, []byte(strings.Join(lines, "\n")), 0o644); err != nil {
		r.t.Error(err)
	}
}
