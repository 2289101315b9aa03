package narrow

import (
	"slices"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/reading"
)

// A refusal is a call that no suggested rule may cover, though it has no risk that would keep a rule off it.
type refusal struct {
	*sample
	facts policy.Facts
}

// refusals are what one rule has to stay clear of. The zero value has none.
type refusals struct {
	paths []string // that any refused call changes, without links
	// later joins paths once a draft covers no refused call. These are the files of commands, which may have been
	// refused for any of their parts, so that leaving out a file must not pass for having found the cause.
	later   []string
	push    bool      // one of them was a git push
	covered []*sample // those that an earlier draft of the rule covered
}

// note takes from a refused call what bears on the rules of every tool.
func (r *refusals) note(k *approval.Case, s *sample) {
	r.push = r.push || slices.ContainsFunc(s.commands(), func(c command) bool { return c.name == "git push" })
	if s.script != nil {
		r.later = append(r.later, slices.DeleteFunc(slices.Clone(s.place.paths), fspath.IsFolder)...)
		return
	}
	for _, file := range k.Tool.Text(k.Facts).Files {
		path, known := fspath.Resolve(file.Path)
		if known && (file.Use == reading.Writes || file.Use == reading.Deletes) {
			r.paths = append(r.paths, path)
		}
	}
	r.paths = append(r.paths, s.place.paths...)
}

func (r *refusals) terms(of func(*sample) []string) (terms []string) {
	for _, s := range r.covered {
		terms = append(terms, of(s)...)
	}
	return terms
}
