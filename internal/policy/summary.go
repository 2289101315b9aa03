package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
)

// Words in the names of arguments that give a call a direction.
var (
	fromWords = []string{"from", "source", "sources", "src", "old", "origin"}
	toWords   = []string{"to", "destination", "dest", "dst", "new", "target"}
)

// moveVerbs has the verb for each word that, in a tool's name, says that it takes something from one place to another.
var moveVerbs = map[string]string{"move": "moves", "mv": "moves", "rename": "renames", "copy": "copies", "cp": "copies"}

// summaryOf is for a call with no text to parse.
func (t *Tool) summaryOf(text *Text, args map[string]any) string {
	if move := t.describeMove(text, args); move != "" {
		return move
	}
	var paths []string
	for _, file := range text.Files {
		if file.Use == text.Files[0].Use {
			paths = append(paths, text.Place.Short(file.Path))
		}
	}
	if t.NamedPaths(args) == nil || t.workdir != nil || paths == nil || text.Files[0].Below || text.Files[0].Pattern ||
		t.moveVerb() != "" && len(paths) > 1 {
		return "calls " + t.describeCall(args)
	}
	return fmt.Sprintf("%ss %s", text.Files[0].Use, strings.Join(paths, ", "))
}

func (t *Tool) moveVerb() string {
	for _, word := range phrase.Words(t.name) {
		if verb := moveVerbs[word]; verb != "" {
			return verb
		}
	}
	return ""
}

// describeMove says "moves A to B", or nothing unless the names of the tool and of two arguments say just that.
func (t *Tool) describeMove(text *Text, args map[string]any) string {
	verb := t.moveVerb()
	if verb == "" {
		return ""
	}
	rest := maps.Clone(t.WithoutRemarks(args))
	from, to := takeEnd(rest, fromWords), takeEnd(rest, toWords)
	ofFiles := slices.Contains(t.NamedPaths(args), from) && t.workdir == nil
	if from == "" || to == "" || len(rest) > 0 && !ofFiles { // a further argument may be the thing that is moved
		return ""
	}
	if ofFiles {
		from, to = text.Place.Short(text.Place.Path(from)), text.Place.Short(text.Place.Path(to))
	}
	move := verb + " " + endOf(from) + " to " + endOf(to)
	if len(rest) > 0 {
		move += ", with " + t.describeArguments(rest)
	}
	return move
}

// takeEnd removes and returns the one text among args whose name has one of the words.
func takeEnd(args map[string]any, words []string) string {
	names := slices.DeleteFunc(slices.Collect(maps.Keys(args)), func(name string) bool {
		return !hasWord(phrase.Words(name), words)
	})
	if len(names) != 1 {
		return ""
	}
	text, _ := args[names[0]].(string)
	delete(args, names[0])
	return text
}

// endOf clips a path at its start, so that a summary has room for both ends of a move.
func endOf(path string) string {
	const most = maxSummary/2 - len("renames …")
	if len(path) <= most {
		return path
	}
	return "…" + strings.ToValidUTF8(path[len(path)-most:], "")
}

// fromBeforeTo returns names in their order, except that a destination follows its source.
// In the order of the alphabet, a move would read backwards.
func fromBeforeTo(names []string) []string {
	if len(names) < 2 {
		return names
	}
	to := slices.IndexFunc(names, func(name string) bool { return hasWord(phrase.Words(name), toWords) })
	if to < 0 {
		return names
	}
	from := slices.IndexFunc(names, func(name string) bool { return hasWord(phrase.Words(name), fromWords) })
	if from <= to {
		return names
	}
	return slices.Concat(names[:to], names[from:from+1], names[to:from], names[from+1:])
}

// Gist returns what tells c from other calls to its tool, in a list that has its scope and shown fields too.
// That is its summary, unless that only repeats the arguments: then it is those that the policy has not picked from.
func (t *Tool) Gist(c *call.Call, facts Facts) string {
	summary := t.Read(facts).Summary
	if summary != "calls "+t.name && !strings.HasPrefix(summary, "calls "+t.name+" with ") {
		return summary
	}
	if c.Shown != nil {
		return ""
	}
	rest := maps.Clone(t.WithoutRemarks(facts.Args))
	for _, member := range wire.ObjectOf(c.Scope) {
		if f := shownField(member.Name); len(f) == 2 && f[0] == "args" {
			delete(rest, f[1])
		}
	}
	return phrase.Clip(t.describeArguments(rest), maxSummary)
}

// maxDescribed is how many bytes of one value a summary has.
const maxDescribed = 80

// describedDepth reaches the texts in a list of objects that have lists.
const describedDepth = 3

// describeCall names the tool and its arguments.
func (t *Tool) describeCall(args map[string]any) string {
	described := t.describeArguments(t.WithoutRemarks(args))
	if described == "" {
		return t.name
	}
	return t.name + " with " + described
}

// describeArguments gives the plain arguments, those of the tool's scope first and long texts last.
func (t *Tool) describeArguments(args map[string]any) string {
	rank := func(name string) int {
		if slices.Contains(t.Scope, name) || slices.Contains(t.Files, name) {
			return 0
		}
		text, _ := args[name].(string)
		return 1 + min(len(text)/maxDescribed, 1)
	}
	names := slices.Sorted(maps.Keys(args))
	slices.SortStableFunc(names, func(a, b string) int { return rank(a) - rank(b) })
	var described []string
	for _, name := range fromBeforeTo(names[:min(len(names), maxSummary/len("a 1, "))]) {
		described = append(described, phrase.Clip(name, maxDescribed)+" "+describeValue(args[name], describedDepth))
	}
	return strings.Join(described, ", ")
}

// describeValue gives only the size of a list or object that is more than depth levels down.
func describeValue(value any, depth int) string {
	switch value := value.(type) {
	case nil:
		return "null"
	case string:
		return `"` + phrase.Clip(value, maxDescribed) + `"`
	case []any:
		return describeList(value, depth)
	case map[string]any:
		return describeObject(value, depth)
	}
	return phrase.Clip(fmt.Sprint(value), maxDescribed)
}

// describeList gives the first items, and counts the rest.
func describeList(list []any, depth int) string {
	if len(list) == 0 || depth == 0 {
		return "(" + phrase.Count(len(list), "item") + ")"
	}
	text := describeValue(list[0], depth-1)
	for i, item := range list[1:] {
		next := " and " + describeValue(item, depth-1)
		if len(text+next) > maxDescribed {
			return fmt.Sprintf("%s and %d more", text, len(list)-1-i)
		}
		text += next
	}
	return text
}

// describeObject gives the members of a small object, such as one payment, and only the size of any other.
func describeObject(object map[string]any, depth int) string {
	if len(object) == 0 || len(object) > 4 || depth == 0 {
		return "(" + phrase.Count(len(object), "field") + ")"
	}
	var members []string
	for _, name := range fromBeforeTo(slices.Sorted(maps.Keys(object))) {
		members = append(members, phrase.Clip(name, maxDescribed)+" "+describeValue(object[name], depth-1))
	}
	return "(" + phrase.Clip(strings.Join(members, ", "), maxDescribed) + ")"
}
