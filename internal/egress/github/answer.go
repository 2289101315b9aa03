package github

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"mvdan.cc/sh/v3/syntax"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy/request"
)

// Outcome implements egress.Protocol. GraphQL answers 200 whatever became of a mutation.
func (Protocol) Outcome(tool string, _ map[string]any, status int, body []byte) call.State {
	if status != http.StatusOK || tool != request.GitHubUnreadable && !request.IsGitHubMutation(tool) {
		return ""
	}
	var answer struct {
		Data   map[string]jsontext.Value `json:"data"`
		Errors []struct {
			Type       string         `json:"type"`
			Path       []any          `json:"path"`
			Locations  []any          `json:"locations"`
			Extensions map[string]any `json:"extensions"`
		} `json:"errors"`
	}
	if json.Unmarshal(body, &answer) != nil {
		if hasResult(body) { // only the start of a long answer is here
			return call.Succeeded
		}
		return call.Uncertain
	}
	if len(answer.Errors) == 0 && len(answer.Data) > 0 {
		return call.Succeeded
	}
	// An error without a type or a place in the document is GitHub's own, such as a time-out.
	// One below the mutation came after it had run, or in the course of that.
	failed := len(answer.Errors) > 0
	for _, failure := range answer.Errors {
		invalid := answer.Data == nil && (failure.Locations != nil || failure.Extensions != nil)
		refused := failure.Type != "" && failure.Type != "INTERNAL" && len(failure.Path) <= 1
		failed = failed && (invalid || refused)
	}
	if failed {
		return call.Failed
	}
	return call.Uncertain
}

// hasResult reports whether an answer starts as {"data": {"mutation": {"field": {.
func hasResult(start []byte) bool {
	decoder := jsontext.NewDecoder(bytes.NewReader(start))
	for i, kind := range []byte(`{"{"{"{`) {
		token, err := decoder.ReadToken()
		if err != nil || byte(token.Kind()) != kind || i == 1 && token.String() != "data" {
			return false
		}
	}
	return true
}

// Refuse implements egress.Protocol. With GraphQL too, gh prints the message of an answer that is not a 200.
func (Protocol) Refuse(w http.ResponseWriter, r *egress.Request, status int, message string) bool {
	if _, _, ours := locate(nil, r.Host, r.URL.EscapedPath()); !ours {
		return false
	}
	if w.Header().Get("Writehold-Code") == string(call.CodeApprovalPending) {
		message += laterStep(r)
	}
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	w.Write(wire.Single("message", wire.String(message)).Value())
	return true
}

// laterSteps are the mutations that gh makes after it has opened a pull request or an issue.
var laterSteps = []string{
	"updatePullRequest", "requestReviews", "requestReviewsByLogin", "replaceActorsForAssignable", "addProjectV2ItemById",
}

// maxCommand bounds the body in a command that a message quotes.
const maxCommand = 1000

// laterStep says how to collect a write that gh does not come back to: when its command
// is repeated, it finds the pull request opened or merged already, and stops.
func laterStep(r *egress.Request) string {
	at, path, _ := locate(nil, r.Host, r.URL.EscapedPath())
	gh := "gh api"
	if at.host != "api.github.com" {
		gh += " --hostname " + quote(strings.TrimPrefix(at.host, "api."))
	}
	const advice = " If the command would now skip this step, send the step alone: "
	if r.Method == http.MethodDelete && strings.Contains(path, "/git/refs/") {
		return advice + gh + " -X DELETE " + quote(path[1:])
	}
	if path != "/graphql" || r.Body == nil || r.Body.Size() > maxCommand {
		return ""
	}
	tool, args, _ := readGraphQL(r)
	if !slices.Contains(laterSteps, tool) {
		return ""
	}
	step, err := at.buildGraphQL(context.Background(), nil, args)
	if err != nil {
		return ""
	}
	body, _ := readBody(step)
	return fmt.Sprintf("%sprintf %%s %s | %s graphql --input -", advice, quote(string(body)), gh)
}

func quote(word string) string {
	quoted, _ := syntax.Quote(word, syntax.LangBash) // it fails only for a NUL, which neither JSON nor a path has
	return quoted
}

// hideCloneTokens blanks the token that GitHub puts into its description of a private repository.
func hideCloneTokens(response *http.Response) error {
	if strings.HasPrefix(response.Header.Get("Content-Type"), "application/json") {
		response.Body = &tokenHider{ReadCloser: response.Body}
	}
	return nil
}

const tokenKey = `"temp_clone_token":`

// A tokenHider overwrites tokens as they pass, so the body's length stays as it was announced.
type tokenHider struct {
	io.ReadCloser
	matched int // how much of tokenKey has just passed
	inToken bool
}

func (h *tokenHider) Read(p []byte) (int, error) {
	n, err := h.ReadCloser.Read(p)
	for i, b := range p[:n] {
		switch {
		case h.inToken && b != '"':
			p[i] = 'x'
		case h.inToken:
			h.inToken = false
		case h.matched == len(tokenKey) && b == ' ':
		case h.matched == len(tokenKey):
			h.matched, h.inToken = 0, b == '"'
		case b == tokenKey[h.matched]:
			h.matched++
		case b == '"':
			h.matched = 1
		default:
			h.matched = 0
		}
	}
	return n, err
}
