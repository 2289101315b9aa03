package lease

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
)

// callerOf returns somebody with a verified token of issuer.
func callerOf(t testing.TB, issuer string) *bearer.Caller {
	public, private, _ := ed25519.GenerateKey(nil)
	signer, _ := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: private}, nil)
	token, _ := jwt.Signed(signer).Claims(jwt.Claims{Issuer: issuer, Subject: "job", Audience: []string{"us"}, Expiry: jwt.NewNumericDate(time.Now().Add(time.Hour))}).Serialize()
	verifier := bearer.Verifier{Fetch: func(context.Context, string, string) ([]byte, error) {
		return json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: public}}})
	}}
	file := &config.File{Issuers: []config.Issuer{{Name: "i", URL: issuer, Kind: config.Workload, Audience: []string{"us"}}}}
	caller, refusal := verifier.Verify(t.Context(), file, token, "")
	if refusal != nil {
		t.Fatal(refusal.Reason)
	}
	return caller
}

func TestEntraIsAskedOnBehalfOfTheCaller(t *testing.T) {
	settings := config.Exchange{
		Issuer:   "https://login.microsoftonline.com/aaaabbbb-0000-cccc-1111-dddd2222eeee/v2.0",
		ClientID: "api", Scopes: []string{"api://ledger/write"},
	}
	got, _ := url.QueryUnescape(exchange{settings}.form("theirs", &call.Call{ID: "c1"}).Encode())
	if got != "assertion=theirs&client_id=api&grant_type=urn:ietf:params:oauth:grant-type:jwt-bearer"+
		"&requested_token_use=on_behalf_of&scope=api://ledger/write" {
		t.Error(got)
	}
}

func TestExchange(t *testing.T) {
	t.Setenv("CLIENT_SECRET", "a secret")
	answers, posts := make(chan http.HandlerFunc, 1), make(chan url.Values, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			io.WriteString(w, strings.ReplaceAll(`{"issuer":"@","token_endpoint":"@/token","revocation_endpoint":"@/revoke"}`, "@", "http://"+r.Host+"/tenant"))
			return
		}
		r.ParseForm()
		id, secret, _ := r.BasicAuth()
		r.PostForm.Set("by", id+":"+secret+r.URL.Path)
		posts <- r.PostForm
		select {
		case answer := <-answers:
			answer(w, r)
		default:
		}
	}))
	defer server.Close()
	say := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			io.WriteString(w, body)
		}
	}
	provider := exchange{config.Exchange{Issuer: server.URL + "/tenant", ClientID: "gateway", ClientSecret: "${env:CLIENT_SECRET}", Audience: "ledger"}}
	caller, stranger := callerOf(t, provider.Issuer), callerOf(t, "https://other.example")
	ctx := bearer.With(t.Context(), caller)
	subject, _ := caller.Subject()
	need := Need{
		Requester: caller.Requester, Arguments: wire.Value(`{"amount":5,"memo":"private"}`),
		Call: &call.Call{ID: "c1", Server: "ledger", Tool: "post", ArgumentsDigest: "d", Shown: wire.Value(`{"amount":5}`)},
	}

	answers <- say(200, `{"access_token":"new","token_type":"bearer","expires_in":60}`)
	lease, err := provider.Issue(ctx, need)
	if err != nil || lease.Fields[Token] != "new" || lease.ExpiresAt.IsZero() {
		t.Fatal(lease, err)
	}
	const details = `[{"type":"writehold_call","identifier":"c1","actions":["post"],"server":"ledger","arguments_digest":"d","shown":{"amount":5}}]`
	if form := <-posts; form.Get("subject_token") != subject || form.Get("authorization_details") != details || form.Get("by") != "gateway:a+secret/tenant/token" || form.Has("resource") {
		t.Error(form)
	}
	if err := provider.Revoke(t.Context(), lease.Handle); err != nil || (<-posts).Get("token") != "new" {
		t.Errorf("it was not revoked: %v", err)
	}

	for want, answer := range map[string]http.HandlerFunc{
		"invalid_scope":        say(400, `{"error":"invalid_scope","error_description":"`+subject+`"}`),
		"HTTP 400":             say(400, `{"error":"`+subject+`"}`),
		"HTTP 307":             say(307, ""),
		"no new bearer token":  say(200, `{"token_type":"Bearer","access_token":"`+subject+`"}`),
		"could not be reached": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		answers <- answer
		_, err := provider.Issue(ctx, need)
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, subject) || len(posts) != 1 {
			t.Errorf("got %v after %d requests, want %s", err, len(posts), want)
		}
		<-posts
	}

	for name, other := range map[string]*bearer.Caller{"nobody": nil, "a static token": {Requester: caller.Requester}, "another issuer": stranger} {
		if _, err := provider.Issue(bearer.With(t.Context(), other), need); err == nil || len(posts) > 0 {
			t.Errorf("the issuer was asked on behalf of %s", name)
		}
	}
	if _, err := provider.Issue(ctx, Need{}); err == nil || len(posts) > 0 {
		t.Error("one caller's token was exchanged for a shared connection")
	}
}
