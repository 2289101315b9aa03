package shell

import (
	"cmp"

	"github.com/writehold/writehold/internal/policy/reading"
)

// A step is one thing that a script does: a command, or with no Program something that the shell does itself.
type step struct {
	Command
	whole *reading.Reading // of the script

	shown        string       // the command as a person would recognise it
	says         string       // what it does, where that can be put better than "runs …"
	worst        reading.Risk // its gravest risk, if it has any
	plainWrapper bool         // it does nothing but run the steps after it
	nameless     bool         // its Name would not say what it does
	piped        bool         // it reads what the command before it prints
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
	s := r.note(r.commandLine(argv))
	s.piped = r.piped
	s.Program = cmp.Or(baseName(argv[0].asWritten()), `""`)
	s.Name, s.nameless = argv[0].text, r.away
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
	s.nameless = s.nameless || kind == reading.NotUnderstood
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
