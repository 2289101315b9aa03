package classify

import (
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
)

func (t tool) effects(p Proposal, destructiveHint, openWorldHint bool) call.Effects {
	effects := call.Effects{}
	if p.Class == call.Read {
		if t.external(p, false) {
			effects = append(effects, call.External)
		}
		return effects
	}
	verbs := append(slices.Clip(t.words), t.description.word)
	byName := destructiveVerbs.any(verbs) && !slices.ContainsFunc(t.arguments, t.resetsGently)
	if destructiveHint || byName || t.runsAnything() {
		effects = append(effects, call.Destructive)
	}
	if t.external(p, openWorldHint || externalVerbs.any(verbs)) {
		effects = append(effects, call.External)
	}
	return append(effects, call.Mutating)
}

// The external effect makes even a read ask. So where a call could pass unasked, it is proposed only for
// a destination that the model chooses. Among several actions, an optional
// destination is taken to belong to those that write.
func (t tool) external(p Proposal, reachesOut bool) bool {
	sometimesReads := p.ReadWhen != ""
	if p.Class == call.Act && !sometimesReads && reachesOut {
		return true
	}
	return slices.ContainsFunc(t.arguments, func(a argument) bool {
		return a.namesDestination() && (a.required || !sometimesReads || !t.selector)
	})
}

func (t tool) runsAnything() bool {
	return slices.ContainsFunc(t.hazards, func(h hazard) bool { return h.arbitrary })
}

var (
	screens = wordsOf(`browser page element mouse keyboard key screen tab window ui device url coordinates`)
	checks  = wordsOf(`test tests lint linter typecheck`)
)

// repeatable finds input to a screen and runs of tests, where the same call
// twice is ordinary work.
func (t tool) repeatable() bool {
	if destructiveVerbs.any(t.words) || t.runsAnything() {
		return false
	}
	onlyInput := !slices.ContainsFunc(t.words, func(word string) bool { return writeVerbs[word] && !inputVerbs[word] })
	return inputVerbs.any(t.words) && onlyInput && screens.any(slices.Concat(t.words, t.opening)) ||
		slices.Contains(t.words, "run") && checks[t.words[len(t.words)-1]] && onlyInput
}

var (
	// What strangers can write to.
	openSources = wordsOf(`web webpage website internet browser crawl scrape issue issues comment comments review
		reviews ticket tickets email emails mail inbox message messages thread threads tweet
		tweets posts news feed logs discussion discussions`)
	// What is rarely meant for strangers.
	closedSources = wordsOf(`file files email emails mail inbox message messages calendar contact contacts customer
		customers employee employees invoice invoices payment payments supplier suppliers sql
		database secret secrets vault drive note notes memory`)
)

// returns proposes labels for what a tool fetches. The answer of a plain write
// only confirms it, but a browser shows the page after every step.
func (t tool) returns(p Proposal) (labels []call.Label) {
	browses := slices.Contains(t.words, "browser")
	switch {
	case p.Shell != "":
		return []call.Label{call.Private, call.Untrusted}
	case p.SQL != "":
		return []call.Label{call.Private}
	}
	if p.Class != call.Read && p.ReadWhen == "" && !browses {
		return nil
	}
	pulls := strings.Contains(t.spaced(), "pull request")
	searchesWeb := slices.Contains(t.opening, "web") || slices.Contains(t.opening, "internet")
	if closedSources.any(t.words) && !browses {
		labels = append(labels, call.Private)
	}
	fetches := p.Effects.Has(call.External) || p.ExternalWhen != "" && p.Class == call.Read
	if fetches || openSources.any(t.words) || pulls || searchesWeb {
		labels = append(labels, call.Untrusted)
	}
	return labels
}
