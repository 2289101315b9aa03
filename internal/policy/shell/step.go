package shell

import (
	"cmp"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy/reading"
)

// A step is one thing that a script does: a command, or with no Program something that the shell does itself.
type step struct {
	Command
	whole *reading.Reading // of the script

	shown      string       // the command as a person would recognise it
	says       string       // what it does, where that can be put better than "runs …"
	worst      reading.Risk // its gravest risk, if it has any
	wraps      bool         // the steps after it say all that it does
	redirected bool         // it Changes only by its redirection, which is a step of its own
}

// note adds a step that is not a command.
func (r *reader) note(shown string) *step {
	s := &step{whole: &r.Reading, shown: cmp.Or(r.shown, clip(shown))}
	s.External = r.outside
	r.steps = append(r.steps, s)
	return s
}

// start adds the step of a command.
func (r *reader) start(argv []word) *step {
	s := r.note(commandLine(argv))
	s.Program = cmp.Or(baseName(argv[0].asWritten()), `""`)
	s.Steered = r.steering != ""
	if folder := r.folder(); folder.shape == exact && !r.away {
		s.Dir = folder.text
	}
	for i, arg := range argv[1:] {
		r.spend(len(arg.text))
		s.Args = append(s.Args, arg.asWritten())
		if arg.shape != exact {
			s.Computed = append(s.Computed, i)
		}
	}
	return s
}

func (s *step) risk(kind reading.Kind, text string) {
	s.whole.Add(kind, text)
	var alone reading.Reading
	alone.Add(kind, text)
	s.Changes, s.Destructive = s.Changes || alone.Changes, s.Destructive || alone.Destructive
	if s.worst.Kind == "" || gravity(kind) > gravity(s.worst.Kind) {
		s.worst = reading.Risk{Kind: kind, Text: text}
	}
}

// show notes that text reaches the agent or a file.
func (r *reader) show(output word) {
	if output.environment {
		r.note("").risk(reading.ReadsCredentials, "prints every environment variable, secret ones too")
	}
	if output.secret != "" {
		r.note("").risk(reading.ReadsCredentials, "prints $"+clip(output.secret))
	}
}

func gravity(kind reading.Kind) int { return len(reading.Kinds) - slices.Index(reading.Kinds, kind) }

// weight orders steps by how much a person should care. One of no weight is left out of a summary that has others.
func (s *step) weight() int {
	switch {
	case s.worst.Kind != "":
		return 10 + gravity(s.worst.Kind)
	case s.wraps, listed("@quiet-programs", s.Program) && (s.redirected || !s.Changes):
		return 0
	case s.Changes && s.External:
		return 6
	case s.Changes && s.Program != "" && !s.redirected:
		return 5
	case s.Changes && !s.redirected:
		return 4
	case s.External:
		return 3
	case s.Program != "cd":
		return 2
	}
	return 1
}

const (
	maxShown   = 80  // bytes of one command in a summary
	maxSummary = 240 // bytes
	maxOthers  = 3   // commands named on each side of the worst
)

// summary describes the worst step, and then names the others.
func summary(steps []*step) string {
	if len(steps) == 0 {
		return "runs nothing"
	}
	at := 0
	for i, s := range steps {
		if s.weight() > steps[at].weight() {
			at = i
		}
	}
	worst := steps[at]
	text := cmp.Or(worst.worst.Text, worst.says, "runs "+worst.shown)
	if worst.worst.Kind != "" && !strings.Contains(text, worst.shown) {
		text += " (" + worst.shown + ")"
	}
	seen := map[string]bool{worst.shown: true}
	text += others(", after ", steps[:at], seen) + others(", then ", steps[at+1:], seen)
	return phrase.Clip(text, maxSummary)
}

func others(lead string, steps []*step, seen map[string]bool) string {
	var names []string
	for _, s := range steps {
		name := s.shown
		if file, writes := strings.CutPrefix(s.says, "writes "); writes && s.Program == "" {
			name = "> " + file
		}
		if name != "" && !seen[name] && s.weight() > 0 {
			seen[name] = true
			names = append(names, phrase.Clip(name, maxShown/2))
		}
	}
	switch {
	case len(names) == 0:
		return ""
	case len(names) > maxOthers:
		return lead + strings.Join(names[:maxOthers], "; ") + " and " + phrase.Count(len(names)-maxOthers, "other")
	}
	return lead + strings.Join(names, "; ")
}

// commandLine writes the start of a command much as it was typed.
func commandLine(argv []word) string {
	var line strings.Builder
	for _, arg := range argv {
		if line.Len() > maxShown {
			break
		}
		text := clip(arg.asWritten())
		if arg.shape == exact && (text == "" || strings.ContainsAny(text, " ;|&<>()")) {
			text = `"` + text + `"`
		}
		line.WriteString(text + " ")
	}
	return line.String()
}

// clip returns the start of a text, on one line.
func clip(text string) string {
	return phrase.Clip(strings.Join(strings.Fields(phrase.Clip(text, 4*maxShown)), " "), maxShown)
}
