package grant

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
)

// What the last word of an argument's name says that it holds. Only paths
// bear on what a signed grant covers, and only to narrow it; the rest shape proposals.
var (
	placeWords   = strings.Fields(`cwd workdir root target targets`) // may be paths, beside those that the policy knows
	amountWords  = strings.Fields(`amount total price cost sum quantity qty cents`)
	commandWords = strings.Fields(`command cmd`)
	reachWords   = strings.Fields(`code function script expression command url urls uri href`)
	wordingWords = strings.Fields(`content contents text body message memo note notes comment title subject description summary edits`)
)

// lastWord returns "path" for path, file_path, filePath and files.PATH.
func lastWord(field string) string {
	words := append([]string{""}, phrase.Words(field)...)
	return words[len(words)-1]
}

func namesPath(field string) bool {
	word := lastWord(field)
	return policy.IsPathWord(word) || slices.Contains(placeWords, word)
}

// looksLikePath reports whether text begins with a folder that this machine
// has, which "/* a comment */" and "/api/v1" do not.
func looksLikePath(text string) bool {
	if !filepath.IsAbs(text) || strings.ContainsAny(text, "\n\x00") {
		return strings.HasPrefix(text, "~/")
	}
	top := filepath.Clean(text)
	for parent := filepath.Dir(top); parent != filepath.Dir(parent); parent = filepath.Dir(top) {
		top = parent
	}
	_, err := os.Stat(top)
	return err == nil && top != filepath.Dir(top)
}

// A sample is one call's arguments, and all that its tool declares.
type sample struct {
	facts    policy.Facts
	scope    []string // the fields that the policy says are where a call reaches
	raw      wire.Object
	declared wire.Object // the properties of the pinned input schema
	texts    []string    // the arguments that make up a shell command, SQL or a patch
	remarks  []string    // the arguments that only describe the call

	onPreview     bool // the call acts on what its preview shows, such as a draft
	ofSite, reads bool
}

// names returns every argument that a call like this one may have, sorted.
func (s sample) names() []string {
	names := slices.Collect(maps.Keys(s.facts.Args))
	for _, property := range s.declared {
		names = append(names, property.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// isProgramText reports whether a field holds something to run. That is never a path, even if it begins
// with one: a folder that holds /shop/test.sh would also seem to hold "/shop/test.sh; git push".
func (s sample) isProgramText(field string) bool {
	return slices.Contains(s.texts, argumentOf(field)) || slices.Contains(commandWords, lastWord(field))
}

// scopeArguments returns the arguments that hold a field of the scope.
func (s sample) scopeArguments() (names []string) {
	for _, field := range s.scope {
		if !strings.HasPrefix(field, "preview.") {
			names = append(names, argumentOf(field))
		}
	}
	return names
}

// paths returns every field that holds a path, with the sample's own paths
// there. A field that is only declared has none.
func (s sample) paths() map[string][]string {
	paths := map[string][]string{}
	eachLeaf(s.facts.Args, "", func(field string, value any) {
		text, isText := value.(string)
		if !isText || s.isProgramText(field) {
			return
		}
		if namesPath(field) || looksLikePath(text) && !NamesWording(field) {
			paths[field] = append(paths[field], text)
		}
	})
	for _, property := range s.declared {
		schema := s.declared.Object(property.Name)
		kind := schema.Text("type")
		if kind == "array" {
			kind = schema.Object("items").Text("type")
		}
		if _, given := s.facts.Args[property.Name]; !given && namesPath(property.Name) && (kind == "string" || kind == "") {
			paths[property.Name] = nil
		}
	}
	return paths
}
