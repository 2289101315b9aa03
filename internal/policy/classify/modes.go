package classify

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/phrase"
)

// selects reports whether a picks what the tool does. On a tool named as a read,
// an optional "action" is more likely to filter a log.
func (t tool) selects(a argument) bool {
	if a.spaced() == "mode" { // most say only how something is done, as in append or rewrite
		return slices.ContainsFunc(a.choices, choiceReads) && slices.ContainsFunc(a.choices, choiceWrites)
	}
	named := selectorNames[a.last()] && (len(a.words) == 1 || a.words[0] == "http")
	filter := t.name.lean == doesRead && !a.required && !slices.ContainsFunc(a.choices, choiceReads)
	return named && !filter && (len(a.choices) > 0 || a.freeText() && !a.types["array"])
}

func choiceReads(choice string) bool {
	words := phrase.Words(choice)
	return nameSign(words).lean == doesRead || len(words) == 1 && readNouns[words[0]]
}

func choiceWrites(choice string) bool {
	words := phrase.Words(choice)
	s := nameSign(words)
	return s.lean == doesWrite || s.lean == mayWrite && len(words) == 1 && words[0] != "download"
}

func (t tool) selectorHazard(a argument) (hazard, bool) {
	reading := a.choicesWhere(choiceReads)
	// Under a name that reads, the other choices are things to read.
	if !slices.ContainsFunc(a.choices, choiceWrites) && t.name.lean == doesRead && len(a.choices) > 0 ||
		len(reading) > 0 && len(reading) == len(a.choices) {
		return hazard{}, false
	}
	h := hazard{reason: fmt.Sprintf("the argument %s picks what it does", quote(a.name)), selector: true}
	if len(reading) > 0 && a.topLevel {
		h.harmless = a.among(reading)
	}
	return h, true
}

func (a argument) choicesWhere(test func(string) bool) []string {
	return slices.DeleteFunc(slices.Clone(a.choices), func(choice string) bool { return !test(choice) })
}

// among is CEL for the argument being one of the choices, by its default too.
func (a argument) among(choices []string) string {
	quoted := make([]string, len(choices))
	for i, choice := range choices {
		quoted[i] = strconv.Quote(choice)
	}
	test := fmt.Sprintf("%s in [%s]", a.value(), strings.Join(quoted, ", "))
	if a.fallback != "" && slices.Contains(choices, a.fallback) {
		return "(!" + a.present() + " || " + test + ")"
	}
	return a.ifPresent(test)
}

var discardingFlags = lazyregexp.Compile(`^(?:force|hard|overwrite|delete|purge|discard|prune)\b`)

// discardingModes returns the choices with which the tool throws something away.
func (t tool) discardingModes(a argument) []string {
	switch {
	case !a.topLevel || a.spaced() != "mode" && !t.selects(a):
		return nil
	case t.resetsGently(a):
		return a.choicesWhere(func(choice string) bool { return choice != "soft" && choice != "mixed" })
	}
	return a.choicesWhere(func(choice string) bool {
		return destructiveVerbs.any(phrase.Words(choice)) || choice == "hard"
	})
}

// resetsGently finds the mode of git's reset, which by its name alone would always be destructive.
func (t tool) resetsGently(a argument) bool {
	return t.spaced() == "git reset" && a.spaced() == "mode" && slices.Contains(a.choices, "hard")
}

// destructiveWhen returns CEL that holds for the modes and flags that discard something.
func (t tool) destructiveWhen() string {
	var conditions []string
	for _, a := range t.arguments {
		if modes := t.discardingModes(a); len(modes) > 0 {
			conditions = append(conditions, a.among(modes))
		} else if a.topLevel && a.types["boolean"] && discardingFlags().MatchString(a.spaced()) {
			conditions = append(conditions, a.isOn())
		}
	}
	return strings.Join(conditions, " || ")
}
