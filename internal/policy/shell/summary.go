package shell

import (
	"cmp"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy/reading"
)

const (
	maxSummary = 240 // bytes
	maxShown   = 120 // bytes of its worst command
	maxOther   = 50  // bytes of any other
	maxOthers  = 3   // commands named on each side of the worst
)

func gravity(kind reading.Kind) int { return len(reading.Kinds) - slices.Index(reading.Kinds, kind) }

// weight orders steps by how much a person should care. One of no weight is left out of a summary that has others.
func (s *step) weight() int {
	switch {
	case s.worst.Kind != "":
		return 10 + gravity(s.worst.Kind)
	case s.plainWrapper, listed("@quiet-programs", s.Program) && (s.Redirected || !s.Changes):
		return 0
	case s.Changes && s.External:
		return 6
	case s.Changes && s.Program != "" && !s.Redirected:
		return 5
	case s.Changes && !s.Redirected:
		return 4
	case s.External:
		return 3
	case s.Program != "cd":
		return 2
	}
	return 1
}

// summary describes the worst step, and then names the others.
func summary(steps []*step) string {
	if len(steps) == 0 {
		return "runs no program"
	}
	at, heaviest := 0, 0
	for i, s := range steps {
		if weight := s.weight(); weight > heaviest {
			at, heaviest = i, weight
		}
	}
	worst, before, after := steps[at], steps[:at], steps[at+1:]
	seen := map[string]bool{worst.shown: true}
	text := cmp.Or(worst.worst.Text, worst.says, "runs "+worst.shown)
	if worst.worst.Kind != "" && !strings.Contains(text, worst.shown) {
		text += " (" + worst.shown + ")"
	}
	quoted := text == "runs "+worst.shown
	for n := 0; quoted && n < maxOthers && len(after) > 0 && after[0].piped; n++ {
		if !seen[after[0].shown] {
			text += " | " + phrase.Clip(after[0].shown, maxOther)
		}
		seen[after[0].shown], after = true, after[1:]
	}
	text += others(", after ", before, seen) + others(", then ", after, seen)
	return phrase.Clip(phrase.OneLine(text), maxSummary)
}

func others(lead string, steps []*step, seen map[string]bool) (text string) {
	count := 0
	for _, s := range steps {
		name := s.shown
		if file, writes := strings.CutPrefix(s.says, "writes "); writes && s.Program == "" {
			name = "> " + file
		}
		if name == "" || seen[name] || s.weight() == 0 {
			continue
		}
		seen[name] = true
		count++
		switch {
		case count > maxOthers:
			continue
		case count == 1:
			text = lead
		case s.piped:
			text += " | "
		case s.Program == "":
			text += " "
		default:
			text += "; "
		}
		text += phrase.Clip(name, maxOther)
	}
	if count > maxOthers {
		text += " and " + phrase.Count(count-maxOthers, "other")
	}
	return text
}

// commandLine writes the start of a command much as it was typed.
func (r *reader) commandLine(argv []word) string {
	var line strings.Builder
	for _, arg := range argv {
		if line.Len() > maxShown {
			break
		}
		text := clip(r.short(arg))
		if arg.shape == exact && (text == "" || strings.ContainsAny(text, " ;|&<>()*")) {
			text = `"` + text + `"`
		}
		line.WriteString(text + " ")
	}
	return line.String()
}

// short returns an argument as a person at the place would write it.
func (r *reader) short(arg word) string {
	if arg.shape == exact && reading.IsAbsolute(arg.text) && !r.away {
		return r.place.Short(arg.text)
	}
	return arg.asWritten()
}

// clip returns the start of a text, on one line.
func clip(text string) string {
	return phrase.Clip(phrase.OneLine(phrase.Clip(text, 4*maxShown)), maxShown)
}
