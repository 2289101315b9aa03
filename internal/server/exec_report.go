package server

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/sandbox"
	"github.com/writehold/writehold/internal/store"
)

// An agent can be refused without end, so a report keeps maxNoted things of each kind, and prints maxListed.
const maxNoted, maxListed = 1000, 8

const (
	maxPath   = 4096
	tellAfter = 300 * time.Millisecond
)

// A report is all that exec tells the person: in passing while the command runs, and at its end.
type report struct {
	print func(string)
	held  chan string // says of each call that it waits

	mu       sync.Mutex
	running  bool              // the command has the screen
	lines    []string          // for the end
	calls    []string          // the ids of those that were held, or became uncertain
	remedies map[string]string // what would allow it, by call
	refused  []string
	paths    []string // outside the project, that the host's tools have named
}

func newReport(print func(string)) *report {
	return &report{print: print, held: make(chan string, 16), remedies: map[string]string{}}
}

// note adds an item to a list, and reports whether it was new and there was room.
func note(list *[]string, item string) bool {
	if len(*list) >= maxNoted || slices.Contains(*list, item) {
		return false
	}
	*list = append(*list, item)
	return true
}

// warn prints at once, unless the command has the screen.
func (r *report) warn(text string) {
	r.mu.Lock()
	running := r.running
	r.mu.Unlock()
	if running {
		r.add(text)
	} else {
		r.print(text)
	}
}

func (r *report) add(lines ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, line := range lines {
		note(&r.lines, line)
	}
}

// moved is told by the store's writer of each call that this process moves or joins.
func (r *report) moved(c *call.Call) {
	if !c.State.Waiting() && c.State != call.Uncertain {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if note(&r.calls, c.ID) && c.State == call.Pending {
		select {
		case r.held <- waits(c):
		default: // nobody reads so many, and the end lists them
		}
	}
}

func (r *report) named(path string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(path) <= maxPath {
		note(&r.paths, path)
	}
}

// addPaths lists those that the agent wanted and did not find.
func (r *report) addPaths(explain func(path string) string) {
	r.mu.Lock()
	paths := slices.Clone(r.paths)
	r.mu.Unlock()
	var missing []string
	for _, path := range paths {
		if text := explain(path); text != "" && len(missing) < maxListed {
			note(&missing, text)
		}
	}
	r.add(missing...)
}

func nameOf(c *call.Call) string { return escape.Line(c.Server + "." + c.Name()) }

func waits(c *call.Call) string {
	return fmt.Sprintf("%s waits for a person. Decide with `writehold approve %s`, or in `writehold inbox`.", nameOf(c), c.ID)
}

// stopped is told of each request that did not reach its host.
func (r *report) stopped(stop egress.Stop) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if stop.Code != call.CodeApprovalPending {
		note(&r.refused, refusalOf(stop))
	} else if len(r.remedies) < maxNoted {
		r.remedies[stop.CallID] = allowing(stop)
	}
}

func refusalOf(stop egress.Stop) string {
	text := escape.Line(fmt.Sprintf("%s to %s was refused (%s).", stop.Tool, stop.Host, stop.Code))
	return text + cmp.Or(allowing(stop), " `writehold log` has the reason.")
}

// allowing gives the line that would let such a request pass, if one line would.
func allowing(stop egress.Stop) string {
	if stop.Remedy == "" {
		return ""
	}
	return "\n  To let such requests pass, add to the policy: " + escape.Line(stop.Remedy)
}

// tell lets the person know of each call that waits, until ctx ends. A program that has
// taken the whole screen is left alone: the terminal is asked to ring and to notify.
func (r *report) tell(ctx context.Context, box *sandbox.Box) {
	onTerminal := term.IsTerminal(int(os.Stderr.Fd()))
	r.mu.Lock()
	r.running = onTerminal
	r.mu.Unlock()
	for {
		var text string
		select {
		case <-ctx.Done():
			return
		case text = <-r.held:
		}
		select {
		case <-ctx.Done(): // the command gave up at once, and the report says the same
			return
		case <-time.After(tellAfter):
		}
		switch {
		case !onTerminal:
			r.print(text)
		case box.FullScreen():
			fmt.Fprintf(os.Stderr, "\x1b]9;writehold: %s\x1b\\\a", text)
		default:
			fmt.Fprintf(os.Stderr, "writehold: %s\r\n", text)
		}
	}
}

// addCalls lists what still needs somebody, and what was refused.
func (r *report) addCalls(s *store.Store) {
	r.mu.Lock()
	ids, refused, remedies := slices.Clone(r.calls), slices.Clone(r.refused), maps.Clone(r.remedies)
	r.mu.Unlock()
	var open []string
	for _, id := range ids {
		c, err := s.Call(id)
		switch {
		case err != nil:
		case c.State == call.Pending:
			open = append(open, waits(c)+" Then repeat the command."+remedies[id])
		case c.State == call.Approved:
			open = append(open, fmt.Sprintf("%s is approved (call %s). Repeat the command to send it.", nameOf(c), id))
		case c.State == call.Uncertain:
			open = append(open, fmt.Sprintf("%s may or may not have happened. See `writehold show %s`.", nameOf(c), id))
		}
	}
	r.add(shortened(open, "pending")...)
	r.add(shortened(refused, "log")...)
}

func shortened(lines []string, command string) []string {
	if len(lines) <= maxListed {
		return lines
	}
	more := phrase.Count(len(lines)-maxListed, "more such call")
	return append(lines[:maxListed], fmt.Sprintf("`writehold %s` lists %s.", command, more))
}

// finish prints what has been kept for the end, which is mostly nothing.
func (r *report) finish() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running = false
	for _, line := range r.lines {
		r.print(line)
	}
}
