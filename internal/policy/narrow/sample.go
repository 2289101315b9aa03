package narrow

import (
	"cmp"
	"errors"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/request"
	"github.com/writehold/writehold/internal/secret/credential"
)

// A sample is what a rule may say of one call. Each argument is free, or stands in one of the
// parts, or is among the values. It keeps no wording, so that a long history fits in memory.
type sample struct {
	call *call.Call
	tool *policy.Tool
	// habit says that the rule is to rest on many calls, and may so go further than one call would justify.
	habit bool

	names  []string       // of all its arguments
	free   []string       // those that may hold anything
	values map[string]any // those that have to stay as they were seen

	script     *script
	statements []statement
	refs       []string            // that it pushes
	files      []string            // that a patch changes, if they have to stay as they are
	place      place               // the files that it changes, if any in their folder will do
	sites      map[string]string   // by field, as a grant has them
	amounts    map[string]*big.Rat // by field

	left error // why no rule has been found for it, if that is known
}

// sampleOf returns as much of a sample as it can, even with an error, which says why no rule should rest on it.
func sampleOf(k *approval.Case, habit bool, known projects) (s *sample, err error) {
	s = &sample{call: k.Call, tool: k.Tool, habit: habit, values: map[string]any{}}
	maps.Copy(s.values, k.Facts.Args)
	s.names = slices.Sorted(maps.Keys(s.values))
	s.leaveFree(k.Tool.Remarks...)
	switch text := k.Tool.Text(k.Facts); {
	case k.Tool.IsOfSite():
		s.readRequest()
	case text.Shell != nil && habit:
		err = cmp.Or(s.readScript(text), s.readWrites(text, k, known))
	case text.Shell != nil: // one call does not show which of its words are incidental
	case text.SQL != nil:
		err = s.readSQL(text.SQL)
	case text.Patch != nil:
		s.readPatch(text, k, known)
	default:
		err = s.readArguments(k, known)
	}
	if slices.ContainsFunc(slices.Collect(maps.Keys(s.values)), credential.NamesSecretInPolicy) {
		err = errCredential
	}
	if habit {
		s.freeIncidentals()
		s.values = withholdUnquotable(s.values).(map[string]any)
	}
	return s, err
}

func (s *sample) target() string { return s.call.Server + "." + s.call.Tool }

// bounded notes that a part stands for some arguments.
func (s *sample) bounded(arguments ...string) {
	for _, name := range arguments {
		delete(s.values, name)
	}
}

func (s *sample) leaveFree(arguments ...string) {
	s.bounded(arguments...)
	s.free = append(s.free, arguments...)
}

// freeIncidentals frees what goes with a command, a statement or an edit without saying what that does or where.
// A working folder is among it, since work outside the project is a risk.
func (s *sample) freeIncidentals() {
	for name := range s.values {
		switch {
		case s.tool.HasText() && grant.NamesWording(name) && !slices.Contains(s.tool.TextArguments(), name) &&
			s.hasPart(),
			s.script != nil && hasWord(name, runningWords), s.tool.Patch != "" && hasWord(name, runningWords),
			s.statements != nil && hasWord(name, parameterWords),
			s.place.folder != "" && hasWord(name, editingWords):
			s.leaveFree(name)
		}
	}
}

// hasPart reports whether the call's main part is bounded in some other way than by its value.
func (s *sample) hasPart() bool {
	return s.script != nil || s.statements != nil || s.refs != nil || s.place.folder != ""
}

func (s *sample) onlyLooks() bool { return s.tool.IsOfSite() && s.call.Class == call.Read }

// readRequest keeps where a request to a site goes, and frees what it carries there.
func (s *sample) readRequest() {
	s.leaveFree(request.Headers)
	refs, pushes := s.values["refs"].([]any)
	switch {
	case s.onlyLooks():
		for name := range s.values {
			if !slices.Contains([]string{request.Host, request.Scheme, "repo", "namespace", "resource"}, name) {
				s.leaveFree(name)
			}
		}
	case pushes && s.call.Tool == request.GitPush:
		for _, item := range refs {
			ref, _ := item.(map[string]any)
			name, _ := ref["name"].(string)
			s.refs = append(s.refs, name)
			s.bounded("refs")
		}
	case s.values["repo"] != nil && s.values["input"] != nil: // the tool's name says what it does there
		if s.values["number"] != nil {
			s.leaveFree(request.Path)
		}
		s.leaveFree("input", "document", "number")
	case s.values[request.Body] != nil:
		s.leaveFree(request.Body)
	}
}

func (s *sample) readPatch(text *policy.Text, k *approval.Case, known projects) {
	s.bounded(s.tool.TextArguments()...)
	for _, file := range text.Files {
		s.files = append(s.files, file.Path)
	}
	if folder := grant.CommonFolder(s.files); s.habit && folder != "" {
		s.place = place{folder: folder, fields: []pathField{{}}}
		s.place.widen(s.files, k, known)
		s.files = nil
	}
}

// readArguments takes what a grant for the call would cover, as far as that concerns whole arguments.
func (s *sample) readArguments(k *approval.Case, known projects) error {
	g, err := grant.ProposedBounds(k)
	if err != nil {
		return errors.New("this call's arguments cannot be bounded in a rule that an admin could read")
	}
	var paths []string
	for _, name := range g.Paths {
		items, isList := s.values[name].([]any)
		if _, isText := s.values[name].(string); isText {
			items = []any{s.values[name]}
		} else if !isList {
			continue
		}
		for _, item := range items {
			path, _ := item.(string)
			paths = append(paths, path)
		}
		s.place.folder, s.place.fields = g.Within, append(s.place.fields, pathField{name, isList})
		s.bounded(name)
	}
	if s.habit && s.place.folder != "" {
		s.place.widen(paths, k, known)
	}
	for name, most := range g.Max {
		if s.amounts == nil {
			s.amounts = map[string]*big.Rat{}
		}
		s.amounts[name] = call.ParseDecimal(most)
	}
	s.sites = g.Sites
	wholly := slices.Concat(slices.Collect(maps.Keys(g.Max)), slices.Collect(maps.Keys(g.Sites)))
	for _, name := range g.Free {
		isBelow := func(field string) bool { return strings.HasPrefix(field, name+".") }
		if !slices.ContainsFunc(slices.Concat(g.Paths, wholly), isBelow) {
			s.leaveFree(name)
		}
	}
	// An argument that an agent has named "preview.total" is not the field of that name, and so stays fixed.
	s.bounded(slices.DeleteFunc(wholly, func(field string) bool { return strings.Contains(field, ".") })...)
	return nil
}

// shape is the same for samples that one rule can cover. Tools that only edit files share a rule.
func (s *sample) shape() string {
	c, tool := s.call, s.call.Tool
	if s.place.folder != "" && len(s.values) == 0 && !hasWord(tool, removingWords) {
		tool = ""
	}
	parts := []string{c.Server, tool, c.Agent, c.For, string(cmp.Or(c.Class, call.Act)), s.place.project}
	if s.tool.Shell != "" {
		parts[4] = "" // a look outside and a build are told apart within the rule
	}
	for _, f := range s.place.fields {
		parts = append(parts, f.test("", nil))
	}
	parts = slices.Concat(parts, slices.Sorted(maps.Keys(s.sites)), slices.Sorted(maps.Keys(s.amounts)))
	return list(append(parts, literal(s.files == nil), literal(s.refs == nil)))
}
