package browser

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/writehold/writehold/e2e/harness"
)

func TestALinkLeadsThroughTheIssuerToTheCall(t *testing.T) {
	b, w := chromium(t)(), harness.New(t)
	provider := harness.OIDC(t, harness.OIDCOptions{People: map[string]harness.Person{"kim": {Groups: []string{"finance", "platform"}}}})
	ledger := w.Ledger("ledger")
	w.Env = append(w.Env, "SSO_SECRET="+harness.ClientSecret)
	w.TrustConfig(`
		sso: {issuer: "` + provider.Issuer + `", client_id: inbox, client_secret: "${env:SSO_SECRET}", approvers: finance, admins: platform}
		approval: {wait: 0s}
		agents: {coder: {for: omar@example.com, token: "` + fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(agentToken("coder")))) + `"}}
		servers: {ledger: { {{launch "ledger"}}, allow_unsandboxed: true, tools: {post_entry: {class: act, show: [amount]}}}}`)
	gateway := w.Serve("--anonymous")
	host := gateway.Connect("/mcp/ledger", "")
	id := host.Call("post_entry", `{"amount":500,"memo":"rent"}`).Held()

	b.open(gateway.URL + "/calls/" + id)
	b.sees("#sign-in", "company account")
	b.inspect("sso-door")
	b.click("#sign-in button")
	b.until(find("[name=login]"))
	b.fill("[name=login]", "kim\r")
	b.until(find("#approve"))
	b.sees("#approver", "kim@example.com")
	b.sees(".timeline", "Opened by kim@example.com")
	b.inspect("sso-call")
	// A token is the browser's name, a dot, and a sealed login, which alone is longer than this.
	kept := b.eval("document.cookie + Object.values(localStorage) + Object.values(sessionStorage)")
	if len(kept) > 40 || strings.Contains(kept, ".") {
		t.Errorf("the browser stores %q", kept)
	}
	b.click("#approve")
	b.sees("#toast", "Approved")
	host.Wait(id).OK()
	ledger.WantCalls("post_entry", 1)
	host.Call("post_entry", `{"amount":777,"memo":"more"}`).Held()
	b.sees("#queue", "777")

	looksAtTheFleet(t, b, gateway.URL, agentToken("coder"))

	// A page that is loaded afresh has no token, and goes to the issuer by itself.
	b.eval(`location.assign("/tools")`)
	b.until(find("[name=login]"))
	b.fill("[name=login]", "kim\r")
	b.until(find("#freeze"))
	b.click("#freeze")
	b.sees("#page", "Frozen: every agent")
	b.inspect("sso-frozen")
	b.click("#sign-out")
	b.sees("#sign-in", "Sign in")
}
