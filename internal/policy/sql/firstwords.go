package sql

import (
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/policy/reading"
)

// The dialects have some 300 types of statement, and once a parser has accepted one, its first words
// say what it is in all of them. A statement that is not listed here is not understood.

// commands are the statements that do not create, alter or drop something. The first match counts.
var commands = []struct {
	words []string
	risk  reading.Kind
	text  string
}{
	{[]string{"commit prepared", "rollback prepared"}, reading.NotUnderstood, "ends another session's transaction"},
	{[]string{"begin", "start transaction"}, "", "begins a transaction"},
	{[]string{"commit", "end"}, "", "commits"},
	{[]string{"rollback", "abort"}, "", "rolls back"},
	{[]string{"savepoint"}, "", "sets a savepoint"},
	{[]string{"release"}, "", "releases a savepoint"},
	{[]string{"grant"}, reading.Privileged, "grants privileges"},
	{[]string{"revoke"}, reading.Privileged, "revokes privileges"},
	{[]string{"alter default privileges"}, reading.Privileged, "changes default privileges"},
	{[]string{"alter system"}, reading.Privileged, "changes the server's settings"},
	{[]string{"set role", "set default role"}, reading.Privileged, "takes another role"},
	{[]string{"set password"}, reading.Privileged, "changes a password"},
	{[]string{"rename user"}, reading.Privileged, "renames a user"},
	{[]string{"reassign owned"}, reading.Privileged, "changes the owner of everything that a role owns"},
	{[]string{"drop owned"}, reading.DropsData, "drops everything that a role owns"},
	{[]string{"rename table"}, "", "renames a table"},
	{[]string{"comment"}, "", "changes a comment"},
	{[]string{"refresh"}, "", "refreshes a materialized view"},
	{[]string{"lock"}, "", "locks tables"},
	{[]string{"unlock"}, "", "unlocks tables"},
	{[]string{"vacuum", "optimize", "cluster"}, "", "reorganizes storage"},
	{[]string{"analyze", "analyse"}, "", "updates statistics"},
	{[]string{"reindex"}, "", "rebuilds indexes"},
	{[]string{"notify"}, "", "sends a notification"},
	{[]string{"use"}, "", "changes the database that later statements use"},
	{[]string{"detach"}, "", "detaches a database"},
	{[]string{"do"}, reading.NotUnderstood, "runs a block of code, which is not read"},
	{[]string{"call"}, reading.NotUnderstood, "calls a procedure, whose code is not known"},
	{[]string{"execute"}, reading.NotUnderstood, "runs a prepared statement, whose text is not known"},
}

// objects are what CREATE, ALTER and DROP name, with the risk of creating or altering each.
var objects = []struct {
	words []string
	risk  reading.Kind
}{
	{[]string{"table", "view", "materialized view", "index", "sequence", "schema", "database", "type", "domain"}, ""},
	{[]string{"user mapping", "user", "role", "group", "policy"}, reading.Privileged},
	{[]string{"trigger", "event trigger", "event", "rule"}, reading.RunsLater},
	{[]string{
		"function", "procedure", "routine", "aggregate", "extension", "foreign table", "virtual table", "server",
		"tablespace", "publication", "subscription",
	}, reading.NotUnderstood},
}

// fillers may come before an object's kind or its name.
var fillers = []string{
	"or replace", "temporary", "temp", "global", "local", "unlogged", "unique", "fulltext", "spatial", "recursive",
	"constraint", "concurrently", "if not exists", "if exists", "only",
}

// byFirstWords says what a statement does.
func byFirstWords(statement tokens) action {
	for _, command := range commands {
		if found, _ := statement.cutPrefix(command.words...); found != "" {
			return risky(command.risk, command.text)
		}
	}
	verb, rest := statement.cutPrefix("create", "alter", "drop", "truncate table", "truncate")
	if strings.HasPrefix(verb, "truncate") {
		return risky(reading.DropsData, "deletes every row of "+listed(namesAt(rest))+andDependents(statement))
	}
	for _, object := range objects {
		noun, names := withoutFillers(rest).cutPrefix(object.words...)
		if verb == "" || noun == "" {
			continue
		}
		text := verb + "s " + theObjects(noun, namesAt(names))
		switch {
		case verb == "drop" && object.risk != reading.Privileged:
			return risky(reading.DropsData, "drops "+theObjects(noun, namesAt(names))+andDependents(statement))
		case object.risk == reading.NotUnderstood:
			return notKnown(text)
		}
		return risky(object.risk, text)
	}
	opening := strings.ToUpper(oneLine(statement[:min(len(statement)-len(rest)+1, len(statement))].String()))
	if verb == "drop" {
		return risky(reading.DropsData, "runs "+opening)
	}
	return notKnown("runs " + opening)
}

func withoutFillers(ts tokens) tokens {
	for found := "start"; found != ""; {
		found, ts = ts.cutPrefix(fillers...)
	}
	return ts
}

// namesAt returns the list of names that the tokens begin with.
func namesAt(ts tokens) (names []string) {
	for separator := ","; separator != ""; separator, ts = ts.cutPrefix(",", "* ,") {
		var name tokens
		name, ts = withoutFillers(ts).cutName()
		if len(name) > 0 && !slices.Contains([]string{"on", "for", "authorization"}, name[0].word) {
			names = append(names, name.String())
		}
	}
	return names
}

func theObjects(noun string, names []string) string {
	switch {
	case len(names) == 0 && noun == "index":
		return "an index"
	case len(names) == 0:
		return "a " + noun
	case len(names) > 1 && noun == "index":
		noun = "indexes"
	case len(names) > 1:
		noun += "s"
	}
	return "the " + noun + " " + listed(names)
}

func andDependents(statement tokens) string {
	if statement.word(len(statement)-1) == "cascade" {
		return " and whatever depends on that"
	}
	return ""
}
