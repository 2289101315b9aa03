package credentials

import (
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// knock returns the status, challenge and body that a request with a token meets.
func knock(t *testing.T, method, url, token string) string {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(InitializeRequest))
	request.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer " + token}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.Status + "\n" + response.Header.Get("WWW-Authenticate") + "\n" + string(body)
}

func TestAgentsWithAnIssuersTokens(t *testing.T) {
	t.Parallel()
	issuer := harness.OIDC(t, harness.OIDCOptions{People: map[string]harness.Person{
		"dana": {Groups: []string{"treasury"}}, "omar": {}, "ines": {Groups: []string{"treasury", "interns"}},
	}})
	w := harness.New(t)
	ledger := w.Ledger("ledger")
	w.TrustConfig(`
		approvers:
		  dana: {key: {{key "dana"}}, oidc: dana@example.com}
		  lena: {key: {{key "lena"}}, oidc: none}
		issuers:
		  - {name: corp, issuer: "` + issuer.Issuer + `", scopes: writehold}
		  - {name: jobs, issuer: "` + issuer.Issuer + `", kind: workload, require: {sub: workload}}
		approval: {wait: 0s}
		servers:
		  ledger:
		    {{launch "ledger"}}
		    tools: {get_*: read}
		rules:
		  - {name: patient, ask: ledger.press_key, wait: 1h}
		  - {name: treasury-only, deny: ledger.send_payment, when: '!("treasury" in groups) || "interns" in groups'}`)
	gateway := w.Serve()
	endpoint := gateway.URL + "/mcp/ledger"
	tokenOf := func(person string) string {
		token, _ := issuer.Tokens(person, endpoint, "writehold")
		return token
	}
	danas := tokenOf("dana")

	t.Log("A host is led to the issuer, and only a token for this endpoint gets in.")
	metadata := gateway.URL + "/.well-known/oauth-protected-resource/mcp/ledger"
	harness.Contains(t, knock(t, "POST", endpoint, ""), "401", `resource_metadata="`+metadata+`", scope="writehold"`)
	harness.Contains(t, knock(t, "GET", metadata, ""), `"resource":"`+endpoint+`"`, `"authorization_servers":["`+issuer.Issuer+`"]`)
	narrow, idToken := issuer.Tokens("dana", endpoint)
	elsewhere, _ := issuer.Tokens("dana", "https://other.example/mcp", "writehold")
	harness.Contains(t, knock(t, "POST", endpoint, narrow), "403", `error="insufficient_scope"`, `scope="writehold"`)
	spliced := danas[:strings.LastIndex(danas, ".")] + narrow[strings.LastIndex(narrow, "."):]
	for _, token := range []string{idToken, elsewhere, spliced} {
		harness.Contains(t, knock(t, "POST", endpoint, token), "401", `error="invalid_token"`)
	}
	harness.Contains(t, knock(t, "POST", gateway.URL+"/mcp", danas), "401", "audience")

	t.Log("Rules see the token's groups, and one agent cannot see, join or collect another's call.")
	dana, omar := gateway.Connect("/mcp/ledger", danas), gateway.Connect("/mcp/ledger", tokenOf("omar"))
	job := gateway.Connect("/mcp/ledger", issuer.WorkloadToken(gateway.URL+"/mcp"))
	omar.Call("send_payment", `{}`).Refused("policy_denied")
	payment := dana.Call("send_payment", `{}`).Held()
	entry := dana.Call("post_entry", `{"amount":5}`).Held()
	if omar.Call("post_entry", `{"amount":5}`).Held() == entry || job.Call("post_entry", `{"amount":5}`).Held() == entry {
		t.Error("another requester joined dana's call")
	}
	w.As("dana", "approve", payment).Exits(1)
	w.As("lena", "approve", payment).OK()
	omar.Wait(payment).Refused("unknown_call")
	job.Wait(payment).Refused("unknown_call")
	ledger.WantCalls("send_payment", 0)

	t.Log("A later token of the same person collects it, here through connect.")
	laptop := harness.New(t)
	tokenFile := filepath.Join(laptop.Dir, "token")
	laptop.WriteFile(tokenFile, "\uFEFF"+tokenOf("dana")+"\r\n")
	relayed := laptop.Spawn(laptop.Argv("connect", endpoint, "--token-file", tokenFile)...).Speak("2025-11-25", "{}")
	relayed.Wait(payment).OK()
	ledger.WantCalls("send_payment", 1)
	laptop.WriteFile(tokenFile, elsewhere)
	harness.Contains(t, relayed.Request("tools/call", `{"name":"get_balance"}`).Raw, "audience", "Nothing was sent")

	t.Log("A person logs in once, and their host needs no token.")
	flags := []string{"connect", endpoint, "--client-id", harness.CLIClient}
	login := laptop.Start(append(flags, "--login", "--no-browser")...)
	var page string
	harness.Eventually(t, "the sign-in page's address", func() bool {
		page = regexp.MustCompile(`http://\S+\n`).FindString(login.Stderr())
		return page != ""
	})
	knock(t, "GET", issuer.SignIn("ines", strings.TrimSpace(page)), "")
	if code := login.ExitCode(); code != 0 {
		t.Fatalf("the login ended with %d", code)
	}
	ines := laptop.Spawn(laptop.Argv(flags...)...).Speak(harness.Modern, "{}")
	ines.Call("get_balance", `{}`).OK()
	ines.Call("send_payment", `{}`).Refused("policy_denied")

	record := w.CLI("audit", "export").OK().Stdout
	harness.Contains(t, record, `"agent":"corp:cli","acting_for":"dana"`, `"acting_for":"omar@example.com"`, `"agent":"jobs:workload"`, `"acting_groups":["treasury"]`)
	harness.Lacks(t, record+w.Logs()+laptop.Logs()+ledger.Transcript(), danas, elsewhere)

	t.Log("A request that is waiting ends when the policy no longer takes its token.")
	waiting := dana.Begin("press_key", `{}`)
	harness.Eventually(t, "the call to be held", func() bool {
		return slices.ContainsFunc(w.Pending(), func(c harness.Call) bool { return c.Tool == "press_key" })
	})
	w.EditPolicy("scopes: writehold", "scopes: writehold, require: {email: nobody}")
	waiting.Result().Held()
	harness.Contains(t, knock(t, "POST", endpoint, danas), "401", "email")
}

func TestRulesFollowATokensGroups(t *testing.T) {
	t.Parallel()
	issuer := harness.OIDC(t, harness.OIDCOptions{People: map[string]harness.Person{
		"omar": {Groups: []string{"treasury"}}, "omar-later": {Claims: map[string]any{"email": "omar@example.com"}},
	}})
	w := harness.New(t)
	ledger := w.Ledger("ledger")
	w.TrustConfig(`
		approvers:
		  lena: {key: {{key "lena"}}, oidc: lena@example.com, groups: treasury}
		sso: {issuer: "` + issuer.Issuer + `", client_id: inbox}
		issuers: {name: corp, issuer: "` + issuer.Issuer + `"}
		approval: {wait: 0s}
		servers: {ledger: { {{launch "ledger"}}, allow_unsandboxed: true, tools: {post_entry: act}}}
		rules:
		  - {name: treasury-only, deny: ledger.post_entry, when: '!("treasury" in groups)'}`)
	gateway := w.Serve()
	hostOf := func(person string) *harness.Host {
		token, _ := issuer.Tokens(person, gateway.URL+"/mcp", "writehold")
		return gateway.Connect("/mcp/ledger", token)
	}
	id := hostOf("omar").Call("post_entry", Entry).Held()
	w.As("lena", "approve", id).OK()

	t.Log("Explain and replay take groups from the record, a flag, and the entry that lists the person.")
	w.CLI("policy", "explain", id).OK().Says("does not match")
	w.CLI("policy", "explain", "ledger.post_entry", "--groups", "treasury").OK().Says("does not match")
	w.CLI("policy", "explain", "ledger.post_entry", "--for", "Lena@example.com").OK().Says("does not match")

	edited := filepath.Join(w.Dir, "edited.yaml")
	w.WriteFile(edited, strings.Replace(w.ReadFile(w.Config), `!("treasury" in groups)`, `"treasury" in groups`, 1))
	Want(t, "the calls that replay tightens", harness.Get(w.CLI("policy", "replay", edited, "--json").OK().Stdout, "tightened"), "1")

	t.Log("Somebody who has left the group cannot collect what was approved.")
	hostOf("omar-later").Wait(id).Refused("policy_changed")
	ledger.WantCalls("post_entry", 0)

	w.CLI("approver", "add", "kim", "--no-key", "--oidc", "kim@example.com").OK()
	harness.Contains(t, w.ReadFile(w.Config), "kim: {oidc: [kim@example.com]}")
}
