package browser

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// A setup is one way in which a team runs `serve`. Without sso, people have passkeys.
type setup struct{ sso, postgres, nginx bool }

var (
	withPasskeys = setup{}
	// inProduction is two replicas on PostgreSQL behind nginx, with single sign-on.
	inProduction = setup{sso: true, postgres: true, nginx: true}
)

// inEveryTeam runs a scenario twice: with passkeys behind nginx on a phone, and inProduction on a desktop.
// Between them they have each way to sign in, each store and each size. The scenario calls start.
func inEveryTeam(t *testing.T, scenario func(t *testing.T, w *team, open func() *tab)) {
	t.Helper()
	atBothSizes(t, func(t *testing.T, open func() *tab) {
		s := inProduction
		if strings.HasSuffix(t.Name(), phone.name) {
			s = setup{nginx: true}
		}
		scenario(t, newTeam(t, s), open)
	})
}

// A team is a World with gateways that serve an inbox. Its approvers are dana, lena and omar, and dana is the admin.
// The agents coder and bookkeeper act for omar. With sso there are also audrey, an auditor, and lana, an approver
// without an entry.
type team struct {
	*harness.World
	setup
	URL string // of the inbox

	proxy    *harness.NginxServer
	gateways []*harness.Gateway
	flags    [][]string // that start each gateway again where it was
}

func newTeam(t *testing.T, s setup) *team {
	t.Helper()
	w := &team{World: harness.New(t), setup: s}
	if s.postgres {
		w.OnPostgres()
	}
	if s.nginx {
		w.proxy = harness.Nginx(t)
		w.URL = w.proxy.URL
	}
	return w
}

func agentToken(agent string) string { return "wh_" + strings.Repeat(agent, 8) }

// people returns the part of the policy that says who is who.
func (w *team) people() string {
	text := `
		approvers:
		  dana: {key: {{key "dana"}}, oidc: dana@example.com}
		  lena: {key: {{key "lena"}}, oidc: lena@example.com}
		  omar: {key: {{key "omar"}}, oidc: omar@example.com}
		admins: {approvers: [dana], quorum: 1}
		agents:`
	for _, agent := range []string{"coder", "bookkeeper"} {
		digest := sha256.Sum256([]byte(agentToken(agent)))
		text += fmt.Sprintf("\n  %s: {for: omar, token: \"sha256:%x\"}", agent, digest)
	}
	if !w.sso {
		return text + "\n"
	}
	approver := harness.Person{Groups: []string{"finance"}}
	provider := harness.OIDC(w.T, harness.OIDCOptions{InboxURL: w.URL, People: map[string]harness.Person{
		"dana": {Groups: []string{"finance", "platform"}}, "lena": approver, "omar": approver, "lana": approver,
		"audrey": {Groups: []string{"audit"}}, "dnaa": approver, // whom the inbox takes for a misspelt dana
	}})
	w.Env = append(w.Env, "SSO_SECRET="+harness.ClientSecret)
	return text + `
		sso:
		  issuer: "` + provider.Issuer + `"
		  client_id: inbox
		  client_secret: "${env:SSO_SECRET}"
		  approvers: finance
		  admins: platform
		  auditors: audit
	`
}

var (
	launchLine = regexp.MustCompile(`(?m)^\t*( +)(\{\{launch "[^"]+"\}\}|command: .*)$`)
	inboxLine  = regexp.MustCompile(`the inbox is at http://localhost:(\d+)`)
)

// start signs a policy that leaves out who is who, as World.Signed does, and starts the gateways.
func (w *team) start(policy string) *team {
	w.T.Helper()
	if w.sso {
		policy = launchLine.ReplaceAllString(policy, "$0\n${1}allow_unsandboxed: true")
	}
	w.Signed(w.people() + policy)
	var upstreams []string
	switch {
	case w.sso && w.nginx:
		upstreams = append(upstreams, w.serve("--behind-proxy", "--public-url", w.URL))
		if w.postgres {
			upstreams = append(upstreams, w.serve("--behind-proxy", "--public-url", w.URL))
		}
	case w.sso:
		w.URL = "http://" + w.serve()
	default:
		upstreams = append(upstreams, w.serveForPasskeys())
	}
	if w.nginx {
		w.proxy.Point(upstreams...)
	}
	return w
}

// serve starts a gateway, and returns its HOST:PORT.
func (w *team) serve(flags ...string) string {
	w.T.Helper()
	gateway := w.Serve(flags...)
	listen := strings.TrimPrefix(gateway.URL, "http://")
	w.gateways, w.flags = append(w.gateways, gateway), append(w.flags, append(flags, "--listen", listen))
	return listen
}

// serveForPasskeys starts a gateway, and returns the HOST:PORT of its inbox.
func (w *team) serveForPasskeys() string {
	w.T.Helper()
	// With --inbox-url a gateway does not say which port it took, so a first one finds a free port.
	first := w.Serve("--inbox", "localhost:0")
	port := inboxLine.FindStringSubmatch(first.Stderr())[1]
	first.Kill()
	if !w.nginx {
		w.URL = "http://localhost:" + port
	}
	w.serve("--inbox", "localhost:"+port, "--inbox-url", w.URL)
	return "127.0.0.1:" + port
}

// stop kills the gateways. Nginx stays, and answers 502.
func (w *team) stop() {
	for _, gateway := range w.gateways {
		gateway.Kill()
	}
}

// restart starts the gateways again at their addresses. Agents have to connect again.
func (w *team) restart() {
	w.T.Helper()
	w.stop()
	for i, flags := range w.flags {
		w.gateways[i] = w.Serve(flags...)
	}
}

// agent connects coder or bookkeeper to a server.
func (w *team) agent(name, server string) *harness.Host {
	w.T.Helper()
	return w.gateways[0].Connect("/mcp/"+server, agentToken(name))
}

// signIn takes a person to a path of the inbox, in the way that the setup has.
func (w *team) signIn(b *tab, person, path string) *tab {
	b.t.Helper()
	if !w.sso {
		b.enrol(w.World, person)
	}
	b.open(w.URL + path)
	b.click("#sign-in button")
	if w.sso {
		b.fill("[name=login]", person+"\r")
	}
	b.signedInAs(person)
	return b
}

func TestATeamApprovesInEverySetup(t *testing.T) {
	inEveryTeam(t, func(t *testing.T, w *team, open func() *tab) {
		ledger := w.Ledger("ledger")
		crm := "\n  crm: {url: " + fixture.BehindLogin(t, w.Server("crm")) + ", oauth: {client_id: gateway}}"
		host := w.start(teamLedger+crm).agent("bookkeeper", "ledger")
		id := host.Call("post_entry", `{"amount":5}`).Held()
		b := w.signIn(open(), "lena", "/calls/"+id)
		b.inspect("team-call")
		b.click("#approve")
		w.AwaitState(id, "approved")
		host.Wait(id).OK()
		ledger.WantCalls("post_entry", 1)
		w.connectsAccounts(b)
	})
}

// connectsAccounts goes from Lena's inbox to her logins, and without single sign-on also by a link to Raj's.
func (w *team) connectsAccounts(b *tab) {
	b.t.Helper()
	b.click("#logins")
	b.sees("#sign-in", "Connect your accounts")
	b.click("#sign-in button")
	if w.sso {
		b.until(find("[name=login]") + " || " + find("#login-crm"))
		if b.eval("String(!"+find("#login-crm")+")") == "true" {
			b.fill("[name=login]", "lena\r")
		}
	}
	connect := func(person string) {
		b.sees("#login-crm", "Not connected")
		b.click("#login-crm [data-step=connect]")
		b.sees("#login-crm", "Connected on")
		b.sees("#list h1", "Logins of "+person)
	}
	connect("lena")
	b.inspect("logins")
	b.click("#login-crm [data-step=disconnect]")
	b.sees("#list", "is forgotten")
	if w.sso {
		return
	}
	printed := w.As("dana", "login", "crm", "--gateway", w.gateways[0].URL, "--for", "raj").OK().Stdout
	b.open(strings.TrimSpace(printed[strings.LastIndex(printed, "http"):]))
	b.fill("#name", "lena\r")
	b.sees("#door-error", "not for that name")
	b.inspect("logins-link")
	b.eval(find("#name") + `.value = ""`)
	b.fill("#name", "raj\r")
	connect("raj")
}

// teamLedger is a policy for team.start, in which each write to World.Ledger("ledger") is held.
const teamLedger = `
	approval: {wait: 0s}
	servers:
	  ledger:
	    {{launch "ledger"}}
	    tools: {"get_*": read, "post_*": act, send_payment: act}`
