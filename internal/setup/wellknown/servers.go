package wellknown

import "github.com/writehold/writehold/internal/config"

// The reference filesystem server.
var filesystem = []Entry{
	{tool: "write_file", takes: "path content", only: true, Scope: []string{"path"}, OnDisk: true, Preview: textFile("args.content", "")},
	{tool: "edit_file", takes: "path edits dryRun", only: true, Scope: []string{"path"}, OnDisk: true, Preview: textFile("", "args.edits")},
	{tool: "create_directory", takes: "path", beside: "list_allowed_directories", Scope: []string{"path"}, OnDisk: true},
	{tool: "move_file", takes: "source destination", beside: "list_allowed_directories", Scope: []string{"source", "destination"}, OnDisk: true},
}

func textFile(after, edits string) *config.Preview {
	return &config.Preview{
		Tool: "read_text_file", Args: map[string]string{"path": "args.path"},
		Missing: `error.startsWith("ENOENT")`, Before: "preview.content", After: after, Edits: edits,
	}
}

// The reference memory server. It skips what it has already, and what it lacks.
var memory = []Entry{
	{tool: "create_entities", Undo: deleteCreated, takes: "entities", only: true,
		Preview: nodes("args.entities.map(e, e.name)", "relations",
			"", `{"entities": preview.entities + args.entities.filter(e, !preview.entities.exists(p, p.name == e.name))}`)},
	{tool: "delete_entities", Undo: createDeleted, takes: "entityNames", only: true, Scope: []string{"entityNames"},
		Preview: nodes("args.entityNames", "", "", "null")},
	{tool: "add_observations", Undo: forgetAdded, takes: "observations", only: true,
		Preview: nodes("args.observations.map(o, o.entityName)", "relations",
			`{"entities": args.observations.map(o, preview.entities.filter(e, e.name == o.entityName)[0])}`,
			`{"entities": args.observations.map(o, preview.entities.map(e, e.name == o.entityName, `+
				observing("e.observations + o.contents.filter(c, !(c in e.observations))")+")[0])}")},
	{tool: "delete_observations", Undo: addForgotten, takes: "deletions", only: true,
		Preview: nodes("args.deletions.map(d, d.entityName)", "relations",
			"", `{"entities": preview.entities.map(e, `+
				observing("e.observations.filter(o, !args.deletions.exists(d, d.entityName == e.name && o in d.observations))")+")}")},
	{tool: "create_relations", Undo: unrelate, takes: "relations", only: true,
		Preview: nodes(bothEnds, "entities",
			"", `{"relations": preview.relations + args.relations.filter(r, !preview.relations.exists(p, `+sameRelation+"))}")},
	{tool: "delete_relations", Undo: relateAgain, takes: "relations", only: true,
		Preview: nodes(bothEnds, "entities",
			"", `{"relations": preview.relations.filter(p, !args.relations.exists(r, `+sameRelation+"))}")},
}

const (
	bothEnds     = "args.relations.map(r, r.from) + args.relations.map(r, r.to)"
	sameRelation = "p.from == r.from && p.to == r.to && p.relationType == r.relationType"
)

func observing(observations string) string {
	return `{"name": e.name, "entityType": e.entityType, "observations": ` + observations + "}"
}

func nodes(names, ignore, before, after string) *config.Preview {
	p := &config.Preview{Tool: "open_nodes", Args: map[string]string{"names": names}, Before: before, After: after}
	if ignore != "" {
		p.Ignore = []string{ignore}
	}
	return p
}

// GitHub's own server.
var github = []Entry{
	{tool: "create_or_update_file", takes: "owner repo branch path content", Scope: inRepo("branch", "path"), Preview: repoFile("args.content")},
	{tool: "delete_file", takes: "owner repo branch path", Scope: inRepo("branch", "path"), Preview: repoFile("null")},
	{tool: "issue_write", takes: "owner repo method issue_number", Scope: inRepo("issue_number"), Undo: issueUndo,
		Preview: &config.Preview{
			Tool: "issue_read", Args: getting("issue_number"), Creates: `args.method == "create"`,
			Ignore: []string{"comments", "reactions", "updated_at", "user"},
		}},
	{tool: "update_pull_request", takes: "owner repo pullNumber", Scope: inRepo("pullNumber"), Undo: pullRequestUndo,
		Preview: pullRequest(
			`{"title": preview.title, "body": has(preview.body) ? preview.body : "", "state": preview.state, "draft": preview.draft, "base": preview.base.ref}`)},
	{tool: "merge_pull_request", takes: "owner repo pullNumber", Scope: inRepo("pullNumber"), Preview: pullRequest("")},
	{tool: "push_files", takes: "owner repo branch files", beside: "get_file_contents", Scope: inRepo("branch")},
	{tool: "create_branch", takes: "owner repo branch", beside: "get_file_contents", Scope: inRepo("branch")},
	{tool: "create_pull_request", takes: "owner repo head base", beside: "pull_request_read", Scope: inRepo("head", "base")},
	{tool: "add_issue_comment", takes: "owner repo issue_number", beside: "issue_read", Scope: inRepo("issue_number")},
}

func inRepo(more ...string) []string { return append([]string{"owner", "repo"}, more...) }

func getting(number string) map[string]string {
	return map[string]string{"method": `"get"`, "owner": "args.owner", "repo": "args.repo", number: "args." + number}
}

// The answer is a message and then the file. Any message but the plain one means
// that it is not quite that file: another branch's, a link's target, or binary.
func repoFile(after string) *config.Preview {
	return &config.Preview{
		Tool:    "get_file_contents",
		Args:    map[string]string{"owner": "args.owner", "repo": "args.repo", "path": "args.path", "ref": `"refs/heads/" + args.branch`},
		Missing: `error.startsWith("Failed to get file contents. The path does not point to a file")`,
		Ignore:  []string{"resource.uri"}, // it names the branch's latest commit
		Before: `preview.map(b, b.type == "resource" && preview[0].text.matches("^successfully downloaded (text|empty) file [(]SHA: [0-9a-f]+[)]$"), ` +
			`has(b.resource.text) ? b.resource.text : "")[0]`,
		After: after,
	}
}

// The head's commit is kept, so a push after approval stops a merge.
func pullRequest(before string) *config.Preview {
	return &config.Preview{
		Tool: "pull_request_read", Args: getting("pullNumber"), Before: before,
		Ignore: []string{"base.repo", "base.sha", "comments", "head.repo", "mergeable_state", "updated_at", "user"},
	}
}
