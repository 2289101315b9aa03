// Package classify proposes a class for a tool from its definition, and points
// out definitions that look poisoned. It only proposes: a person decides, since
// all that it reads is the server's own claim.
package classify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
)

// A Proposal is a suggested policy entry for one tool.
type Proposal struct {
	Tool       string       `json:"tool"`
	Class      call.Class   `json:"class"`
	Effects    call.Effects `json:"effects"`   // never nil
	Reason     string       `json:"reason"`    // one inert line
	ReadWhen   string       `json:"read_when"` // CEL over args; only for an act
	Repeatable bool         `json:"repeatable"`
	Returns    []call.Label `json:"returns,omitempty"`
	Doubtful   bool         `json:"doubtful"` // the signs were weak or at odds: review it first

	// The keys by which each call is judged. The expressions are CEL over args.
	Shell           string   `json:"shell,omitempty"`
	Workdir         string   `json:"workdir,omitempty"`
	SQL             string   `json:"sql,omitempty"`
	Dialect         string   `json:"dialect,omitempty"`
	Patch           string   `json:"patch,omitempty"`
	Files           []string `json:"files,omitempty"`
	Remarks         []string `json:"remarks,omitempty"`
	ExternalWhen    string   `json:"external_when,omitempty"`
	DestructiveWhen string   `json:"destructive_when,omitempty"`
}

// ByArguments says in words, a line for each, how a call's arguments bear on it.
func (p Proposal) ByArguments() (lines []string) {
	for _, part := range [][2]string{
		{"a read when ", p.ReadWhen}, {"external when ", p.ExternalWhen}, {"destructive when ", p.DestructiveWhen},
		{"a shell command in ", p.Shell}, {"SQL for " + p.Dialect + " in ", p.SQL}, {"a patch in ", p.Patch},
		{"a working folder in ", p.Workdir}, {"paths on this machine in ", strings.Join(p.Files, ", ")},
	} {
		if part[1] != "" {
			lines = append(lines, part[0]+part[1])
		}
	}
	return lines
}

// A tool is what was gathered from one definition.
type tool struct {
	words       []string // of its name
	opening     []string // the words of its description's first sentence
	text        string   // its description
	name        sign
	description sign
	arguments   []argument
	hazards     []hazard
	selector    bool // one of the hazards picks among actions
}

// spaced is the words of the tool's name, with a space between them.
func (t tool) spaced() string { return strings.Join(t.words, " ") }

// Tool proposes a class for one of the server's definitions. In doubt it says act.
func (s Server) Tool(def wire.Object) Proposal {
	t := gather(def)
	p := t.byWording()
	if t.looksAtScreen(p) {
		p = Proposal{Class: call.Read, Reason: "it looks at a page or a screen"}
	}
	t.weighArguments(&p)
	if p.Class == call.Act && t.onlyDrafts() {
		p = Proposal{Class: call.Stage, Reason: "it makes a draft and says that nothing is sent", Doubtful: true}
	}
	hints := def.Object("annotations")
	// MCP gives destructiveHint no meaning on a tool that is marked read-only.
	destructive := hints.True("destructiveHint") && !hints.True("readOnlyHint")
	writes := string(hints.Get("readOnlyHint")) == "false"
	p.Doubtful = p.Doubtful || writes && p.ReadWhen != "" && !t.selector
	if p.Class != call.Act && destructive || p.Class == call.Read && writes {
		p = Proposal{Class: call.Act, Reason: p.Reason + ", but the server marks it as a write", Doubtful: true}
	}
	p.Tool, p.Effects = def.Text("name"), t.effects(p, destructive, hints.True("openWorldHint"))
	if p.Class == call.Act {
		p.Repeatable = t.repeatable()
		s.proposeShell(t, &p)
		s.proposeSQL(t, &p)
	}
	s.proposeFiles(t, &p)
	if !p.Effects.Has(call.External) {
		p.ExternalWhen = t.externalWhen()
	}
	if p.Class == call.Act && !p.Effects.Has(call.Destructive) {
		p.DestructiveWhen = t.destructiveWhen()
	}
	p.Returns = t.returns(p)
	return p
}

// looksAtScreen finds a screenshot, a page's snapshot and a browser's other reads, whose names seldom have a verb
// that reads. A snapshot of anything else, such as a disk, is a write.
func (t tool) looksAtScreen(p Proposal) bool {
	browses := slices.Contains(t.words, "browser")
	last := t.words[max(len(t.words)-1, 0):]
	if slices.Contains(last, "screenshot") || slices.Contains(last, "snapshot") && browses {
		others := t.words[:len(t.words)-1]
		return !slices.ContainsFunc(others, changesButCaptures) &&
			(t.description.lean < mayWrite || t.description.word == "capture" && joinedWrite(t.opening) == "")
	}
	return browses && (p.Class == call.Read || t.name.word == "request" && t.description.lean == doesRead)
}

func changesButCaptures(word string) bool { return changes(word) && word != "capture" }

func gather(def wire.Object) tool {
	t := tool{words: phrase.Words(def.Text("name")), arguments: arguments(def)}
	t.text = cmp.Or(def.Text("description"), def.Text("title"))
	all := sentences(t.text)
	if len(all) > 0 {
		t.opening = all[0]
	}
	t.name, t.description = nameSign(t.words), descriptionSign(all)
	for _, a := range t.arguments {
		if h, ok := t.hazard(a); ok {
			t.hazards, t.selector = append(t.hazards, h), t.selector || h.selector
		}
	}
	return t
}

// byWording weighs the name against the description.
func (t tool) byWording() Proposal {
	name, description := t.name.lean, t.description.lean
	both := fmt.Sprintf("its name says %q and its description %q", t.name.word, t.description.word)
	byName, byDescription := fmt.Sprintf("its name says %q", t.name.word), fmt.Sprintf("its description says %q", t.description.word)
	act := func(reason string, doubtful bool) Proposal {
		return Proposal{Class: call.Act, Reason: reason, Doubtful: doubtful}
	}
	read := func(reason string, doubtful bool) Proposal {
		return Proposal{Class: call.Read, Reason: reason, Doubtful: doubtful}
	}
	switch {
	case name == doesWrite && description == doesRead:
		return act(both, true)
	case name == doesWrite, name == mayWrite && description >= mayWrite:
		return act(byName, false)
	case description >= mayWrite && name != unclear:
		return act(both, true)
	case description >= mayWrite:
		return act(byDescription, false)
	case name == doesRead:
		return read(byName, t.text == "")
	case name == mayRead && description != unclear:
		return read(both, description != doesRead)
	case name == mayWrite && description == doesRead && (readVerbs[t.description.word] || readVerbs.any(t.words)):
		return read(both, !readVerbs.any(t.words))
	case name == mayWrite && description != unclear && readNouns[t.words[len(t.words)-1]] && t.name.word != "set":
		return read(both, true) // build_status
	case name == mayWrite:
		return act(byName, true)
	case description == doesRead:
		// Git's commands are seldom verbs that we know, so there a silent name is no cause for doubt.
		return read(byDescription, !slices.Contains(t.words, "git"))
	}
	return act("nothing shows that it only reads", true)
}

// weighArguments proposes act for a read that has a hazard, and says when an act
// only reads.
func (t tool) weighArguments(p *Proposal) {
	if len(t.hazards) == 0 {
		return
	}
	// A choice of "list" says nothing of a tool that is itself named as a write.
	dispatches := t.selector && (t.name.lean != doesWrite || t.name.word == "manage")
	if p.Class != call.Read && !dispatches {
		if p.Doubtful {
			p.Reason = t.hazards[0].reason
		}
		return
	}
	var conditions []string
	for _, h := range t.hazards {
		if h.harmless == "" {
			*p = Proposal{Class: call.Act, Reason: h.reason, Doubtful: p.Doubtful || p.Class == call.Read}
			return
		}
		conditions = append(conditions, h.harmless)
	}
	// A choice named "list" is as good a sign as a tool named so.
	doubtful := p.Doubtful && !dispatches
	readWhen := strings.Join(conditions, " && ")
	*p = Proposal{Class: call.Act, Reason: t.hazards[0].reason, ReadWhen: readWhen, Doubtful: doubtful}
}

var (
	draftVerbs  = wordsOf(`create save`)
	nothingSent = lazyregexp.Compile(`(?i)\b(?:(?:not|never|n't|without|nothing is)(?: be| yet)? (?:send|sent|sending|post|posted|posting|publish|published|publishing|paid)|(?:sends|posts|publishes|commits|pays) nothing)\b`)
)

// onlyDrafts wants the name and the description to agree, since a stage passes
// unasked. Some drafts, such as a draft pull request, are public at once.
func (t tool) onlyDrafts() bool {
	at := slices.Index(t.words, "draft")
	if at < 0 || len(t.hazards) > 0 || !nothingSent().MatchString(t.text) {
		return false
	}
	makes := at == 0 && len(t.words) > 1 || at > 0 && draftVerbs[t.words[at-1]]
	otherVerb := slices.ContainsFunc(t.words, func(word string) bool { return changes(word) && !draftVerbs[word] })
	return makes && !otherVerb && !destructiveVerbs[t.description.word] && !externalVerbs[t.description.word]
}
