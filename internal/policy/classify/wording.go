package classify

import (
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// A lean is which way a name or a description points.
type lean int

const (
	unclear lean = iota
	mayRead      // enough only along with another sign
	doesRead
	mayWrite // a word such as "run", which a plain description can outweigh
	doesWrite
)

// A sign is a lean and the word that gave it, always from our own vocabulary.
type sign struct {
	lean lean
	word string
}

// nameSign weighs the words of a tool's name, or of one of its actions. The verb
// may come first (list_users), last (users_list) or after a product's name.
func nameSign(words []string) sign {
	for i := 1; i < len(words); i++ {
		if conjunctions[words[i-1]] && changes(words[i]) {
			return sign{doesWrite, words[i]}
		}
	}
	at := slices.IndexFunc(words, func(word string) bool { return readVerbs[word] })
	if at < 0 {
		at = slices.IndexFunc(words, reads)
	}
	if at < 0 {
		return signWithoutReadVerb(words)
	}
	before, after := words[:at], words[at+1:]
	if word := writeVerbs.first(before); word != "" {
		return sign{doesWrite, word}
	}
	if last := words[len(words)-1]; writeVerbs[last] && !takesNoun[words[at]] {
		return sign{doesWrite, last}
	}
	if word := nounVerbs.first(before); word != "" {
		if conjunctions[before[len(before)-1]] {
			return sign{doesWrite, word}
		}
		return sign{mayWrite, word}
	}
	if word := writeVerbs.first(after); word != "" {
		return sign{mayWrite, word}
	}
	// Here the read verb may be the noun: list_share, saved_search_run.
	if nounOrVerb[words[at]] && len(after) > 0 && nounVerbs[after[len(after)-1]] || !readVerbs[words[at]] {
		return sign{mayRead, words[at]}
	}
	return sign{doesRead, words[at]}
}

var (
	nounOrVerb = wordsOf(`list view search count preview estimate diff compute`)
	// After these a write verb is likely a thing: get_last_update, preview_delete.
	takesNoun = wordsOf(`get describe show preview estimate explain validate`)
)

func signWithoutReadVerb(words []string) sign {
	if word := writeVerbs.first(words); word != "" {
		return sign{doesWrite, word}
	}
	if word := nounVerbs.first(words); word != "" {
		return sign{mayWrite, word}
	}
	if len(words) > 0 && readNouns[words[len(words)-1]] {
		return sign{mayRead, words[len(words)-1]}
	}
	return sign{}
}

// maxDescription is how much of a description is weighed.
const maxDescription = 4000

var (
	sentenceEnd = lazyregexp.Compile(`[.!?;]\s+|\n\s*(?:\n|[-*•]\s)`)
	heading     = lazyregexp.Compile(`^(?:[\s#*]*(?:\[[^\]]{0,40}\]|\([^)]{0,40}\)|<[^>]{0,40}>|(?:purpose|description|summary|deprecated)\W*[:\n]))+`)
	proseWord   = lazyregexp.Compile(`[a-z][a-z0-9_'-]*|[,:]`)

	fillers = wordsOf(`this the a an tool tools function endpoint method it will can to for that which you us user users
		is be used allows allow lets let enables helps help also please , :`)
	// Verbs that take their meaning from their object: run a search.
	lightVerbs = wordsOf(`run perform execute do conduct`)
	searches   = wordsOf(`search searches find lookup lookups analysis`)
	popUps     = wordsOf(`notification dialog toast popup`)
	negations  = wordsOf(`not never no without doesn't don't won't cannot can't nor instead before after if when`)
	// What may stand between the start of a sentence and what the tool itself does.
	selfWords = wordsOf(`this tool it call operation also will and then automatically permanently optionally note warning : ,`)
)

// sentences returns the lower-case words of each sentence.
func sentences(description string) (all [][]string) {
	description = strings.ToLower(description[:min(len(description), maxDescription)])
	for _, sentence := range sentenceEnd().Split(heading().ReplaceAllString(description, ""), -1) {
		if words := proseWord().FindAllString(sentence, -1); len(words) > 0 {
			all = append(all, words)
		}
	}
	return all
}

// descriptionSign weighs what a description says that the tool does. Most of a
// long one is about other things, so only verbs in certain places count.
func descriptionSign(all [][]string) sign {
	if len(all) == 0 {
		return sign{}
	}
	opening, rest := openingSign(all[0])
	if opening.lean >= mayWrite {
		return opening
	}
	if word := joinedWrite(rest); word != "" {
		return sign{doesWrite, word}
	}
	for _, sentence := range all[1:] {
		if word := ownWrite(sentence); word != "" {
			return sign{doesWrite, word}
		}
	}
	return opening
}

// openingSign weighs the verb that opens a description, and returns what follows.
func openingSign(words []string) (sign, []string) {
	skipped := 0
	for i, word := range words {
		if fillers[word] || strings.HasSuffix(word, "ly") && verb(word) == "" || i == 0 && (word == "use" || word == "call") && len(words) > 1 && fillers[words[1]] {
			continue
		}
		v, rest := verb(word), words[i+1:]
		switch {
		case lightVerbs[v] && searches.any(rest[:min(len(rest), 6)]):
			return sign{doesRead, "search"}, rest
		case v == "check" && skipped == 0 && len(rest) > 0 && (rest[0] == "if" || rest[0] == "whether"):
			return sign{doesRead, v}, rest
		case (v == "show" || v == "display") && popUps.any(rest[:min(len(rest), 3)]):
			return sign{mayWrite, v}, rest
		case negations[word]: // advice on when to use it, not what it does
			return sign{}, nil
		case writeVerbs[v]:
			return sign{doesWrite, v}, rest
		case nounVerbs[v] && skipped == 0:
			return sign{mayWrite, v}, rest
		case skipped == 0 && (readVerbs[v] || tellingVerbs[v]):
			return sign{doesRead, v}, rest
		case reads(v) || tellingVerbs[v]:
			return sign{mayRead, v}, rest
		}
		skipped++
		if skipped > 4 {
			break
		}
	}
	return sign{}, words
}

// joinedWrite finds a second thing done: "gets the next job and removes it".
func joinedWrite(words []string) string {
	listing := false // things, not deeds: "including update times"
	for i := 1; i < len(words) && !negations[words[i-1]]; i++ {
		v := verb(words[i])
		listing = listing || listOpeners[words[i-1]]
		takesObject := i+1 < len(words) && objects[words[i+1]]
		plural := words[i] != v && i+1 == len(words) // "news and updates"
		if joiners[words[i-1]] && changes(v) && v != "convert" && (takesObject || writeVerbs[v] && !plural && !listing) {
			return v
		}
	}
	return ""
}

var (
	joiners     = wordsOf(`and or then , also optionally automatically thereby which`)
	listOpeners = wordsOf(`including includes include such like`)
	objects     = wordsOf(`it them a an the one its their all each`)
)

// ownWrite finds a later sentence that says what the tool does ("Also marks them
// as read"), as against one that tells the model what to do ("Create one first").
func ownWrite(words []string) string {
	at := slices.IndexFunc(words, func(word string) bool { return !selfWords[word] })
	if at < 0 {
		return ""
	}
	v := verb(words[at])
	statement := strings.HasSuffix(words[at], "s") && words[at] != v || slices.Contains(words[:at], "will")
	takesObject := at+1 < len(words) && objects[words[at+1]]
	listed := at+1 == len(words) || joiners[words[at+1]] // "updates, alerts and news"
	if statement && v != "use" && (writeVerbs[v] && !listed || nounVerbs[v] && takesObject) {
		return v
	}
	return ""
}
