package credentials

import (
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestPeopleReachAServerAsThemselves(t *testing.T) {
	t.Parallel()
	issuer := harness.OIDC(t, harness.OIDCOptions{Scopes: []string{"read", "post"}, People: map[string]harness.Person{
		"dana": {Scopes: []string{"read", "post"}}, "omar": {Scopes: []string{"read"}},
	}})
	w := harness.New(t)
	ledger := w.Ledger("ledger")
	ledger.UseHTTP()
	introspect := func(m harness.Message) string {
		about, _ := issuer.Introspect(strings.TrimPrefix(m.Header.Get("Authorization"), "Bearer "))
		return about
	}
	for tool, scope := range map[string]string{"get_balance": "read", "post_entry": "post"} {
		ledger.OnCall(tool, func(x *harness.Exchange) {
			about := introspect(x.Message)
			if harness.Get(about, "scope") != harness.Quote(scope) || harness.Get(about, "aud") != harness.Quote(ledger.URL) {
				harness.ToolError(harness.Get(about, "sub") + " may not")(x)
				return
			}
			harness.Text(harness.Get(about, "sub") + harness.Get(about, "authorization_details"))(x)
		})
	}
	exchange := func(scope string) string {
		return `{exchange: {issuer: "` + issuer.Issuer + `", client_id: gateway, client_secret: "${env:SECRET}", resource: "` + ledger.URL + `", scopes: ` + scope + `} }`
	}
	w.Env = []string{"SECRET=" + harness.ClientSecret, "NORTH=" + TenantToken("north")}
	w.TrustConfig(`
		approvers:
		  lena: {key: {{key "lena"}}, oidc: none}
		agents: {north: {token: "${env:NORTH}"}}
		issuers: [{name: corp, issuer: "` + issuer.Issuer + `"}]
		approval: {wait: 0s}
		servers:
		  ledger:
		    {{launch "ledger"}}
		    credentials:
		      read: ` + exchange("read") + `
		      write: ` + exchange("post") + `
		    tools: {get_*: read, post_entry: {class: act, show: [amount]}}
		rules: [{name: small, allow: ledger.post_entry, when: args.amount < 100}]`)
	gateway := w.Serve()
	danas, _ := issuer.Tokens("dana", gateway.URL+"/mcp", "writehold")
	omars, _ := issuer.Tokens("omar", gateway.URL+"/mcp", "writehold")
	dana, omar := gateway.Connect("/mcp/ledger", danas), gateway.Connect("/mcp/ledger", omars)

	harness.Contains(t, dana.Call("get_balance", `{}`).OK().Text, `"dana"`)
	harness.Contains(t, omar.Call("get_balance", `{}`).OK().Text, `"omar"`)
	posted := dana.Call("post_entry", `{"amount":5,"memo":"private"}`).OK()
	harness.Contains(t, posted.Text, `"dana"`, `"identifier":"`+posted.Call.ID+`"`, `"actions":["post_entry"]`, `"amount":5`)
	harness.Lacks(t, posted.Text, "private")
	harness.Contains(t, omar.Call("post_entry", `{"amount":5}`).Text, `"omar" may not`)
	first := ledger.WantCalls("post_entry", 2)[0]
	harness.Eventually(t, "the write's token to be revoked", func() bool { return harness.Get(introspect(first), "active") == "false" })

	t.Log("A held call waits for its requester's token, and an approver who would send it is told so.")
	held := dana.Call("post_entry", `{"amount":500}`).Held()
	w.As("lena", "approve", held, "--send").Exits(1).Says("needs its agent", "exchanged for the agent's own")
	w.As("lena", "approve", held).OK()
	harness.Contains(t, dana.Wait(held).OK().Text, `"dana"`)

	t.Log("An agent that has no token to exchange reaches nothing.")
	gateway.Connect("/mcp/ledger", TenantToken("north")).Call("post_entry", `{"amount":6}`).Refused("credential_unavailable")
	ledger.WantCalls("post_entry", 3)

	seen := w.CLI("audit", "export").OK().Stdout + w.Logs() + dana.Transcript()
	harness.Lacks(t, seen, strings.TrimPrefix(first.Header.Get("Authorization"), "Bearer "), harness.ClientSecret)
	for _, m := range ledger.Received() {
		seen += m.Raw + m.Header.Get("Authorization")
	}
	harness.Lacks(t, seen, danas, omars)
}
