package github

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// A node is what an id names. Only the fields that its type has are set.
type node struct {
	Type string `json:"type"`

	NameWithOwner, Title, Name, Login, Prefix, Pattern string
	Number                                             int

	BaseRefName, HeadRefName, HeadRefOid string
	HeadRepository                       *node

	Repository, Issue, PullRequest *node // what it is a part of
	Owner                          *node // its repository, for a type in which that may be null
}

// Ids are looked up and never decoded, since only GitHub knows what it would take one for.
const nodeFragment = `
fragment node on Node {
  type: __typename
  ... on Repository { nameWithOwner }
  ... on RepositoryNode { repository { nameWithOwner } }
  ... on Issue { number title }
  ... on Discussion { number title }
  ... on PullRequest { number title baseRefName headRefName headRefOid headRepository { nameWithOwner } }
  ... on IssueComment { issue { number title } }
  ... on PullRequestReview { pullRequest { number title } }
  ... on PullRequestReviewComment { pullRequest { number title } }
  ... on PullRequestReviewThread { pullRequest { number title } repository { nameWithOwner } }
  ... on Ref { prefix name repository { nameWithOwner } }
  ... on Label { name repository { nameWithOwner } }
  ... on Milestone { title repository { nameWithOwner } }
  ... on BranchProtectionRule { pattern owner: repository { nameWithOwner } }
  ... on User { login }
  ... on Bot { login }
}`

const nodesQuery = `query($ids: [ID!]!) { nodes(ids: $ids) { ...node } }` + nodeFragment

const issueQuery = `query($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) { issue: issueOrPullRequest(number: $number) { ...node } }
}` + nodeFragment

// scopedFields name the nodes of these types. GitHub refuses a whole query that mentions
// one if the token lacks its scope, as gh's own does for projects, so each is asked for apart.
var scopedFields = map[string]string{"ProjectV2": "title", "Team": "name", "Organization": "login"}

// addScopedName names a node of such a type, if the token may see that.
func (at api) addScopedName(ctx context.Context, id string, n *node) {
	if field := scopedFields[n.Type]; field != "" {
		document := fmt.Sprintf(`query($id: ID!) { node(id: $id) { ... on %s { name: %s } } }`, n.Type, field)
		data, _ := query[struct{ Node node }](ctx, at, document, map[string]any{"id": id})
		n.Name = data.Node.Name
	}
}

// maxIDs is as many as GitHub looks up at once.
const maxIDs = 100

func (n *node) repo() string {
	if n == nil {
		return ""
	}
	return cmp.Or(n.NameWithOwner, n.Repository.repo(), n.Owner.repo())
}

// thread returns the issue, pull request or discussion that n is, or is a part of.
func (n *node) thread() *node {
	if n.Number > 0 {
		return n
	}
	return cmp.Or(n.Issue, n.PullRequest)
}

// query returns GitHub's data. An id that names nothing is an error to GitHub, and a nil node here.
func query[Data any](ctx context.Context, at api, document string, variables map[string]any) (data Data, _ error) {
	var answer struct {
		Data   Data
		Errors []struct{ Type, Message string }
	}
	body := map[string]any{"query": document, "variables": variables}
	if err := at.read(ctx, http.MethodPost, at.graphql, body, &answer); err != nil {
		return data, err
	}
	for _, failure := range answer.Errors {
		if failure.Type != "NOT_FOUND" && failure.Type != "FORBIDDEN" {
			return data, errors.New("GitHub answered: " + failure.Message)
		}
	}
	return answer.Data, nil
}

// issue returns the issue or pull request that a REST call names.
func (at api) issue(ctx context.Context, args map[string]any) (*node, error) {
	owner, name, _ := strings.Cut(fmt.Sprint(args["repo"]), "/")
	data, err := query[struct{ Repository node }](ctx, at, issueQuery,
		map[string]any{"owner": owner, "name": name, "number": args["number"]})
	if err == nil && data.Repository.Issue == nil {
		err = fmt.Errorf("GitHub knows no %s#%v", args["repo"], args["number"])
	}
	return data.Repository.Issue, err
}

// A reference is an id in a mutation's input.
type reference struct {
	member, id string
	node       *node // nil if the read credential sees nothing by that id
}

var holdsID = lazyregexp.Compile(`^(ids?|inReplyTo|reviewers|allowedActors)$|Ids?$`)

// references appends the ids in a value, in a steady order.
func references(found []reference, member string, value any) []reference {
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			found = references(found, name, value[name])
		}
	case []any:
		for _, item := range value {
			found = references(found, member, item)
		}
	case string, json.Number:
		if holdsID().MatchString(member) && member != "clientMutationId" && member != "externalId" {
			found = append(found, reference{member: member, id: fmt.Sprint(value)})
		}
	}
	return found
}

// lookUp finds out what each id names.
func (at api) lookUp(ctx context.Context, all []reference) error {
	if len(all) == 0 {
		return nil
	}
	ids := make([]string, len(all))
	for i, r := range all {
		ids[i] = r.id
	}
	data, err := query[struct{ Nodes []*node }](ctx, at, nodesQuery, map[string]any{"ids": ids})
	if err != nil {
		return err
	}
	if len(data.Nodes) != len(all) {
		return errors.New("GitHub did not answer for each id")
	}
	for i := range all {
		all[i].node = data.Nodes[i]
	}
	return nil
}

// bystanders are the types that a mutation in one repository may name, though they belong to none.
var bystanders = []string{"User", "Bot", "Mannequin", "Team", "IssueType", "Project", "ProjectV2"}

// addSubject adds the arguments that say what a mutation's ids name, as a REST path would.
// It adds none unless they all lead to one repository, so that a rule about one fails closed.
func (at api) addSubject(ctx context.Context, tool string, args map[string]any) *call.Refusal {
	input := args["input"].(map[string]any)
	all := references(nil, "", input)
	if len(all) > maxIDs {
		return invalid(fmt.Sprintf("its input has more than the limit of %d ids", maxIDs))
	}
	if err := at.lookUp(ctx, all); err != nil {
		return lookupFailed(err)
	}
	var repos []string
	var threads, refs []*node
	if branch, _ := input["branch"].(map[string]any); branch["repositoryNameWithOwner"] != nil {
		repos = append(repos, strings.ToLower(fmt.Sprint(branch["repositoryNameWithOwner"])))
	}
	for _, r := range all {
		if r.member == "headRepositoryId" || r.node != nil && slices.Contains(bystanders, r.node.Type) {
			continue
		}
		repos = append(repos, strings.ToLower(r.node.repo()))
		if r.node != nil && r.node.thread() != nil {
			threads = append(threads, r.node.thread())
		} else if r.node != nil && r.node.Type == "Ref" {
			refs = append(refs, r.node)
		}
	}
	if merges(tool) {
		if len(threads) != 1 || threads[0].HeadRefOid == "" {
			return lookupFailed(errors.New("its pullRequestId names no pull request"))
		}
		pinHead(args, "expectedHeadOid", threads[0])
	}
	if len(slices.Compact(repos)) != 1 || repos[0] == "" {
		return nil
	}
	args["repo"] = repos[0]
	if len(threads) > 0 && !slices.ContainsFunc(threads, func(n *node) bool { return n.Number != threads[0].Number }) {
		args["number"] = json.Number(strconv.Itoa(threads[0].Number))
	}
	if len(refs) == 1 {
		args["ref"] = refs[0].Prefix + refs[0].Name
	}
	return nil
}

func merges(tool string) bool {
	return slices.Contains(
		[]string{"pulls/merge", "mergePullRequest", "enablePullRequestAutoMerge", "enqueuePullRequest"}, tool)
}

// pinHead makes a merge name the commit that it merges, unless it does already. GitHub
// then refuses it if the branch has moved, and after a push the same command is another call.
func pinHead(args map[string]any, member string, pull *node) {
	input, isObject := args["input"].(map[string]any)
	if !isObject {
		input = map[string]any{}
	}
	if pinned, _ := input[member].(string); strings.TrimSpace(pinned) == "" {
		input[member] = pull.HeadRefOid
	}
	args["input"], args["base"] = input, pull.BaseRefName
}
