package github

import (
	"bytes"
	"fmt"
	"io"
	"maps"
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

// Refuse implements egress.Protocol.
// With GraphQL too, gh prints the message of a 403, and only a 401 makes it ask for a login.
func (Protocol) Refuse(w http.ResponseWriter, r *egress.Request, status int, message string) bool {
	if _, _, ours := locate(nil, r.Host, r.URL.EscapedPath()); !ours {
		return false
	}
	if w.Header().Get(egress.HeaderCode) == string(call.CodeApprovalPending) {
		if command := laterStep(r); command != "" {
			message += " If the command would now skip this step, run `" + command + "` in its place."
		}
	}
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	w.Write(wire.Single("message", wire.String(message)).Value())
	return true
}

// laterSteps are the mutations that gh makes after it has opened a pull request or an issue.
var laterSteps = []string{
	"updatePullRequest", "requestReviews", "requestReviewsByLogin",
	"replaceActorsForAssignable", "addProjectV2ItemById",
}

// maxCommand bounds a command that a message quotes.
const maxCommand = 1000

// laterStep returns a command that collects a write which gh does not come back to: when its
// own is repeated, it finds the pull request opened or merged already, and stops.
func laterStep(r *egress.Request) (command string) {
	at, path, _ := locate(nil, r.Host, r.URL.EscapedPath())
	words := []string{"gh", "api"}
	if at.host != "api.github.com" {
		words = append(words, "--hostname", strings.TrimPrefix(at.host, "api."))
	}
	switch {
	case r.Method == http.MethodDelete && strings.Contains(path, "/git/refs/"):
		words = append(words, "-X", "DELETE", path[1:])
	case path == "/graphql":
		tool, args, _ := readGraphQL(r)
		if !slices.Contains(laterSteps, tool) || args["variables"] != nil {
			return ""
		}
		words = append(words, "graphql", "-f", fmt.Sprint("query=", args["document"]))
		words = appendFields(words, "input", args["input"])
	default:
		return ""
	}
	for i, word := range words {
		quoted, err := syntax.Quote(word, syntax.LangPOSIX)
		if err != nil || strings.ContainsAny(quoted, "\"\\`") { // gh prints some messages with these escaped
			return ""
		}
		words[i] = quoted
	}
	command = strings.Join(words, " ")
	if len(command) > maxCommand {
		return ""
	}
	return command
}

// appendFields appends the flags that give a value to `gh api`.
func appendFields(words []string, name string, value any) []string {
	switch value := value.(type) {
	case map[string]any:
		for _, member := range slices.Sorted(maps.Keys(value)) {
			words = appendFields(words, name+"["+member+"]", value[member])
		}
		return words
	case []any:
		if len(value) == 0 {
			return append(words, "-f", name+"[]")
		}
		for _, item := range value {
			words = appendFields(words, name+"[]", item)
		}
		return words
	case string:
		return append(words, "-f", name+"="+value)
	case nil:
		return append(words, "-F", name+"=null")
	}
	return append(words, "-F", fmt.Sprint(name, "=", value))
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
