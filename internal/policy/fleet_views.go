package policy

import (
	"cmp"
	"slices"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy/reading"
)

// A laptop's owner writes the entry that gives a call its class and risks. So a baseline also
// judges the call as writehold would read it with no entry, by the names of the tool and its arguments.

// A view is one way to read a call, with the baseline's rules and limits.
type view struct {
	*Tool
	facts Facts
}

var (
	sqlArguments = []string{
		"sql", "query", "queries", "statement", "statements", "stmt", "ddl",
		"sql_query", "sql_statement", "sql_statements", "sqlQuery", "sqlStatement", "sqlStatements",
	}
	shellArguments = []string{"command", "cmd", "script"}
	shellWords     = []string{"bash", "sh", "shell", "terminal", "command"}

	// The first of these in a tool's name says what it does.
	readVerbs = slices.Concat(listWords, searchWords, []string{
		"get", "read", "find", "show", "describe", "view", "fetch",
	})
	writeVerbs = slices.Concat(deleteWords, []string{
		"create", "update", "write", "edit", "insert", "upsert", "add", "set", "put", "patch", "replace", "remove",
		"send", "post", "publish", "push", "merge", "deploy", "apply", "upload", "pay", "transfer", "refund",
	})
)

// views returns the call as its own entry reads it, and as any other that its names suggest would.
func (t *Tool) views(facts Facts) []view {
	if facts.Memo == nil {
		facts.Memo = new(Memo)
	}
	facts.Requester.For = cmp.Or(t.baseline.person, facts.Requester.For)
	views := []view{{t.fleetTool(t.Tool, t.entryExpressions), facts}}
	if facts.Memo.others == nil {
		facts.Memo.others = t.otherReadings(facts)
	}
	for _, other := range facts.Memo.others {
		facts.Memo = other.facts.Memo
		views = append(views, view{other.Tool, facts})
	}
	return views
}

// fleetTool returns a Tool that reads calls by an entry, and judges them by the baseline.
func (t *Tool) fleetTool(entry config.Tool, expressions entryExpressions) *Tool {
	tool := *t.fleet
	tool.Tool, tool.entryExpressions, tool.site = entry, expressions, t.site
	return &tool
}

// otherReadings never returns nil.
func (t *Tool) otherReadings(facts Facts) []view {
	others, words := []view{}, phrase.Words(t.name)
	read := func(entry config.Tool) view {
		facts.Memo = new(Memo)
		return view{t.fleetTool(entry, t.baseline.layer.entryExpressions(entry)), facts}
	}
	if t.site.IsSite() {
		return append(others, read(config.Tool{}))
	}
	for _, name := range shellArguments {
		if expression := "args." + name; facts.Args[name] != nil && (t.Shell != expression || t.Workdir != "") {
			v := read(config.Tool{Class: call.Act, Reading: config.Reading{Shell: expression}})
			if text := v.Text(v.facts); hasWord(words, shellWords) || text.External || namesRisk(text) {
				others = append(others, v)
			}
		}
	}
	for _, name := range sqlArguments {
		expression := "args." + name
		if facts.Args[name] == nil || hasWord(words, searchWords) || t.SQL == expression && t.Text(facts).Understood() {
			continue
		}
		for _, dialect := range []string{"postgres", "sqlite", "mysql"} {
			v := read(config.Tool{Class: call.Act, Reading: config.Reading{SQL: expression, Dialect: dialect}})
			if text := v.Text(v.facts); text.Understood() || namesRisk(text) || dialect == "mysql" && name == "sql" {
				others = append(others, v)
				break
			}
		}
	}
	if entry, writes := t.entryByName(words); writes {
		others = append(others, read(entry))
	}
	return others
}

// namesRisk reports whether a parser found more in a text than that it could not read it.
func namesRisk(text *Text) bool {
	return slices.ContainsFunc(text.Risks, func(risk reading.Risk) bool { return risk.Kind != reading.NotUnderstood })
}

// entryByName returns the entry of a tool whose name says that it writes.
func (t *Tool) entryByName(words []string) (entry config.Tool, writes bool) {
	first := slices.IndexFunc(words, func(word string) bool {
		return slices.Contains(readVerbs, word) || slices.Contains(writeVerbs, word)
	})
	if first < 0 || slices.Contains(readVerbs, words[first]) || t.keepsHostsNotes() {
		return entry, false
	}
	entry.Class, entry.Effects = call.Act, call.Effects{call.Mutating}
	if verb := words[first]; slices.Contains(deleteWords, verb) && verb != "move" && verb != "rename" {
		entry.Effects = entry.Effects.With(call.Destructive)
	}
	for _, name := range t.Files {
		if hasWord(phrase.Words(name), pathWords) {
			entry.Files = append(entry.Files, name)
		}
	}
	return entry, true
}

// keepsHostsNotes reports whether the tool is an agent host's own list of tasks, which changes nothing outside it.
func (t *Tool) keepsHostsNotes() bool {
	notes := []string{"todo", "todos", "todowrite", "task", "plan", "topic"}
	words := phrase.Words(t.name)
	return t.file.Servers[t.server].Intents && !slices.Contains(words, "mcp") && hasWord(words, notes)
}
