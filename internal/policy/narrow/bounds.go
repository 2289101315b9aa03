package narrow

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/request"
	"github.com/writehold/writehold/internal/policy/sql"
	"github.com/writehold/writehold/internal/secret/credential"
)

// bounds are the conditions of a rule as they are gathered. An argument
// that is neither bounded nor freed in the end has to stay as it is.
type bounds struct {
	args    map[string]any
	tests   []string // in CEL
	words   []string // the same, for a person
	bounded []string
	free    []string
}

func boundsOf(grants grant.Service, k *approval.Case) (*bounds, error) {
	b, text := &bounds{args: k.Facts.Args}, k.Tool.Text(k.Facts)
	b.leaveFree(k.Tool.Remarks...)
	switch {
	case k.Tool.IsOfSite():
		b.ofRequest(k)
	case text.Shell != nil: // a variable, a redirection or a cd can make the same programs do something else
	case text.SQL != nil:
		b.ofSQL(text.SQL, k.Tool.TextArguments())
	case text.Patch != nil:
		b.ofPatch(text, k.Tool.TextArguments())
	default:
		proposed, err := grants.ProposedBounds(k)
		if err != nil {
			return nil, errors.New("this call's arguments cannot be bounded in a rule that an admin could read")
		}
		b.ofGrant(proposed, k.Facts)
	}
	for name := range b.args {
		if credential.NamesSecretInPolicy(name) && !slices.Contains(b.free, name) {
			return nil, errCredential
		}
	}
	b.fixTheRest(k.Tool.IsOfSite() && k.Call.Class == call.Read)
	b.add("size(risks) == 0", "it has no risk")
	c := k.Call
	b.add(fmt.Sprintf("agent == %s && acting_for == %s", quote(c.Agent), quote(c.For)),
		fmt.Sprintf("it comes from %s, acting for %s", c.Agent, c.For))
	return b, nil
}

func (b *bounds) add(test, words string, arguments ...string) {
	b.tests, b.words, b.bounded = append(b.tests, test), append(b.words, words), append(b.bounded, arguments...)
}

func (b *bounds) leaveFree(arguments ...string) { b.free = append(b.free, arguments...) }

// fixTheRest also refuses any argument that the rule does not know of, unless the call only looks.
func (b *bounds) fixTheRest(onlyLooks bool) {
	names := slices.Sorted(maps.Keys(b.args))
	var fixed bounds
	for _, name := range names {
		if !slices.Contains(b.bounded, name) && !slices.Contains(b.free, name) {
			value := literal(b.args[name])
			fixed.add(argument(name)+" == "+value, name+" is "+value)
		}
	}
	b.tests, b.words = append(fixed.tests, b.tests...), append(fixed.words, b.words...)
	b.free = slices.Compact(slices.Sorted(slices.Values(b.free)))
	if !onlyLooks {
		known := slices.Compact(slices.Sorted(slices.Values(slices.Concat(names, b.free))))
		b.add("args.all(name, name in "+list(known)+")", "it has no further argument")
	}
}

// ofRequest keeps where a request to a site goes, and frees what it carries there.
func (b *bounds) ofRequest(k *approval.Case) {
	b.leaveFree(request.Headers)
	refs, pushes := b.args["refs"].([]any)
	switch {
	case k.Call.Class == call.Read:
		for name := range b.args {
			if !slices.Contains([]string{request.Host, request.Scheme, "repo", "namespace", "resource"}, name) {
				b.leaveFree(name)
			}
		}
	case pushes && k.Call.Tool == request.GitPush:
		var names []string
		for _, item := range refs {
			ref, _ := item.(map[string]any)
			name, _ := ref["name"].(string)
			names = append(names, name)
		}
		b.add("args.refs.all(r, r.name in "+list(names)+" && !r.force && !r.delete)",
			"it only adds commits to "+strings.Join(names, " or "), "refs")
	case b.args["repo"] != nil && b.args["input"] != nil: // the tool's name says what it does there
		b.leaveFree("input", "document", "number")
		if b.args["number"] != nil {
			b.leaveFree(request.Path)
		}
	case b.args[request.Body] != nil:
		b.leaveFree(request.Body)
	}
}

// ofSQL frees the values of inserts and updates. Any other statement has to stay word for word. So does
// one that names several tables, since a rule could not tell the one that it changes from those that it reads.
func (b *bounds) ofSQL(script *sql.Script, arguments []string) {
	var tests, words []string
	for _, s := range script.Statements {
		plain := s.Kind == "select" && !s.Changes || slices.Equal(s.Writes, []string{s.Kind}) && len(s.Tables) == 1
		if s.Destructive || !plain || !slices.Contains([]string{"select", "insert", "update"}, s.Kind) {
			return
		}
		test := fmt.Sprintf("s.writes == %s && s.tables == %s", list(s.Writes), list(s.Tables))
		if !slices.Contains(tests, test) {
			tests, words = append(tests, test), append(words, s.Kind+" on "+strings.Join(s.Tables, ", "))
		}
	}
	if tests != nil {
		b.add(`sql.statements.all(s, `+strings.Join(tests, " || ")+`) && !("destructive" in effects)`,
			"each statement is "+strings.Join(words, ", or ")+", with any values and rows", arguments...)
	}
}

func (b *bounds) ofPatch(text *policy.Text, arguments []string) {
	var paths []string
	for _, file := range text.Files {
		paths = append(paths, file.Path)
	}
	paths = slices.Compact(slices.Sorted(slices.Values(paths)))
	b.add("paths.all(p, p in "+list(paths)+")", "it changes only "+strings.Join(paths, ", "), arguments...)
}

// ofGrant says in CEL what a grant for the call would cover, as far as that concerns whole arguments.
func (b *bounds) ofGrant(g grant.Bounds, facts policy.Facts) {
	for _, name := range g.Paths {
		switch b.args[name].(type) {
		case string:
			b.add(within(argument(name), g.Within), name+" is inside "+g.Within+undotted, name)
		case []any:
			b.add(argument(name)+".all(p, "+within("p", g.Within)+")", name+" are inside "+g.Within+undotted, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(g.Sites)) {
		if site := g.Sites[name]; policy.Origin(site) == "" {
			value, _ := wire.Decode(wire.Value(site)) // the grant wrote it
			b.add(field(name)+" == "+literal(value), name+" is "+site, wholeArgument(name)...)
		} else {
			b.add(fmt.Sprintf(`(%s + "/").startsWith(%s)`, field(name), quote(site+"/")), name+" is on "+site,
				wholeArgument(name)...)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(g.Max)) {
		amount := "double(" + field(name) + ")" // a server may write an amount as text
		b.add(fmt.Sprintf("%s >= 0 && %[1]s <= %s", amount, g.Max[name]), name+" is from 0 to "+g.Max[name],
			wholeArgument(name)...)
	}
	bounded := slices.Concat(g.Paths, slices.Collect(maps.Keys(g.Max)), slices.Collect(maps.Keys(g.Sites)))
	for _, name := range g.Free {
		partly := slices.ContainsFunc(bounded, func(f string) bool { return strings.HasPrefix(f, name+".") })
		if _, given := facts.Args[name]; given && !partly {
			b.leaveFree(name)
		}
	}
}

// wholeArgument returns the argument that a grant's field is, if it is one. An argument
// that an agent has named "preview.total" is not the field of that name, and so stays fixed.
func wholeArgument(field string) []string {
	if strings.Contains(field, ".") {
		return nil
	}
	return []string{field}
}

const undotted = ", with no name there that begins with a dot"

// within leaves out names that begin with a dot, as a grant does: git's hooks and hosts' settings are kept there.
func within(path, folder string) string {
	below, hidden := path, string(filepath.Separator)+"."
	if strings.Contains(folder, hidden) {
		below += ".replace(" + quote(folder) + `, "", 1)`
	}
	return fmt.Sprintf("inside(%s, %s) && !%s.contains(%s)", path, quote(folder), below, quote(hidden))
}

var identifier = lazyregexp.Compile(`^[A-Za-z_]\w*$`)

// step selects a member, whatever its name is.
func step(name string) string {
	if identifier().MatchString(name) && !slices.Contains([]string{"in", "true", "false", "null"}, name) {
		return "." + name
	}
	return "[" + quote(name) + "]"
}

func argument(name string) string { return "args" + step(name) }

// field takes a grant's name for one, such as total, payment.total or preview.total.
func field(name string) string {
	text := "args"
	if rest, ok := strings.CutPrefix(name, "preview."); ok {
		text, name = "preview", rest
	}
	for part := range strings.SplitSeq(name, ".") {
		text += step(part)
	}
	return text
}

// quote writes a text in CEL, with nothing hidden in it.
func quote(text string) string {
	if strings.ContainsFunc(text, escape.Hidden) {
		return strconv.QuoteToASCII(text)
	}
	return strconv.Quote(text)
}

func list(texts []string) string { return "[" + config.JoinEach(texts, quote) + "]" }

// literal writes a value of a call in CEL.
func literal(value any) string {
	var parts []string
	switch value := value.(type) {
	case string:
		return quote(value)
	case json.Number:
		return string(value)
	case []any:
		for _, item := range value {
			parts = append(parts, literal(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			parts = append(parts, quote(name)+": "+literal(value[name]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return string(wire.AppendCanonical(nil, value))
}
