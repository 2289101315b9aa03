package narrow

import (
	"slices"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/policy/reading"
)

// A refusal is a call that no suggested rule may cover, though it has no risk that would keep a rule off it.
type refusal struct {
	*sample
	k *approval.Case
}

// refusals are what one rule has to stay clear of. The zero value has none.
type refusals struct {
	paths   []string  // that any refused call changes, without links
	push    bool      // one of them was a git push
	covered []*sample // those that an earlier draft of the rule covered
}

// note takes from a refused call what bears on the rules of every tool.
func (r *refusals) note(k *approval.Case, s *sample) {
	r.push = r.push || slices.ContainsFunc(s.commands(), func(c command) bool { return c.name == "git push" })
	if s.script != nil { // a command may have been refused for any of its parts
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

func (r *refusals) filesIn(folder string) []string {
	outside := func(path string) bool { return !fspath.InsideAsWritten(path, folder) }
	return fewer(slices.DeleteFunc(sorted(r.paths), outside), "")
}
