package github

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy/request"
)

type route struct {
	request.GitHubOperation
	pattern []string
}

// routes are by method.
var routes = sync.OnceValue(func() map[string][]route {
	routes := map[string][]route{}
	for _, operation := range request.GitHubOperations() {
		if operation.Method != "" {
			routes[operation.Method] = append(routes[operation.Method],
				route{operation, strings.Split(operation.Path[1:], "/")})
		}
	}
	// GitHub takes a POST for a PATCH, from clients that have none.
	routes[http.MethodPost] = append(routes[http.MethodPost], routes[http.MethodPatch]...)
	return routes
})

func (at api) nameREST(ctx context.Context, r *egress.Request, segments []string) (*egress.Named, *call.Refusal) {
	byID := len(segments) >= 2 && segments[0] == "repositories" // where a renamed repository's requests are sent
	var id string
	if byID {
		id, segments = segments[1], append([]string{"repos", "", ""}, segments[2:]...)
	}
	if len(segments) >= 2 && segments[0] == "organizations" { // by its id, as in links to further pages
		segments[0] = "orgs"
	}
	found, args := findRoute(r.Method, segments)
	named := &egress.Named{Rewrite: hideCloneTokens}
	if found == nil && (r.Method != http.MethodGet || r.Header["Upgrade"] != nil) {
		return named, nil
	}
	named.Tool, named.Args = r.Method, args
	switch {
	case byID && found != nil:
		var repo struct{ FullName string }
		if err := at.get(ctx, "/repositories/"+url.PathEscape(id), &repo); err != nil {
			return nil, lookupFailed(err)
		}
		args["repo"] = strings.ToLower(repo.FullName)
	case !byID && len(segments) >= 3 && strings.EqualFold(segments[0], "repos"):
		args["repo"] = repoName(segments[1], segments[2])
	case args["owner"] != nil:
		args["repo"] = repoName(args["owner"].(string), args["repo"].(string))
	}
	delete(args, "owner")
	if found == nil {
		return named, nil
	}
	named.Tool = found.Names[0]
	if found.Reads || found.Method == http.MethodGet || named.Tool == "repos/upload-release-asset" {
		return named, nil
	}
	if refusal := readInput(r, args); refusal != nil {
		return nil, refusal
	}
	if named.Tool == "pulls/merge" {
		pull, err := at.issue(ctx, args)
		if err != nil {
			return nil, lookupFailed(err)
		}
		pinHead(args, "sha", pull)
	}
	named.Build = found.build
	return named, nil
}

func (r route) build(_ context.Context, _ egress.Site, args map[string]any) (*egress.Request, error) {
	target, err := url.ParseRequestURI(fmt.Sprint(args[request.Path]))
	if err != nil {
		return nil, err
	}
	return newRequest(r.Method, fmt.Sprint(args[request.Host]), target, args, args["input"])
}

// repoName gives one spelling to each repository. None has a name that ends in .git.
func repoName(owner, name string) string {
	return strings.TrimSuffix(strings.ToLower(owner+"/"+name), ".git")
}

// readInput puts a write's JSON body into args.
func readInput(r *egress.Request, args map[string]any) *call.Refusal {
	if r.URL.RawQuery != "" { // GitHub would merge them with the body
		return invalid("it has parameters in its URL; send them in its JSON body")
	}
	keepHeaders(args, r.Header)
	body, refusal := readBody(r)
	if len(bytes.TrimSpace(body)) == 0 {
		return refusal
	}
	input, err := wire.Decode(body)
	if err != nil {
		return invalid("its body is not strict JSON").Because(err)
	}
	args["input"] = input
	return nil
}

// findRoute returns the operation, if it has a name, and its parameters.
func findRoute(method string, segments []string) (*route, map[string]any) {
	candidates := routes()[method]
	for i := range candidates {
		if args := match(candidates[i].pattern, segments); args != nil {
			return &candidates[i], args
		}
	}
	return nil, map[string]any{}
}

// match returns nil unless the segments fit the pattern.
func match(pattern, segments []string) map[string]any {
	if len(pattern) == 0 && len(segments) == 0 {
		return map[string]any{}
	}
	if len(pattern) == 0 || len(segments) < len(pattern) {
		return nil
	}
	name, isParameter := strings.CutPrefix(strings.TrimSuffix(pattern[0], "}"), "{")
	name, isLong := strings.CutSuffix(name, "...")
	taken := 1
	if isLong {
		taken += len(segments) - len(pattern)
	}
	if !isParameter && !strings.EqualFold(name, segments[0]) {
		return nil
	}
	args := match(pattern[1:], segments[taken:])
	if args == nil || !isParameter {
		return args
	}
	value := strings.Join(segments[:taken], "/")
	switch name {
	case "number":
		number, err := strconv.ParseUint(value, 10, 63)
		if err != nil {
			return nil
		}
		args[name] = json.Number(strconv.FormatUint(number, 10))
	case "ref":
		args[name] = "refs/" + value
	default:
		args[name] = value
	}
	return args
}
