package credential

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// A Finding says what was found and where, and never the value. Place is made
// of keys that a model chose, so it stays off the record.
type Finding struct {
	Kind  string `json:"kind"`
	Place string `json:"place"`
}

const (
	maxFindings = 5
	maxKey      = 40 // bytes of a key that a place repeats
)

// Find returns the first few places in decoded arguments that look like a credential.
func Find(arguments map[string]any) []Finding {
	return search(arguments, shapeOf)
}

func shapeOf(text string) string {
	kind := firstShape(text)
	if kind == "" && mayHideShape(text) {
		return firstShape(unescape(text, nil))
	}
	return kind
}

// mayHideShape spares ordinary code, with its \n and \", a second pass.
func mayHideShape(text string) bool {
	return strings.Contains(text, `\`) && (strings.Contains(text, `\u00`) || strings.Contains(text, `\/`) || strings.Contains(text, "PRIVATE KEY"))
}

func firstShape(text string) (kind string) {
	for m := range shapes(text) {
		return m.kind
	}
	return ""
}

// A searcher walks a decoded JSON value.
type searcher struct {
	kindOf func(string) string
	path   []step
	found  []Finding
}

type step struct {
	key   string
	index int // -1 for a key
}

func search(arguments map[string]any, kindOf func(string) string) []Finding {
	s := searcher{kindOf: kindOf}
	s.walk(arguments)
	return s.found
}

func (s *searcher) walk(value any) {
	switch value := value.(type) {
	case string:
		s.note(s.kindOf(value), "")
	case []any:
		for i, item := range value {
			s.below(step{index: i}, item)
		}
	case map[string]any:
		for key, item := range value {
			kind := s.kindOf(key)
			s.note(kind, "a key of ")
			if kind != "" || len(key) > maxKey {
				key = "*"
			}
			s.below(step{key, -1}, item)
		}
	}
}

func (s *searcher) below(next step, value any) {
	s.path = append(s.path, next)
	s.walk(value)
	s.path = s.path[:len(s.path)-1]
}

// note keeps the findings that sort first, so that a map's order does not matter.
func (s *searcher) note(kind, place string) {
	if kind == "" {
		return
	}
	const deepest = 8
	place += "args"
	for _, step := range s.path[:min(len(s.path), deepest)] {
		if step.index < 0 {
			place += "." + step.key
		} else {
			place += "[" + strconv.Itoa(step.index) + "]"
		}
	}
	s.found = append(s.found, Finding{kind, place})
	slices.SortFunc(s.found, func(a, b Finding) int { return cmp.Or(cmp.Compare(a.Place, b.Place), cmp.Compare(a.Kind, b.Kind)) })
	s.found = slices.Compact(s.found)
	s.found = s.found[:min(len(s.found), maxFindings)]
}
