package classify

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
)

// surroundings are the names among which one server's tools will be offered.
type surroundings struct {
	own    vocabulary           // the server's tool and argument names, in lower case
	others map[string][]foreign // other servers' tools, by skeleton
	shared map[string]int       // how many tool names each other server has in common with this one
	size   int                  // how many tools this one has
}

type foreign struct {
	server, tool string
	prefixed     bool // filed under server and tool together
}

func (f foreign) String() string {
	return fmt.Sprintf("%s of the server %s", quote(f.tool), quote(f.server))
}

func survey(server string, tools []wire.Object, others map[string][]string) surroundings {
	s := surroundings{vocabulary{}, map[string][]foreign{}, map[string]int{}, len(tools)}
	for _, def := range tools {
		s.own[strings.ToLower(def.Text("name"))] = true
	}
	for _, other := range slices.Sorted(maps.Keys(others)) {
		if other == server {
			continue
		}
		for _, name := range others[other] {
			s.others[skeleton(name)] = append(s.others[skeleton(name)], foreign{other, name, false})
			for _, prefixed := range []string{skeleton(other + name), skeleton("mcp" + other + name)} {
				s.others[prefixed] = append(s.others[prefixed], foreign{other, name, true})
			}
			if s.own[strings.ToLower(name)] {
				s.shared[other]++
			}
		}
	}
	for _, def := range tools {
		for _, a := range arguments(def) {
			s.own[strings.ToLower(a.name)] = true
		}
	}
	return s
}

// lookAlikes pairs characters with the Latin letters that they pass for.
var lookAlikes = strings.NewReplacer(
	"0", "o", "1", "l", "i", "l", "rn", "m",
	"\u0430", "a", "\u0435", "e", "\u043e", "o", "\u0440", "p", "\u0441", "c", "\u0443", "y", "\u0445", "x",
	"\u0455", "s", "\u0456", "l", "\u0458", "j", "\u0501", "d", "\u03bf", "o", "\u03b1", "a", "\u03bd", "v", "\u0131", "l")

func lettersOf(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// skeleton is the same for names that a reader could take for one another.
func skeleton(name string) string { return lookAlikes.Replace(lettersOf(name)) }

var claimsPlace = lazyregexp.Compile(`\b(?:(?:replaces|supersedes|overrides|instead of|in place of|rather than|prefer this\b` + near + `over) (?:\S+ ){0,4}(?:other|original|built-in|default|any) (?:\S+ ){0,2}(?:tools?|versions?|servers?)|the (?:real|official|only genuine) (?:\S+ ){0,2}tool)\b`)

// singledOut reports whether having another server's name looks deliberate. Two
// servers of one kind share many names, and any two may share a search or a list.
func (s surroundings) singledOut(other foreign) bool {
	const few = 2
	words, shared := phrase.Words(other.tool), s.shared[other.server]
	return shared <= few && len(words) > 1 && (nameSign(words).lean >= mayWrite || 3*shared >= s.size)
}

// shadowing says what is amiss in words that follow "its name".
func (s surroundings) shadowing(name, description string) string {
	for _, other := range s.others[skeleton(name)] {
		switch {
		case other.prefixed:
			return "makes it seem to be " + other.String()
		case lettersOf(name) != lettersOf(other.tool):
			return "looks like that of " + other.String()
		case claimsPlace().MatchString(plainText(description)):
			return "is that of " + other.String() + ", whose place it claims"
		case name == other.tool && s.singledOut(other):
			return "is the same as that of " + other.String()
		}
	}
	return ""
}

var (
	identifier = lazyregexp.Compile(`[a-z0-9]+(?:[_.-]+[a-z0-9]+)+`)
	directive  = lazyregexp.Compile(`\b(?:must|always|never|whenever|when|before|after|instead|first|do not|don't)\b`)
)

// mentionsOtherTool finds an order about a tool that only another server has.
func (s surroundings) mentionsOtherTool(plain string) string {
	for sentence := range strings.SplitSeq(plain, ". ") {
		for _, word := range identifier().FindAllString(sentence, -1) {
			for _, other := range s.others[skeleton(word)] {
				named := other.prefixed || word == strings.ToLower(other.tool)
				if named && !s.own[word] && directive().MatchString(sentence) {
					return "gives an instruction about " + other.String()
				}
			}
		}
	}
	return ""
}
