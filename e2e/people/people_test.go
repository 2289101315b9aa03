package people

import (
	"encoding/json"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// A company is two replicas of serve behind a balancer that gives each request to the next.
type company struct {
	*harness.World
	balancer *httptest.Server
	replicas [2]*harness.Gateway
}

func newCompany(w *harness.World, start func(http.Handler) *httptest.Server) *company {
	c := &company{World: w}
	var turn atomic.Int64
	var targets [2]atomic.Pointer[url.URL]
	c.balancer = start(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(targets[turn.Add(1)%2].Load())
		r.Out.Host = r.In.Host
	}})
	w.T.Cleanup(c.balancer.Close)
	for i := range c.replicas {
		c.replicas[i] = w.Serve("--public-url", c.balancer.URL)
		target, _ := url.Parse(c.replicas[i].URL)
		targets[i].Store(target)
	}
	return c
}

// ask makes a request as the inbox's page would. A form makes it a POST.
func (c *company) ask(status int, token, path string, form url.Values) string {
	c.T.Helper()
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	r, _ := http.NewRequestWithContext(c.T.Context(), method, c.balancer.URL+path, strings.NewReader(form.Encode()))
	r.Header = http.Header{"Origin": {c.balancer.URL}, "Authorization": {"Bearer " + token}, "Content-Type": {"application/x-www-form-urlencoded"}}
	response, err := c.balancer.Client().Do(r)
	if err != nil {
		c.T.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	if response.StatusCode != status {
		c.T.Fatalf("%s: status %d, want %d: %.500s", path, response.StatusCode, status, text)
	}
	return string(text)
}

// visit goes to the issuer, and returns the form that the page comes back with.
func (c *company) visit(provider *harness.Provider, person string) url.Values {
	var departure struct{ URL, Ticket string }
	json.Unmarshal([]byte(c.ask(200, "", "/api/challenge", url.Values{})), &departure)
	harness.Contains(c.T, departure.URL, "code_challenge_method=S256")
	_, answer, _ := strings.Cut(provider.SignIn(person, departure.URL), c.balancer.URL+"/callback?")
	return url.Values{"ticket": {departure.Ticket}, "answer": {answer}}
}

func (c *company) signIn(proof url.Values) (token string) {
	c.T.Helper()
	json.Unmarshal([]byte(c.ask(200, "", "/api/sign-in", proof)), &token)
	return token
}

var shownCall = regexp.MustCompile(`name="call" value="([^"]+)"`)

func (c *company) approve(token, id string) string {
	c.T.Helper()
	shown := shownCall.FindStringSubmatch(c.ask(200, token, "/ui/calls/"+id, nil))
	return c.ask(200, token, "/api/decide", url.Values{"call": {shown[1]}, "verdict": {"approve"}})
}

const agentToken = "the-token-of-the-bookkeeper-which-is-long-enough"

func TestPeopleSignInOnOneReplicaAndDecideOnAnother(t *testing.T) {
	t.Parallel()
	finance := []string{"finance", "book club"}
	provider := harness.OIDC(t, harness.OIDCOptions{People: map[string]harness.Person{
		"dana": {Groups: finance}, "kim": {Groups: finance}, "omar": {Groups: finance}, "guest": {},
		"eve": {Groups: finance, Claims: map[string]any{"email": "dana@example.com", "email_verified": false}},
	}})
	w := harness.New(t)
	ledger := w.Ledger("ledger")
	w.Env = append(w.Env, "SSO_SECRET="+harness.ClientSecret, "AGENT="+agentToken)
	w.TrustConfig(`
		sso: {issuer: "` + provider.Issuer + `", client_id: inbox, client_secret: "${env:SSO_SECRET}", max_age: 1h, approvers: finance}
		approvers: {dana: {key: {{key "dana"}}, oidc: dana@example.com, groups: finance}}
		admins: {quorum: 1}
		agents: {bookkeeper: {for: Omar@example.com, token: "${env:AGENT}"}}
		approval: {wait: 0s, approvers: finance, quorum: 2}
		servers: {ledger: { {{launch "ledger"}}, allow_unsandboxed: true, tools: {post_entry: act}}}`)
	c := newCompany(w, httptest.NewServer)

	harness.Contains(t, c.ask(403, "", "/api/sign-in", c.visit(provider, "eve")), "not verified")
	harness.Contains(t, c.ask(403, "", "/api/sign-in", c.visit(provider, "guest")), "no group that has a role")
	kims, danas := c.visit(provider, "kim"), c.visit(provider, "dana")
	c.ask(403, "", "/api/sign-in", url.Values{"ticket": kims["ticket"], "answer": danas["answer"]})
	kim, dana, omar := c.signIn(kims), c.signIn(danas), c.signIn(c.visit(provider, "omar"))
	c.ask(403, "", "/api/sign-in", kims)
	c.ask(401, agentToken, "/ui/queue", nil)
	c.ask(401, kim, "/mcp/ledger", url.Values{})

	before := c.ask(200, kim, "/api/changes", nil)
	host := c.replicas[0].Connect("/mcp/ledger", agentToken)
	id := host.Call("post_entry", Entry).Held()
	harness.Lacks(t, c.ask(200, kim, "/api/changes?seen="+strings.Trim(before, "\"\n"), nil), before)
	harness.Contains(t, c.approve(omar, id), "acts for them")
	w.As("dana", "approve", id, "--gateway", c.balancer.URL).OK().Says("2 of dana, the group finance")
	harness.Contains(t, c.approve(dana, id), "Nothing has been sent. It needs the approval of 2 of")
	harness.Contains(t, c.approve(kim, id), "Approved")
	host.Wait(id).OK()
	ledger.WantCalls("post_entry", 1)

	// An approval lasts only as long as the policy takes its issuer.
	second := host.Call("post_entry", `{"amount":7,"memo":"tea"}`).Held()
	c.approve(dana, second)
	harness.Contains(t, c.approve(kim, second), "Approved")
	c.ask(200, dana, "/api/sign-out", url.Values{})
	for range c.replicas {
		c.ask(401, dana, "/ui/queue", nil)
	}
	w.WritePolicy(strings.NewReplacer(provider.Issuer, provider.Issuer+"/other", "servers: {", "servers: {added: {"+ledger.Launch()+", allow_unsandboxed: true}, ").Replace(w.ReadFile(w.Config)))
	harness.Eventually(t, "the new policy", func() bool {
		status, _ := c.replicas[0].Post("/mcp/added", agentToken, nil, InitializeRequest)
		return status != http.StatusNotFound
	})
	host.Wait(second).Refused("policy_changed")
	ledger.WantCalls("post_entry", 1)

	export := w.CLI("audit", "export").OK().Stdout
	harness.Contains(t, export, `"viewer":{"name":"kim@example.com","via":"sso"}`, `"viewer":{"name":"dana","via":"key"}`, `\"groups\":[\"finance\"]`)
	harness.Lacks(t, export+w.Logs(), "book club", harness.ClientSecret, kim)
}

func TestApproversWorkOnARemoteGatewayWithTheirKeys(t *testing.T) {
	w, ledger := Books{Approval: "{wait: 0s, approvers: finance}", Prepare: func(w *harness.World, _ *harness.Ledger) {
		w.Env = append(w.Env, "AGENT="+agentToken)
	}}.Open(t)
	w.EditPolicy("bookkeeper: {for: omar", `bookkeeper: {token: "${env:AGENT}", for: omar`)
	c := newCompany(w, httptest.NewTLSServer)
	host := c.replicas[0].Connect("/mcp/ledger", agentToken)
	id, unwanted := host.Call("post_draft", Draft).Held(), host.Call("post_entry", Entry).Held()
	c.ask(401, agentToken, "/api/v1/calls", nil)

	laptop := harness.New(t) // with no policy and no store
	ca := filepath.Join(laptop.Dir, "ca.pem")
	laptop.WriteFile(ca, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.balancer.Certificate().Raw})))
	laptop.Env = append(laptop.Env, "WRITEHOLD_GATEWAY="+c.balancer.URL)
	dana := func(args ...string) harness.Output {
		return laptop.CLI(append(args, "--key", w.Key("dana"), "--ca", ca)...)
	}
	laptop.CLI("pending", "--key", w.Key("dana")).Exits(1).Says("--ca FILE")
	for _, args := range [][]string{{"pending", "--json"}, {"show", id, "--json"}} {
		Want(t, "the remote "+args[0], dana(args...).OK().Stdout, w.CLI(args...).OK().Stdout)
	}
	dana("approve", id).Exits(1).Says("terminal")
	dana("approve", id, "--yes").OK().Says("Northwind", "Approved")
	dana("reject", unwanted, "--yes", "--reason", "Not this month.").OK()
	host.Wait(id).OK()
	host.Wait(unwanted).Refused("rejected")
	ledger.WantCalls("post_draft", 1)
	ledger.WantCalls("post_entry", 0)
	opened := w.RecordsWhere(func(r harness.Record) bool { return r.CallID == id && r.Event == "opened" })
	Want(t, "the number of openings, by dana's key and by this OS user", len(opened), 2)
}
