// Package fakegithub stands in for GitHub's API. It has the repositories acme/shop and acme/vault,
// and fails the test on any GraphQL that GitHub's published schema does not allow.
package fakegithub

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
)

// What the stand-in holds at first. Each repository has issue 7 and pull request 12.
const (
	Head       = "c0ffee1111111111111111111111111111111111"
	CloneToken = "TEMPORARYCLONETOKEN"
	patch      = "@@ -3,2 +3,2 @@ func total()\n \tsum := add(items)\n-\treturn sum\n+\treturn round(sum)"
)

// A GitHub is an http.Handler.
type GitHub struct {
	t     testing.TB
	mu    sync.Mutex
	nodes []object
	seen  []Request
}

// A Request is one that the stand-in received.
type Request struct {
	Write         string // the mutation that ran, or a REST write's method and path; empty for a read
	Input         map[string]any
	Authorization string
}

// New returns a stand-in.
func New(t testing.TB) *GitHub {
	Schema(t)
	g := &GitHub{t: t}
	g.add("User", "U_dana", object{"login": "dana"})
	g.add("Team", "T_web", object{"name": "Web"})
	for _, name := range []string{"shop", "vault"} {
		repo := g.add("Repository", "R_"+name, object{
			"name": name, "nameWithOwner": "acme/" + name, "owner": object{"login": "acme"}, "hasIssuesEnabled": true,
			"viewerPermission": "WRITE", "defaultBranchRef": object{"name": "main"},
		})
		lists := map[string]string{"pullRequests": "PullRequest", "issues": "Issue", "labels": "Label"}
		for member, kind := range lists {
			repo[member] = func(args object) any {
				nodes := g.all(object{"__typename": kind, "in": name, "headRefName": args["headRefName"]})
				return object{"nodes": nodes, "totalCount": len(nodes)}
			}
		}
		byNumber := func(args object) any { return g.find(object{"in": name, "number": args["number"]}) }
		repo["pullRequest"], repo["issue"], repo["issueOrPullRequest"] = byNumber, byNumber, byNumber
		g.add("Label", "LA_"+name, object{"name": "bug", "in": name, "repository": repo})
		g.add("Ref", "REF_"+name, object{"prefix": "refs/heads/", "name": "main", "in": name, "repository": repo})
		g.thread("Issue", repo, 7, object{"title": "Totals are off by a cent"})
		g.thread("PullRequest", repo, 12, object{"title": "Round the total", "headRefName": "agent/round"})
	}
	return g
}

func (g *GitHub) add(kind, id string, node object) object {
	node["__typename"], node["id"] = kind, id
	g.nodes = append(g.nodes, node)
	return node
}

// thread adds an issue or a pull request, with an id such as PullRequest_shop_12.
func (g *GitHub) thread(kind string, repo object, number int, given object) object {
	check := object{"__typename": "CheckRun", "name": "unit-tests", "status": "COMPLETED", "conclusion": "SUCCESS"}
	commit := object{"oid": Head, "statusCheckRollup": object{"contexts": object{"nodes": []any{check}}}}
	return g.add(kind, fmt.Sprintf("%s_%s_%d", kind, repo["name"], number), object{
		"in": repo["name"], "repository": repo, "number": number, "title": given["title"], "body": given["body"],
		"state": "OPEN", "author": g.nodes[0], "labels": object{}, "mergeStateStatus": "CLEAN",
		"url":         fmt.Sprintf("https://github.com/%s/pull/%d", repo["nameWithOwner"], number),
		"baseRefName": "main", "headRefName": given["headRefName"], "headRefOid": Head,
		"headRepository": repo, "headRepositoryOwner": repo["owner"],
		"commits": object{"totalCount": 1, "nodes": []any{object{"commit": commit}}},
	})
}

// all returns the nodes that have each of like's members that is not nil.
func (g *GitHub) all(like object) (found []any) {
nodes:
	for _, node := range g.nodes {
		for name, value := range like {
			if value != nil && fmt.Sprint(node[name]) != fmt.Sprint(value) {
				continue nodes
			}
		}
		found = append(found, node)
	}
	return found
}

func (g *GitHub) find(like object) any {
	return append(g.all(like), failure{"NOT_FOUND", "Could not resolve to a node"})[0]
}

// Set changes a field of a node, as somebody else might.
func (g *GitHub) Set(id, field string, value any) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.find(object{"id": id}).(object)[field] = value
}

// Requests returns all that were received.
func (g *GitHub) Requests() []Request {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.seen)
}

// Writes returns the requests that were writes.
func (g *GitHub) Writes() []Request {
	return slices.DeleteFunc(g.Requests(), func(r Request) bool { return r.Write == "" })
}

func (g *GitHub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	g.mu.Lock()
	defer g.mu.Unlock()
	seen := Request{Authorization: r.Header.Get("Authorization")}
	defer func() { g.seen = append(g.seen, seen) }()

	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.Header().Set("X-Oauth-Scopes", "repo, read:org")
	answer := object{}
	switch path := strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, "/api"), "/v3"); {
	case path == "/graphql":
		var err error
		answer, err = execute(body, g.query(), g.mutation(&seen))
		if err != nil {
			g.t.Errorf("GitHub's schema does not allow %s: %v", body, err)
		}
	case r.Method != http.MethodGet && path != "/markdown":
		seen.Write = r.Method + " " + path
		json.Unmarshal(body, &seen.Input)
		if path == "/repos/acme/shop" || strings.HasSuffix(path, "/generate") {
			answer = object{"temp_clone_token": CloneToken}
		}
	case strings.Contains(r.Header.Get("Accept"), "diff"):
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprintf(w, "diff --git a/cart.go b/cart.go\n--- a/cart.go\n+++ b/cart.go\n%s\n", patch)
		return
	case strings.Contains(path, "/compare/main..."):
		commit := object{"message": "Round the total\n\nTo the cent.", "author": object{"name": "Agent"}}
		answer = object{
			"total_commits": 1, "commits": []any{object{"sha": path[len(path)-len(Head):], "commit": commit}},
			"files": []any{object{"filename": "cart.go", "status": "modified", "patch": patch}},
		}
	case path == "/repos/acme/shop" || path == "/repositories/1":
		answer = object{"full_name": "acme/shop", "temp_clone_token": CloneToken}
	case path == "/meta":
		answer = object{"installed_version": "3.20.0"}
	}
	json.NewEncoder(w).Encode(answer)
}

func (g *GitHub) query() object {
	return object{
		"__type": introspect, "viewer": g.nodes[0],
		"repository": func(args object) any {
			return g.find(object{"nameWithOwner": fmt.Sprint(args["owner"], "/", args["name"])})
		},
		"node": func(args object) any { return g.find(object{"id": args["id"]}) },
		"nodes": func(args object) any {
			var nodes []any
			for _, id := range args["ids"].([]any) {
				nodes = append(nodes, g.find(object{"id": id}))
			}
			return nodes
		},
	}
}

func (g *GitHub) mutation(seen *Request) object {
	mutations := object{}
	for _, field := range schema.Mutation.Fields {
		mutations[field.Name] = func(args object) any {
			seen.Write += field.Name
			seen.Input = args["input"].(object)
			return g.mutate(field.Name, seen.Input)
		}
	}
	return mutations
}

func (g *GitHub) mutate(name string, input object) any {
	switch name {
	case "createPullRequest":
		repo := g.find(object{"id": input["repositoryId"]}).(object)
		number := 12 + len(g.all(object{"__typename": "PullRequest", "in": repo["name"]}))
		return object{"pullRequest": g.thread("PullRequest", repo, number, input)}
	case "mergePullRequest":
		pull := g.find(object{"id": input["pullRequestId"]}).(object)
		if expected := input["expectedHeadOid"]; expected != nil && expected != pull["headRefOid"] {
			return failure{"UNPROCESSABLE", "Head branch was modified. Review and try the merge again."}
		}
		pull["state"] = "MERGED"
	case "addComment":
		return object{"commentEdge": object{"node": object{"url": "https://github.com/acme/shop/pull/12#1"}}}
	}
	return object{}
}
