package request

import (
	"cmp"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/policy/reading"
)

// The tools of GitHub that are neither a REST operation nor a mutation.
const (
	GitHubQuery      = "query"   // a GraphQL query
	GitHubUnreadable = "graphql" // a GraphQL request that could not be read
)

//go:embed github_operations.txt
var githubTable string

// A GitHubOperation is a row of github_operations.txt.
type GitHubOperation struct {
	Names        []string // the first is the REST operation's, if it has a Method
	Method, Path string
	Reads        bool

	risks   []string
	summary string
}

// GitHubOperations returns the operations that are known by name.
var GitHubOperations = sync.OnceValue(func() (operations []GitHubOperation) {
	for line := range strings.Lines(githubTable) {
		cells := strings.Split(line, "|")
		if strings.HasPrefix(line, "#") || len(cells) != 4 {
			continue
		}
		method, path, _ := strings.Cut(strings.TrimSpace(cells[1]), " ")
		operations = append(operations, GitHubOperation{
			Names: strings.Fields(cells[0]), Method: method,
			Path:  strings.Replace(path, "~", "/repos/{owner}/{repo}", 1),
			Reads: strings.TrimSpace(cells[2]) == "read", risks: strings.Fields(cells[2]),
			summary: strings.TrimSpace(cells[3]),
		})
	}
	return operations
})

var (
	mutationName = lazyregexp.Compile(`^[a-z]+[A-Z][A-Za-z0-9]*$`)
	capital      = lazyregexp.Compile(`[A-Z]`)
	placeholder  = lazyregexp.Compile(`\{\w+\}`)
	aboutAccess  = lazyregexp.Compile(`Enterprise|Protection|Ruleset|Collaborator|IpAllowList|Migrat|Team|Environment`)
)

// IsGitHubMutation reports whether name has the form that all of GitHub's mutations have.
// No other tool of a site has it, so a mutation cannot pass for `query`, `fetch` or `GET`.
func IsGitHubMutation(name string) bool { return mutationName().MatchString(name) }

func readGitHub(tool string, args map[string]any) (r reading.Reading, ours bool) {
	switch tool {
	case GitHubQuery:
		return reading.Reading{Summary: "queries GitHub"}, true
	case GitHubUnreadable:
		r.Summary = "sends GraphQL that writehold cannot read"
		why := cmp.Or(githubValue(args, "why"), "it was not read")
		r.Add(reading.NotUnderstood, "could make any change, since "+why)
		return r, true
	}
	if !strings.Contains(tool, "/") && !IsGitHubMutation(tool) {
		return r, false
	}
	operation, known := githubOperation(tool)
	if !known {
		return r, false
	}
	r.Summary = placeholder().ReplaceAllStringFunc(operation.summary, func(name string) string {
		return cmp.Or(githubValue(args, strings.Trim(name, "{}")), "(unknown)")
	})
	if operation.Reads {
		return r, true
	}
	r.Changes = true
	input, _ := args["input"].(map[string]any)
	addInputRisks(&r, tool, input, cmp.Or(githubValue(args, "it"), "a repository"))
	for _, kind := range operation.risks {
		if !r.Has(reading.Kind(kind)) {
			r.Add(reading.Kind(kind), r.Summary)
		}
	}
	return r, true
}

// githubOperation makes up a row, from its name, for a mutation that has none.
func githubOperation(tool string) (o GitHubOperation, known bool) {
	for _, o := range GitHubOperations() {
		if slices.Contains(o.Names, tool) {
			return o, true
		}
	}
	if !IsGitHubMutation(tool) {
		return o, false
	}
	words := Words(tool)
	o.summary = "asks GitHub to " + words
	if strings.HasPrefix(words, "delete ") {
		o.risks = append(o.risks, string(reading.DropsData))
	}
	if strings.HasPrefix(words, "regenerate ") {
		o.risks = append(o.risks, string(reading.ReadsCredentials))
	}
	if aboutAccess().MatchString(tool) {
		o.risks = append(o.risks, string(reading.Privileged))
	}
	return o, true
}

// Words turns one of GraphQL's names, such as PullRequest, into "pull request".
func Words(name string) string {
	return strings.TrimSpace(strings.ToLower(capital().ReplaceAllString(name, " $0")))
}

// addInputRisks notes the risks that an operation has only with some inputs.
func addInputRisks(r *reading.Reading, tool string, input map[string]any, it string) {
	switch tool {
	case "git/update-ref", "updateRef":
		addRefRisks(r, input, it)
	case "updateRefs":
		updates, isList := input["refUpdates"].([]any)
		if !isList { // GraphQL takes one item for a list of it
			updates = []any{input["refUpdates"]}
		}
		for _, update := range updates {
			fields, _ := update.(map[string]any)
			addRefRisks(r, fields, it)
		}
	case "updatePullRequestBranch":
		if input["updateMethod"] == "REBASE" {
			r.Add(reading.RewritesHistory, "rebases the branch of "+it)
		}
	case "pulls/create-review", "pulls/submit-review", "addPullRequestReview", "submitPullRequestReview":
		if strings.EqualFold(fmt.Sprint(input["event"]), "approve") {
			r.Add(reading.Privileged, "approves "+it+" in your name")
		}
	case "repos/update":
		if input["visibility"] != nil || input["private"] != nil {
			r.Add(reading.Privileged, "changes who can see "+it)
		}
	}
}

func addRefRisks(r *reading.Reading, update map[string]any, repo string) {
	if force := update["force"]; force != nil && force != false {
		r.Add(reading.RewritesHistory, "moves a branch or tag of "+repo+" by force, which can drop commits")
	}
	if after, given := update["afterOid"].(string); given && strings.Trim(after, "0") == "" {
		r.Add(reading.RewritesHistory, "deletes a branch or tag of "+repo)
	}
}

// githubValue returns an argument, or else a member of the input, as text.
func githubValue(args map[string]any, name string) string {
	input, _ := args["input"].(map[string]any)
	switch {
	case name == "it" && args["repo"] != nil && args["number"] != nil:
		return fmt.Sprint(args["repo"], "#", args["number"])
	case name == "it":
		return githubValue(args, "repo")
	case args[name] != nil:
		return fmt.Sprint(args[name])
	case input[name] != nil && name != "repo": // only writehold says which repository it is
		return fmt.Sprint(input[name])
	}
	return ""
}
