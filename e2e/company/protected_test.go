package company

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/writehold/writehold/e2e/harness"
)

// A notebook is a server of the official SDK behind its OAuth middleware, which ties each session to one account.
// Each account at the provider has one note there.
type notebook struct {
	URL string

	mu    sync.Mutex
	notes map[string]string
	seen  []string // "ACCOUNT what", in order
}

func newNotebook(t testing.TB, provider *harness.Provider) *notebook {
	n, mux := &notebook{notes: map[string]string{}}, http.NewServeMux()
	site := httptest.NewServer(mux)
	t.Cleanup(func() {
		site.CloseClientConnections()
		site.Close()
	})
	n.URL = site.URL + "/mcp"

	const metadata = "/.well-known/oauth-protected-resource/mcp"
	mux.Handle(metadata, auth.ProtectedResourceMetadataHandler(&oauthex.ProtectedResourceMetadata{
		Resource: n.URL, AuthorizationServers: []string{provider.Issuer}, ScopesSupported: []string{"notes"},
	}))
	keys := oidc.NewRemoteKeySet(t.Context(), provider.Issuer+"/jwks")
	verifier := oidc.NewVerifier(provider.Issuer, keys, &oidc.Config{ClientID: n.URL})
	verify := func(ctx context.Context, text string, _ *http.Request) (*auth.TokenInfo, error) {
		token, err := verifier.Verify(ctx, text)
		if err != nil {
			return nil, auth.ErrInvalidToken
		}
		return &auth.TokenInfo{UserID: token.Subject, Expiration: token.Expiry}, nil
	}
	server := n.server()
	protect := auth.RequireBearerToken(verify, &auth.RequireBearerTokenOptions{ResourceMetadataURL: site.URL + metadata})
	mux.Handle("/mcp", protect(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)))
	return n
}

func (n *notebook) server() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "notebook", Version: "1"}, nil)
	type note struct {
		Text string `json:"text"`
	}
	mcp.AddTool(server, &mcp.Tool{Name: "get_note"},
		func(_ context.Context, r *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, note, error) {
			return nil, note{n.use(r.Extra, "get_note", "")}, nil
		})
	mcp.AddTool(server, &mcp.Tool{Name: "set_note"},
		func(_ context.Context, r *mcp.CallToolRequest, in note) (*mcp.CallToolResult, note, error) {
			return nil, note{n.use(r.Extra, "set_note", in.Text)}, nil
		})
	server.AddResource(&mcp.Resource{Name: "note", URI: "note://mine"},
		func(_ context.Context, r *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
			contents := &mcp.ResourceContents{URI: r.Params.URI, Text: n.use(r.Extra, "resource", "")}
			return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{contents}}, nil
		})
	server.AddPrompt(&mcp.Prompt{Name: "recall"},
		func(_ context.Context, r *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			message := &mcp.PromptMessage{Role: "user", Content: &mcp.TextContent{Text: n.use(r.Extra, "prompt", "")}}
			return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{message}}, nil
		})
	return server
}

// use returns the note of the request's account, after replacing it with text unless that is empty.
func (n *notebook) use(request *mcp.RequestExtra, what, text string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	account := request.TokenInfo.UserID
	n.seen = append(n.seen, account+" "+what)
	if text != "" {
		n.notes[account] = text
	} else if n.notes[account] == "" {
		n.notes[account] = "the secret of " + account
	}
	return n.notes[account]
}

// take returns what the server has been asked since the last time.
func (n *notebook) take() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	seen := strings.Join(n.seen, ", ")
	n.seen = nil
	return seen
}

// A loginsTab does what the script of the page of logins does.
type loginsTab struct {
	t        testing.TB
	origin   string
	replica  string // that takes the next request
	server   string // to which it connects an account
	provider *harness.Provider

	Pass, Page, URL, Ticket string
}

// try takes a step, and returns the gateway's refusal, or "".
func (b *loginsTab) try(path string, form url.Values) (refusal string) {
	b.t.Helper()
	request, err := http.NewRequest(http.MethodPost, b.replica+path, strings.NewReader(form.Encode()))
	if err != nil {
		b.t.Fatal(err)
	}
	request.Host = strings.TrimPrefix(b.origin, "http://")
	request.Header = http.Header{
		"Origin": {b.origin}, "Authorization": {"Bearer " + b.Pass}, "Content-Type": {"application/x-www-form-urlencoded"},
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		b.t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK || json.Unmarshal(body, b) != nil {
		return fmt.Sprintf("%s: %s", response.Status, body)
	}
	return ""
}

func (b *loginsTab) must(refusal string) {
	b.t.Helper()
	if refusal != "" {
		b.t.Fatal(refusal)
	}
}

// answer is what the provider sends back a browser with, in which account signs in at the tab's last URL.
func (b *loginsTab) answer(account string) string {
	b.t.Helper()
	if b.URL == "" {
		b.t.Fatal("the tab is sent nowhere: ", b.Page)
	}
	_, query, _ := strings.Cut(b.provider.SignIn(account, b.URL), "?")
	return query
}

// signIn goes through single sign-on, from the page with that query.
func (b *loginsTab) signIn(person, query string) (refusal string) {
	b.t.Helper()
	b.must(b.try("/api/challenge", nil))
	return b.try("/logins/sign-in?"+query, url.Values{"ticket": {b.Ticket}, "answer": {b.answer(person)}})
}

func (b *loginsTab) begin() {
	b.t.Helper()
	b.must(b.try("/logins/connect", url.Values{"server": {b.server}}))
}

func (b *loginsTab) finish(answer string) (refusal string) {
	b.t.Helper()
	return b.try("/logins/finish", url.Values{"ticket": {b.Ticket}, "answer": {answer}})
}

func (b *loginsTab) connect(account string) {
	b.t.Helper()
	b.begin()
	b.must(b.finish(b.answer(account)))
	harness.Contains(b.t, b.Page, "Your account at "+b.server+" is connected")
}
