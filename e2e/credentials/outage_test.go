//go:build unix

package credentials

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestAProvidersOutageSpendsNoApproval(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	var down atomic.Bool
	var reads atomic.Int32
	providers := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case down.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.URL.Path == "/installation/repositories" && reads.Add(1) < 3:
			w.WriteHeader(http.StatusUnauthorized) // the token is too new
		default: // an answer that suits both GitHub and Vault
			io.WriteString(w, `{"id":7,"token":"from-the-provider","data":{"token":"from-the-provider"}}`)
		}
	}))
	t.Cleanup(providers.Close)
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	appKey := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	w.Env = append(w.Env, "APP_KEY="+string(appKey), "VAULT_TOKEN=for-the-vault")
	issuer, servers := NewScriptIssuer(w), map[string]*harness.Server{}
	for _, name := range []string{"script", "vault", "github"} {
		servers[name] = StandIn(w, name, "post")
		servers[name].UseHTTP()
	}
	w.TrustConfig(`
		approvers:
		  dana: {key: {{key "dana"}}}
		approval: {wait: 0s}
		servers:
		  script:
		    {{launch "script"}}
		    credentials: {write: {` + issuer.Command("write") + `}}
		  vault:
		    {{launch "vault"}}
		    credentials: {write: {vault: {address: "` + providers.URL + `", token: "${env:VAULT_TOKEN}", path: writer}}}
		  github:
		    {{launch "github"}}
		    credentials:
		      write:
		        github_app: {app: Iv1, private_key: "${env:APP_KEY}", installation: 7, permissions: {issues: write},
		          api_url: "` + providers.URL + `"}`)

	down.Store(true)
	relent := issuer.Refuse("write")
	hosts, ids := map[string]*harness.Host{}, map[string]string{}
	for name, server := range servers {
		hosts[name] = w.Run(name)
		ids[name] = hosts[name].Call("post", `{"owner":"ours","repo":"books"}`).Held()
		if name == "vault" {
			w.As("dana", "approve", ids[name], "--send", "--wait", "0s").OK()
		} else {
			w.As("dana", "approve", ids[name]).OK()
		}
		refused := hosts[name].Wait(ids[name]).Refused("credential_unavailable")
		harness.Contains(t, refused.Text, "the approval still stands")
		w.WantEvents(ids[name], "pending", "decision", "approved")
		server.WantCalls("post", 0)
	}

	down.Store(false)
	relent()
	harness.Eventually(t, "the unattended call", func() bool { return len(servers["vault"].Calls("post")) > 0 })
	hosts["github"].Wait(ids["github"]).OK()
	Want(t, "reads with GitHub's new token", reads.Load(), 3)

	// Of those that come for one call at once, one obtains a credential.
	other, arguments := w.Run("script"), `{"id":"`+ids["script"]+`"}`
	first, second := other.Begin("writehold_wait", arguments), other.Begin("writehold_wait", arguments)
	hosts["script"].Wait(ids["script"]).OK()
	first.Result().OK()
	second.Result().OK()
	issuer.Want("write", 1, 0)
	for _, server := range servers {
		server.WantCalls("post", 1)
	}
}

func TestACredentialIsObtainedOnceAndOnlyForACallThatCanGo(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	ledger := w.Ledger("ledger")
	ledger.UseHTTP()
	issuer := NewScriptIssuer(w)
	books := Books{Server: `credentials: {write: {` + issuer.Command("write") + `}}`}
	draft := harness.Structured(`{"total":900}`)
	ledger.OnCall("get_draft", draft)
	w.TrustConfig(books.Policy())
	host, other := Bookkeeper(w), Bookkeeper(w)
	previewed := host.Call("post_draft", `{"draft_id":"d1"}`).Held()
	large := host.Call("post_entry", `{"amount":500,"memo":"rent"}`).Held()
	w.As("dana", "approve", previewed, large).OK()

	// The process that has the call's turn does not wait for one that came for it later, and waits for that turn.
	paused, resume := harness.Paused(draft)
	ledger.OnCall("get_draft", paused)
	first := host.Begin("writehold_wait", `{"id":"`+previewed+`"}`)
	harness.Eventually(t, "another preview", func() bool { return len(ledger.Calls("get_draft")) >= 2 })
	second := other.Begin("writehold_wait", `{"id":"`+previewed+`"}`)
	harness.Eventually(t, "the second request", func() bool {
		return len(slices.DeleteFunc(w.Records(), func(r harness.Record) bool { return r.Event != "joined" })) == 2
	})
	resume()
	first.Result().OK()
	second.Result().OK()
	ledger.WantCalls("post_draft", 1)
	issuer.Want("write", 1, 0)

	host.Close()
	books.Top = `limits: [{name: small, tools: ledger.post_entry, sum: args.amount, max: 100, per: 1d}]`
	w.WritePolicy(books.Policy())
	Bookkeeper(w).Wait(large).Refused("limit_exceeded")
	ledger.WantCalls("post_entry", 0)
	issuer.Want("write", 1, 0)
}
