// Package github names requests to GitHub's REST and GraphQL APIs, and looks up what they would change.
//
// A write is sent as writehold read it, built anew from the call's arguments, so that
// GitHub's parsers cannot find in it something that rules and approvers did not see.
package github

import (
	"bytes"
	"context"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/policy/request"
)

// Protocol is what a site with `speaks: github` speaks.
type Protocol struct{}

// maxBody bounds a JSON body, which is read into memory and kept with the call.
const maxBody = 4 << 20

// Name implements egress.Protocol.
func (Protocol) Name(ctx context.Context, site egress.Site, r *egress.Request) (*egress.Named, *call.Refusal) {
	at, path, ours := locate(site, r.Host, r.URL.EscapedPath())
	if !ours {
		return nil, nil
	}
	segments, err := split(path)
	if err != nil {
		return nil, invalid("its path could be read in more than one way").Because(err)
	}
	if len(segments) == 1 && strings.HasPrefix(strings.ToLower(segments[0]), "graphql") {
		return at.nameGraphQL(ctx, r)
	}
	return at.nameREST(ctx, r, segments)
}

// Recall implements egress.Recaller.
func (Protocol) Recall(tool string, args map[string]any) *egress.Named {
	if tool == request.GitHubQuery || request.IsGitHubMutation(tool) {
		at, _, _ := locate(nil, fmt.Sprint(args[request.Host]), fmt.Sprint(args[request.Path]))
		return &egress.Named{Tool: tool, Build: at.buildGraphQL}
	}
	for _, operation := range request.GitHubOperations() {
		if operation.Names[0] == tool {
			return &egress.Named{Tool: tool, Build: route{GitHubOperation: operation}.build, Rewrite: hideCloneTokens}
		}
	}
	return nil
}

// Variables returns what gh needs in its environment to start, given the hosts of all sites that speak github.
// The token is a placeholder: the gateway drops it, and adds the site's own credential.
// Gh's telemetry is off, since each report would be a write that waits for a person.
func Variables(hosts []string) []string {
	const placeholder = "=writehold-adds-the-token"
	if len(hosts) == 0 {
		return nil
	}
	variables := []string{
		"GH_TOKEN" + placeholder, "GH_ENTERPRISE_TOKEN" + placeholder, "GH_NO_UPDATE_NOTIFIER=1", "GH_TELEMETRY=false",
	}
	if slices.ContainsFunc(hosts, func(host string) bool { return strings.HasSuffix("."+host, ".github.com") }) {
		return variables
	}
	// Without a login, gh takes only this host's remotes for GitHub's.
	host := slices.MinFunc(hosts, func(a, b string) int { return len(a) - len(b) })
	return append(variables, "GH_HOST="+strings.TrimPrefix(host, "api."))
}

// An api is where one GitHub answers.
type api struct {
	site          egress.Site
	host          string
	rest, graphql string // the paths that each starts with
}

// locate returns the API that a request is for, and the path within it.
// Enterprise Server has its API under /api, and the others on hosts of its own.
func locate(site egress.Site, host, path string) (at api, within string, ours bool) {
	for _, prefix := range []string{"/api/v3", "/api/uploads"} {
		if path == prefix || strings.HasPrefix(path, prefix+"/") {
			return api{site, host, "/api/v3", "/api/graphql"}, path[len(prefix):], true
		}
	}
	if strings.HasPrefix(path, "/api/graphql") {
		return api{site, host, "/api/v3", "/api/graphql"}, path[len("/api"):], true
	}
	label, domain, _ := strings.Cut(host, ".")
	return api{site, "api." + domain, "", "/graphql"}, path, label == "api" || label == "uploads"
}

// split returns a path's decoded segments. A server may tidy dots away, and reach another operation.
func split(path string) (segments []string, err error) {
	for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		segment, err = url.PathUnescape(segment)
		if err != nil {
			return nil, err
		}
		for part := range strings.FieldsFuncSeq(segment, func(r rune) bool { return r == '/' || r == '\\' }) {
			if part == "." || part == ".." {
				return nil, fmt.Errorf("leave out the %q", part)
			}
		}
		segments = append(segments, segment)
	}
	return segments, nil
}

func invalid(reason string) *call.Refusal { return call.Refuse(call.CodeInvalidArguments, reason) }

func readBody(r *egress.Request) ([]byte, *call.Refusal) {
	body, err := r.Decoded(maxBody)
	if errors.Is(err, egress.ErrLarge) {
		return nil, invalid("its body is over the limit of " + humanize.IBytes(maxBody) +
			" for GitHub's API; send large files with git push")
	}
	if err != nil {
		return nil, invalid("its body could not be read").Because(err)
	}
	return body, nil
}

// usualHeaders are those that change GitHub's answer, each with the value that changes nothing.
var usualHeaders = map[string]string{
	"X-Github-Api-Version": "2022-11-28", "Graphql-Features": "merge_queue", "X-Github-Next-Global-Id": "0",
}

// keepHeaders notes the unusual headers in args. Without the others, the same write from two clients is one call.
func keepHeaders(args map[string]any, header http.Header) {
	kept := map[string]any{}
	for name, usual := range usualHeaders {
		if value := header.Get(name); value != "" && value != usual {
			kept[name] = value
		}
	}
	if len(kept) > 0 {
		args["options"] = kept
	}
}

// newRequest returns a request with a JSON body, unless that is nil, and the headers that keepHeaders kept.
func newRequest(method, host string, target *url.URL, args map[string]any, body any) (*egress.Request, error) {
	r := &egress.Request{Method: method, Host: host, URL: target, Header: http.Header{
		"Accept": {"application/vnd.github+json"}, "User-Agent": {"writehold"},
	}}
	if strings.HasSuffix(target.Path, "/graphql") { // as gh asks, for Enterprise Servers that still need it
		r.Header.Set("Accept", "application/vnd.github.merge-info-preview+json")
		r.Header.Set("Graphql-Features", usualHeaders["Graphql-Features"])
	}
	kept, _ := args["options"].(map[string]any)
	for name, value := range kept {
		r.Header.Set(name, fmt.Sprint(value))
	}
	if body == nil {
		return r, nil
	}
	text, err := stdjson.Marshal(body) // the package that knows wire's numbers
	r.Header.Set("Content-Type", "application/json; charset=utf-8")
	r.Body = bytes.NewReader(text)
	return r, err
}

// maxAnswer bounds the answer to a read of our own.
const maxAnswer = 32 << 20

// get reads from the REST API. The path is escaped already.
func (at api) get(ctx context.Context, path string, answer any) error {
	return at.read(ctx, http.MethodGet, at.rest+path, nil, answer)
}

func (at api) read(ctx context.Context, method, path string, body, answer any) error {
	target, err := url.ParseRequestURI(path)
	if err != nil {
		return err
	}
	r, err := newRequest(method, at.host, target, nil, body)
	if err != nil {
		return err
	}
	response, err := at.site.Read(ctx, r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("GitHub answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return json.UnmarshalRead(io.LimitReader(response.Body, maxAnswer), answer, json.MatchCaseInsensitiveNames(true))
}

func lookupFailed(err error) *call.Refusal {
	const reason = "writehold could not look up what it changes; check that the site's read credential can see that"
	return call.Refuse(call.CodeUpstreamUnavailable, reason).Because(err)
}
