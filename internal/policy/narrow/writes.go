package narrow

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/policy"
)

// A command can edit a file as well as a tool can, so a rule for commands keeps to the same places as one for edits.

var errHidden = errors.New("the command changes a file under a name that begins with a dot")

// readWrites notes where a script changes files by name.
func (s *sample) readWrites(text *policy.Text, k *approval.Case, known projects) (err error) {
	redirections := text.Redirections()
	for _, path := range text.Writes() {
		resolved, _ := fspath.Resolve(path)
		project := known.around(resolved, k.Payload.Paths.Roots)
		area := cmp.Or(project, filepath.Dir(path))
		s.script.areas = append(s.script.areas, area)
		if project != "" {
			s.place.paths = append(s.place.paths, resolved)
		}
		if strings.Contains(strings.Replace(path, area, "", 1), hidden) {
			err = errHidden
		}
		if slices.Contains(redirections, path) {
			s.script.outputs = append(s.script.outputs, outputTest(path, project != ""))
		}
	}
	return err
}

// outputTest holds for files in and below the folder of path. In a project they must also be of its type,
// or a log at the top would let any source file be overwritten.
func outputTest(path string, inProject bool) string {
	test := "inside(r.path, " + quote(filepath.Dir(path)) + ")"
	if _, name := filepath.Split(path); inProject {
		test += " && r.path.endsWith(" + quote(cmp.Or(filepath.Ext(name), "/"+name)) + ")"
	}
	return test
}

func (b *bounds) ofWrites() {
	areas := b.choose(choice{name: "the folders", isPart: true, of: ofScript(func(s *script) []string { return s.areas })})
	if areas == nil {
		b.add("size(shell.writes) == 0", "it names no file to change")
		return
	}
	var tests, excepted []string
	for _, area := range areas {
		tests, excepted = append(tests, insideTest("w.path", area)), append(excepted, b.exceptions(area)...)
	}
	test, words := either(tests...), "it changes files only inside "+strings.Join(areas, " or ")
	if excepted != nil { // to change a folder is to change what is in it
		test += " &&\n!" + list(sorted(excepted)) + ".exists(p, inside(w.path, p) || inside(p, w.path))"
		words += ", and not in " + strings.Join(sorted(excepted), " or ")
	}
	b.add("shell.writes.all(w, "+test+")", words)

	outputs := ofScript(func(s *script) []string { return s.outputs })
	if tests := b.choose(choice{name: "the files", isPart: true, of: outputs}); tests != nil {
		b.add("shell.redirections.all(r, "+strings.Join(tests, b.or())+")", "it redirects only to files like those seen")
	} else {
		b.add("size(shell.redirections) == 0", "it redirects to no file")
	}
}
