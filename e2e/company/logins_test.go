package company

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// An office has a notebook behind a gateway with single sign-on. Dana is its admin and approver, and the others have
// no role. Each has an agent named after them, whose token is TenantToken of their name.
type office struct {
	*harness.World
	provider *harness.Provider
	notes    *notebook
	gateway  *harness.Gateway
}

func newOffice(t testing.TB, people ...string) *office {
	accounts, agents := map[string]harness.Person{"dana": {}}, ""
	for _, name := range people {
		accounts[name] = harness.Person{}
		agents += fmt.Sprintf("\n  %s-agent: {for: %[1]s@example.com, token: \"sha256:%x\"}",
			name, sha256.Sum256([]byte(TenantToken(name))))
	}
	o := &office{World: harness.New(t)}
	o.provider = harness.OIDC(t, harness.OIDCOptions{People: accounts, Scopes: []string{"notes"}})
	o.notes = newNotebook(t, o.provider)
	o.Env = append(o.Env, "SSO_SECRET="+harness.ClientSecret, "CRON="+TenantToken("cron"))
	o.Signed(`
		approvers:
		  dana: {key: {{key "dana"}}, oidc: dana@example.com}
		  lena: {key: {{key "lena"}}, oidc: none}
		admins: {approvers: [dana], quorum: 1}
		removed: [gone@example.com]
		sso: {issuer: "` + o.provider.Issuer + `", client_id: inbox, client_secret: "${env:SSO_SECRET}", approvers: leads}
		issuers: [{name: corp, issuer: "` + o.provider.Issuer + `"}]
		agents:
		  cron: {token: "${env:CRON}"}` + agents + `
		approval: {wait: 0s}
		servers:
		  notes:
		    url: ` + o.notes.URL + `
		    tools:
		      get_note: read
		      set_note: {class: act, preview: {tool: get_note}, undo: {tool: set_note, restore: [text]}}`)

	// This login is as an earlier release made it, for everybody.
	login := o.Spawn(o.Argv("login", "notes", "--no-browser")...)
	address := login.Await("the address", func(m harness.Message) bool { return strings.Contains(m.Raw, "/auth?") })
	page, err := http.Get(o.provider.SignIn("dana", strings.TrimSpace(address.Raw)))
	if err != nil || page.Body.Close() != nil || login.ExitCode() != 0 {
		t.Fatal("the login failed: ", err, login.Stderr())
	}
	o.As("dana", "trust", "notes").OK()
	o.gateway = o.Serve()
	return o
}

func (o *office) tab() *loginsTab {
	return &loginsTab{t: o.T, origin: o.gateway.URL, replica: o.gateway.URL, server: "notes", provider: o.provider}
}

// connected returns the tab of a person who has signed in, and connected their account.
func (o *office) connected(person string) *loginsTab {
	o.T.Helper()
	b := o.tab()
	b.must(b.signIn(person, ""))
	b.connect(person)
	return b
}

func (o *office) agent(person string) *harness.Host {
	return o.gateway.Connect("/mcp/notes", TenantToken(person))
}

func TestEachPersonReachesAServerWithTheirOwnLogin(t *testing.T) {
	t.Parallel()
	o := newOffice(t, "kim", "raj", "omar")
	replica := o.Serve("--public-url", o.gateway.URL)
	kimsToken, _ := o.provider.Tokens("kim", o.gateway.URL+"/mcp", "writehold")
	kim, omar := o.gateway.Connect("/mcp/notes", kimsToken), o.agent("omar")
	raj := replica.Connect("/mcp/notes", TenantToken("raj"))
	const lacks = "credential_unavailable"

	t.Log("Dana's login serves nobody else, and everybody is told what to do.")
	kimsQuery := "for=kim%40example.com&server=notes"
	harness.Contains(t, kim.Call("get_note", `{}`).Refused(lacks).Text,
		o.gateway.URL+"/logins?"+kimsQuery, "`oauth: {account: shared}`", "Nothing was sent")
	harness.Contains(t, o.agent("cron").Call("get_note", `{}`).Refused(lacks).Text, "cron acts for nobody")
	harness.Contains(t, kim.Tools()["set_note"], "text")
	harness.Contains(t, o.gateway.Connect("/mcp", TenantToken("omar")).Tools()["notes__set_note"], "text")
	o.CLI("doctor").Exits(1).Says("`oauth: {account: shared}`")
	Want(t, "what the server was asked", o.notes.take(), "")

	t.Log("The link lets in neither her agent nor another person.")
	intruder := o.tab()
	intruder.Pass = kimsToken
	harness.Contains(t, intruder.try("/logins/connect?"+kimsQuery, url.Values{"server": {"notes"}}), "Sign in first")
	harness.Contains(t, intruder.signIn("raj", kimsQuery), "is for kim@example.com")

	t.Log("Kim has no role, begins on one replica and finishes on another.")
	kims := o.tab()
	kims.must(kims.signIn("kim", kimsQuery))
	harness.Contains(t, kims.try("/api/freeze", nil), "401")
	kims.begin()
	kims.replica = replica.URL
	kims.must(kims.finish(kims.answer("kim")))
	rajs := o.connected("raj")

	t.Log("Omar follows a link that Raj has passed on, and hands back where it led. Nobody gets his account.")
	rajs.begin()
	omarsAnswer := rajs.answer("omar")
	harness.Contains(t, o.tab().finish(omarsAnswer), "Nothing was connected")
	harness.Contains(t, rajs.finish(omarsAnswer), "Nothing was connected")

	for name, host := range map[string]*harness.Host{"kim": kim, "raj": raj} {
		harness.Contains(t, host.Call("get_note", `{}`).OK().Text, "the secret of "+name)
		harness.Contains(t, host.Request("resources/read", `{"uri":"note://mine"}`).Raw, "the secret of "+name)
		harness.Contains(t, host.Request("prompts/get", `{"name":"recall"}`).Raw, "the secret of "+name)
		Want(t, "what the server was asked", o.notes.take(), fmt.Sprintf("%s get_note, %[1]s resource, %[1]s prompt", name))
	}

	t.Log("The same write is two calls, each previewed as its person. The third gets neither.")
	const write = `{"text":"lunch"}`
	kimsCall, rajsCall := kim.Call("set_note", write).Held(), raj.Call("set_note", write).Held()
	omar.Call("set_note", write).Refused(lacks)
	omar.Call("get_note", `{}`).Refused(lacks)
	omar.Wait(kimsCall).Refused("unknown_call")
	harness.Contains(t, omar.Request("resources/read", `{"uri":"note://mine"}`).Raw, lacks, "for=omar")
	harness.Contains(t, omar.Request("resources/list", `{}`).Raw, lacks)
	Want(t, "what the server was asked", o.notes.take(), "kim get_note, raj get_note")
	Want(t, "the calls that wait", len(o.Pending()), 2)

	t.Log("A call that is sent without its agent, and its undo, go as its person, though a `run` has Dana's login.")
	local := o.Run("notes")
	harness.Contains(t, local.Call("get_note", `{}`).OK().Text, "the secret of dana")
	o.notes.take()
	kim.Close()
	o.As("dana", "approve", kimsCall, "--send").OK()
	o.AwaitState(kimsCall, "succeeded")
	o.As("dana", "undo", kimsCall).OK()
	harness.Eventually(t, "the undo", func() bool {
		return strings.Contains(o.agent("kim").Call("get_note", `{}`).Text, "the secret of kim")
	})
	seen := o.notes.take()
	Want(t, "Kim's writes", strings.Count(seen, "kim set_note"), 2)
	harness.Lacks(t, seen, "dana", "raj")

	t.Log("An approval outlasts a login.")
	rajs.must(rajs.try("/logins/disconnect", url.Values{"server": {"notes"}}))
	harness.Contains(t, rajs.Page, "its issuer has revoked it", "Not connected")
	o.As("dana", "approve", rajsCall).OK()
	harness.Contains(t, raj.Wait(rajsCall).Refused(lacks).Text, "the approval still stands")
	harness.Lacks(t, o.notes.take(), "set_note")
	rajs.connect("raj")
	raj.Wait(rajsCall).OK()
	Want(t, "Raj's writes", strings.Count(o.notes.take(), "raj set_note"), 1)

	t.Log("An admin's link works once, under its person's name alone.")
	o.As("lena", "login", "notes", "--gateway", o.gateway.URL, "--for", "omar@example.com").Exits(1).Says("for admins")
	o.As("dana", "login", "notes", "--gateway", o.gateway.URL, "--for", "gone@example.com").Exits(1).Says("removed")
	printed := o.As("dana", "login", "notes", "--gateway", o.gateway.URL, "--for", "omar@example.com").OK().Stdout
	code, omars := regexp.MustCompile(`#link=(\w+)`).FindStringSubmatch(printed)[1], o.tab()
	open := func(name string) string { return omars.try("/logins/link", url.Values{"code": {code}, "name": {name}}) }
	harness.Contains(t, open("kim@example.com"), "not for that name")
	omars.must(open("Omar@example.com"))
	harness.Contains(t, open("omar@example.com"), "has been used")
	harness.Lacks(t, omar.Transcript(), "the secret of", "lunch", "eyJ")
	o.CLI("freeze", "--person", "dana").OK() // whoever has her key could have made that link, and opened it
	harness.Contains(t, omars.try("/logins/connect", url.Values{"server": {"notes"}}), "made this link, and is frozen")
	o.As("dana", "unfreeze").OK()
	omars.connect("omar")
	harness.Contains(t, omar.Call("get_note", `{}`).OK().Text, "the secret of omar")
	o.As("dana", "login", "notes", "--gateway", o.gateway.URL, "--for", "omar@example.com", "--logout").OK()
	omar.Call("set_note", write).Refused(lacks)
	Want(t, "logins on the record", len(RecordsOf(o.World, "login_made")), 4)
	Want(t, "their ends on the record", len(RecordsOf(o.World, "login_ended")), 2)
	harness.Lacks(t, o.CLI("audit", "export").OK().Stdout+o.Logs(), "eyJ", code)

	t.Log("One account for all is said in the policy.")
	o.EditPolicy("    tools:", "    oauth: {account: shared}\n    tools:")
	o.EditPolicy("servers:", "servers:\n  diary: {url: "+o.notes.URL+
		", shared: true, oauth: {scopes: [notes]}, tools: {get_note: read}}")
	o.As("dana", "apply").OK()
	harness.Eventually(t, "the shared login", func() bool {
		return strings.Contains(omar.Call("get_note", `{}`).Text, "the secret of dana")
	})

	t.Log("Without a login in the store, an admin's own lists a server's tools. No connection is shared.")
	trust := []string{"trust", "diary", "--gateway", o.gateway.URL}
	kims.server = "diary"
	kims.connect("kim")
	o.As("dana", trust...).Exits(1).Says("writehold login diary --gateway")
	danas := o.tab()
	danas.server = "diary"
	danas.must(danas.signIn("dana", ""))
	danas.connect("dana")
	o.As("dana", trust...).OK()
	o.CLI("doctor").Says("was not listed: each person has a login of their own")
	diary := o.gateway.Connect("/mcp/diary", kimsToken)
	harness.Contains(t, diary.Call("get_note", `{}`).OK().Text, "the secret of kim")
	o.gateway.Connect("/mcp/diary", TenantToken("raj")).Call("get_note", `{}`).Refused(lacks)

	t.Log("A session does not outlive the account that opened it.")
	kims.connect("raj")
	diary.Call("set_note", write).Held() // a write looks at the login afresh
	harness.Contains(t, diary.Call("get_note", `{}`).OK().Text, "lunch")
}
