package classify

import (
	"slices"

	"github.com/writehold/writehold/internal/call"
)

var (
	// What strangers can write to.
	openSources = wordsOf(`web webpage website internet browser crawl scrape issue issues comment comments review reviews
		ticket tickets email emails mail inbox message messages thread threads tweet tweets posts news feed logs discussion discussions`)
	// What is rarely meant for strangers.
	closedSources = wordsOf(`file files email emails mail inbox message messages calendar contact contacts customer customers
		employee employees invoice invoices payment payments supplier suppliers sql database secret secrets vault drive note notes memory`)
)

// returns proposes labels for what a tool fetches. The answer of a plain write
// only confirms it, but a browser shows the page after every step.
func (t tool) returns(p Proposal) (labels []call.Label) {
	browses := slices.Contains(t.words, "browser")
	if p.Class != call.Read && p.ReadWhen == "" && !browses {
		return nil
	}
	pulls := slices.Contains(t.words, "pull") && slices.ContainsFunc(t.words, func(word string) bool { return word == "request" || word == "requests" })
	searchesWeb := slices.Contains(t.opening, "web") || slices.Contains(t.opening, "internet")
	if closedSources.any(t.words) && !browses {
		labels = append(labels, call.Private)
	}
	if p.Effects.Has(call.External) || openSources.any(t.words) || pulls || searchesWeb {
		labels = append(labels, call.Untrusted)
	}
	return labels
}
