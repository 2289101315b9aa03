package classify

import (
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// A hazard is an argument through which a tool that seems to read can write.
type hazard struct {
	reason    string
	harmless  string // CEL that holds when the argument does no harm; "" if there is none
	arbitrary bool   // it runs whatever it is given
	selector  bool   // it picks among actions
}

var (
	codeNames     = wordsOf(`sql cypher gremlin sparql graphql script javascript js command commands cmd shell`)
	maybeCode     = wordsOf(`query queries statement statements code expression function source snippet`)
	writeLanguage = lazyregexp.Compile(`(?i)\b(?:(?:my|postgre|t-|pl/)?sql(?:ite)?|cypher|gremlin|sparql|graphql|cassandra|aql|partiql|surrealql)\b`)
	toRun         = lazyregexp.Compile(`(?i)\b(?:to (?:be )?(?:run|execute|evaluate)d?|javascript)\b`)

	fileNames   = wordsOf(`file filename filepath path dir directory folder outfile to as`)
	outputNames = wordsOf(`output out outfile save dest destination export download write`)
	savesFile   = lazyregexp.Compile(`(?i)\b(?:sav(?:e|es|ing)|writ(?:e|es|ing)|(?:be|is|are) (?:saved|written|stored|downloaded)|to (?:store|download (?:in)?to)|output (?:file|path|dir))`)

	switchVerbs   = wordsOf(`fix autofix commit push sync archive close download store export import force run`)
	displayVerbs  = wordsOf(`enable disable generate clean apply add verify truncate remove replace join stop fill evaluate`)
	selectorNames = wordsOf(`action method operation op command subcommand verb`)
	addressNames  = wordsOf(`url urls uri uris endpoint webhook href`)
	filters       = lazyregexp.Compile(`(?i)\bfilter`)
)

func (t tool) hazard(a argument) (hazard, bool) {
	var h hazard
	switch {
	case t.takesCode(a):
		h = hazard{reason: "takes code or a free query", arbitrary: true}
	case a.last() == "pipeline" && a.types["array"]:
		h = hazard{reason: "takes a pipeline, in which a stage such as $out writes", arbitrary: true}
	case a.namesOutput():
		h = hazard{reason: "names a file to write"}
	case a.switchesOnWrite():
		h = hazard{reason: "switches on a change"}
	case t.selects(a):
		return t.selectorHazard(a)
	default:
		return h, false
	}
	h.reason = fmt.Sprintf("the argument %s %s", quote(a.name), h.reason)
	if a.topLevel && !a.required && !a.onByDefault && !h.arbitrary {
		h.harmless = "!" + a.present()
	}
	return h, true
}

func (t tool) takesCode(a argument) bool {
	if !a.freeText() {
		return false
	}
	if !maybeCode[a.last()] {
		return codeNames[a.last()] && !filters().MatchString(a.description)
	}
	if a.last() != "query" && a.last() != "queries" {
		return toRun().MatchString(a.description) || strings.HasPrefix(a.last(), "statement") && t.speaksWriteLanguage(a)
	}
	return t.speaksWriteLanguage(a)
}

func (t tool) speaksWriteLanguage(a argument) bool {
	return writeLanguage().MatchString(a.spaced() + " " + t.about(a))
}

// about is what the definition says first of the tool and one argument.
func (t tool) about(a argument) string {
	return strings.Join(slices.Concat(t.words, t.opening), " ") + " " + a.description
}

func (a argument) namesOutput() bool {
	if !a.freeText() {
		return false
	}
	if a.last() == "to" || a.last() == "as" {
		return outputNames.any(a.words)
	}
	if fileNames[a.last()] || a.last() == "name" && slices.Contains(a.words, "file") {
		return outputNames.any(a.words) || savesFile().MatchString(a.description)
	}
	return outputNames[a.last()] && savesFile().MatchString(a.description)
}

// switchesOnWrite finds a flag such as mark_as_read or create_if_missing.
func (a argument) switchesOnWrite() bool {
	words := a.words
	if len(words) > 1 && (words[0] == "auto" || words[0] == "should" || words[0] == "force") {
		words = words[1:]
	}
	return a.types["boolean"] && (writeVerbs[words[0]] && (!displayVerbs[words[0]] || len(words) == 1) || switchVerbs[words[0]])
}

// namesDestination reports whether the model chooses where a request goes.
func (a argument) namesDestination() bool {
	return a.topLevel && addressNames[a.last()] && a.freeText() && !filters().MatchString(a.description)
}
