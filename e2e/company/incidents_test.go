package company

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/auth/agents"
	"github.com/writehold/writehold/internal/testenv"
)

const staffPolicy = `
	approvers:
	  # Finance.
	  dana: {key: {{key "dana"}}, oidc: [dana@example.com, "ci:1"]}
	  omar:   # leaves in May
	    key: {{key "omar"}}
	    oidc: [omar@example.com, "ci:2"]
	  lena: {key: {{key "lena"}}, oidc: [lena@example.com, "ci:3"]}   # part time
	admins: {approvers: [dana, omar], quorum: 1}
	agents:
	  omars: {for: omar, token: "${env:OMARS}"}
	  ravis: {for: ravi@example.com, token: "${env:RAVIS}"}   # not an approver
	issuers:
	  - {name: corp, issuer: "ISSUER/corp", jwks_url: ISSUER, audience: gate}
	  - {name: ci, kind: github, issuer: "ISSUER/ci", jwks_url: ISSUER, audience: gate, require: {repository_owner_id: "7"}}
	approval: {wait: 0s, approvers: [dana, omar, lena]}
	servers:
	  ledger:
	    {{launch "ledger"}}
	    LEDGER
	    tools:
	      get_*: read
	      spend: {class: act, undo: {tool: spend, args: {amount: "-args.amount"}}}
	      post_entry: act
	      close_year: act
	      post_draft: {class: act, preview: {tool: get_draft, args: {id: args.draft_id}}}
	  till: {intents: true, tools: {count: read, refund: act}}
	  shop: {site: [shop.example], SHOP}
	rules:
	  - {name: routine, allow: [ledger.spend, till.refund, shop.POST]}
	  - {name: two, ask: ledger.close_year, quorum: 2}`

const omarsToken, ravisToken = "token-of-omars-agent", "token-of-ravis-agent"

// staff is a gateway that people's agents reach by every way that there is.
type staff struct {
	*harness.World
	t       *testing.T
	ledger  *harness.Ledger
	shop    *harness.Site
	gateway *harness.Proxy
	issuer  string
	signer  jose.Signer
	spent   int
}

func newStaff(t *testing.T, ledgerEntry func(*harness.World) string) *staff {
	t.Parallel()
	w := harness.New(t)
	s := &staff{World: w, t: t, ledger: w.Ledger("ledger")}
	WithTool("spend", "")(w, s.ledger)
	WithTool("close_year", "")(w, s.ledger)
	s.ledger.SetDraft("d1", `{"total":900}`)
	for _, method := range []string{"resources/list", "resources/read", "resources/subscribe", "prompts/get"} {
		s.ledger.OnMethod(method, harness.Reply(`{}`))
	}
	s.shop = w.Site(func(out http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/watch" {
			out.Header().Set("Content-Type", "text/event-stream")
			http.NewResponseController(out).Flush()
			<-r.Context().Done()
		}
	})
	key := jose.JSONWebKey{Key: testenv.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), KeyID: "k",
		Algorithm: "ES256"}
	issuer := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
		json.NewEncoder(out).Encode(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}})
	}))
	t.Cleanup(issuer.Close)
	s.issuer, s.signer = issuer.URL, testenv.Must(jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil))
	w.Env = append(w.Env, "OMARS="+omarsToken, "RAVIS="+ravisToken)
	w.Signed(strings.NewReplacer("ISSUER", s.issuer, "SHOP", s.shop.At(), "LEDGER",
		ledgerEntry(w)).Replace(staffPolicy))
	s.gateway = w.ServeProxy("--log-level", "info")
	return s
}

func (s *staff) token(issuer string, claims map[string]any) string {
	claims["iss"], claims["aud"], claims["exp"] = s.issuer+"/"+issuer, "gate", time.Now().Add(time.Hour).Unix()
	return testenv.Must(jwt.Signed(s.signer).Claims(claims).Serialize())
}

func (s *staff) signedIn(email string) string {
	return s.token("corp", map[string]any{"email": email, "email_verified": true, "client_id": "editor",
		"scope": "use"})
}

func (s *staff) jobOf(actor string) string {
	return s.token("ci", map[string]any{"repository": "acme/shop", "repository_owner_id": "7", "actor_id": actor,
		"run_id": "9"})
}

func (s *staff) host(token string) *harness.Host { return s.gateway.Connect("/mcp/ledger", token) }

// spend makes a write that the rules allow, and that is no twin of another.
func (s *staff) spend(host *harness.Host) harness.Result {
	s.spent++
	return host.Call("spend", Amount(s.spent))
}

func (s *staff) intent(token, tool string) string {
	_, answer := s.gateway.Post("/v1/intents", token, nil, fmt.Sprintf(`{"server":"till","tool":%q,"arguments":{}}`,
		tool))
	return answer
}

func (s *staff) visit(token, method string) harness.SiteAnswer {
	s.gateway.Token = token
	return s.gateway.Do(method, "https://shop.example/orders", "")
}

// watch opens a stream from the site, and returns the wait for its end.
func (s *staff) watch(token string) (ended func()) {
	s.gateway.Token = token
	response := testenv.Must(s.gateway.Client().Get("https://shop.example/watch"))
	done := make(chan struct{})
	go func() {
		defer close(done)
		io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}()
	began := time.Now()
	return func() {
		s.t.Helper()
		<-done
		if time.Since(began) >= harness.Patience {
			s.t.Error("the stream went on until the client gave up")
		}
	}
}

func (s *staff) lets(token string) bool {
	status, _ := s.gateway.Post("/v1/intents", token, nil, `{"server":"till","tool":"count","arguments":{}}`)
	return status != http.StatusUnauthorized
}

func TestAFrozenPersonsAgentsAndSignaturesStopUnderEveryName(t *testing.T) {
	s := newStaff(t, func(*harness.World) string { return "" })
	ravi, remote := s.host(ravisToken), []string{"--gateway", s.gateway.URL}
	approved, half := ravi.Call("post_draft", Draft).Held(), ravi.Call("close_year", `{}`).Held()
	replaced := ravi.Call("press_key", `{}`).Held()
	s.As("omar", "approve", approved, half, replaced).OK()
	s.As("omar", "grant", ravi.Call("post_entry", Entry).Held()).OK()
	kim := s.host(s.signedIn("kim@example.com"))
	s.spend(kim).OK()

	s.CLI("freeze", "--person", "omra").Exits(1).Says("nothing was frozen", `did you mean "omar"`, "--unseen")
	s.CLI("freeze", "--person", "kim").Exits(1).Says(`did you mean "kim@example.com"`)
	s.CLI("freeze", "--agent", "corp:edtor").Exits(1).Says(`did you mean "corp:editor"`)
	s.CLI("freeze", "--person", "").Exits(2)
	Want(t, "the number of freezes", len(RecordsOf(s.World, "frozen")), 0)

	s.As("dana", append([]string{"freeze", "--person", "Omar@example.com"}, remote...)...).OK().Says("for omar", "ci:2")
	for _, token := range []string{omarsToken, s.signedIn("omar@example.com"), s.jobOf("2")} {
		host := s.host(token)
		s.spend(host).Refused("frozen")
		host.Call("get_balance", `{}`).OK()
		harness.Contains(t, s.intent(token, "refund"), "frozen")
		s.visit(token, "POST").Refused("frozen")
	}
	s.spend(s.host(s.jobOf("1"))).OK()
	s.ledger.WantCalls("spend", 2)
	s.shop.Want("POST", 0)

	// Whoever has his laptop has his key.
	ravi.Wait(approved).Refused("frozen")
	s.CLI("show", approved).OK().Says("does not count while they are frozen")
	ungranted := ravi.Call("post_entry", Amount(1)).Held()
	s.As("omar", "approve", ungranted).Exits(1).Says("omar is frozen")
	s.As("omar", append([]string{"pending"}, remote...)...).Exits(1).Says("omar is frozen")
	s.As("omar", "unfreeze").Exits(1).Says("dana")
	s.EditPolicy("wait: 0s", "wait: 1ms")
	s.As("omar", "apply").Exits(1).Says("may not change the policy")
	s.As("lena", "approve", half, replaced).OK()
	s.WantState(half, "pending")
	ravi.Wait(replaced).OK()
	s.ledger.WantCalls("post_draft", 0)

	s.CLI("freeze", "--person", "kim@example.com").OK()
	s.CLI("freeze", "--person", "new@example.com", "--unseen").OK()
	s.CLI("status").OK().Says("for omar", "dana froze it", "for kim@example.com")
	s.As("dana", "unfreeze", "--person", "ci:2").OK().Says("2 approved calls are still unsent", "Still frozen")
	ravi.Wait(approved).OK()
	ravi.Wait(half).OK()
	ravi.Call("post_entry", Amount(2)).OK()
	s.spend(kim).Refused("frozen")
	s.spend(s.host(s.signedIn("new@example.com"))).Refused("frozen")

	// Anybody may freeze, so freezing every admin must not lock them all out.
	s.CLI("freeze", "--person", "omar").OK()
	s.CLI("freeze", "--person", "dana").OK().Says("No other admin")
	s.As("dana", "unfreeze").OK()
	s.CLI("audit", "verify").OK()
}

func TestAFreezeOfReadsLetsNothingReachAServerOrComeBack(t *testing.T) {
	s := newStaff(t, func(*harness.World) string { return "shared: true" })
	omar, ravi := s.host(omarsToken), s.host(ravisToken)
	sent, waiting := s.spend(omar).OK().Call.ID, omar.Call("post_draft", Draft).Held()
	listeners := []*harness.Host{s.Run("ledger", "--agent", "omars"), s.Run("ledger", "--agent", "ravis")}
	for _, host := range listeners {
		host.Request("resources/subscribe", `{"uri":"books://a"}`)
	}
	streamEnded := s.watch(omarsToken)

	s.CLI("freeze", "--person", "omar", "--reads").OK().Says("reads and acts")
	streamEnded()
	before := len(s.ledger.Received())
	omar.Call("get_balance", `{}`).Refused("frozen")
	omar.Call("post_draft", `{"draft_id":"d2"}`).Refused("frozen")
	omar.Wait(sent).Refused("frozen")
	s.As("dana", "approve", waiting).OK()
	omar.Wait(waiting).Refused("frozen")
	for _, method := range []string{"resources/list", "resources/read", "resources/subscribe", "prompts/get",
		"tasks/list"} {
		harness.Contains(t, omar.Request(method, `{"uri":"books://a","name":"p"}`).Raw, "frozen")
	}
	Want(t, "a listed tool", omar.Tools()["get_balance"], "")
	merged := s.gateway.Connect("/mcp", s.signedIn("omar@example.com"))
	harness.Contains(t, merged.Greeting.Raw, "frozen")
	merged.Call("ledger__get_balance", `{}`).Refused("frozen")
	harness.Contains(t, s.intent(omarsToken, "count"), "frozen")
	s.visit(omarsToken, "GET").Refused("frozen")
	hook := `{"session_id":"s","cwd":"/","hook_event_name":"PreToolUse",` +
		`"tool_use_id":"u","tool_name":"count","tool_input":{}}`
	s.CLIWithInput(hook, "hook", "claude-code", "--server", "till", "--agent", "omars").Says("frozen")
	for _, m := range s.ledger.Received()[before:] {
		if m.Method != "tools/list" { // which the gateways ask for on Ravi's account
			t.Errorf("the server got %s", m.Raw)
		}
	}
	s.shop.Want("GET", 1)

	s.ledger.Broadcast(`{"jsonrpc":"2.0","method":"notifications/resources/updated","params":{"uri":"books://a"}}`)
	listeners[1].AwaitMethod("notifications/resources/updated")
	listeners[0].Call("get_balance", `{}`).Refused("frozen")
	Want(t, "the updates that Omar's agent got", len(listeners[0].Requests("notifications/resources/updated")), 0)
	ravi.Call("get_balance", `{}`).OK()

	s.As("dana", "unfreeze", "--person", "omar").OK()
	omar.Wait(waiting).OK()
	Want(t, "whether the tools are back", omar.Tools()["get_balance"] != "", true)
}

func TestRemovingAPersonEndsWhatTheyHadAndTheirNameRevivesNothing(t *testing.T) {
	for name, remove := range map[string]func(*staff) harness.Output{
		"by the command": func(s *staff) harness.Output {
			s.As("dana", "person", "remove", "omra").Exits(1).Says(`did you mean "omar"`)
			report := s.As("dana", "person", "remove", "omar@example.com", "--gateway", s.gateway.URL).OK()
			file := s.ReadFile(s.Config)
			harness.Contains(s.t, file, "# Finance.", "# part time", "# not an approver", "approvers: [dana, lena]")
			Want(s.t, "whether his sign-in is let in", s.lets(s.signedIn("omar@example.com")), false)
			Want(s.t, "whether his job is let in", s.lets(s.jobOf("2")), false)
			s.As("dana", "person", "remove", "lena").Exits(1).Says("quorum of 2 cannot be met", "freeze --person lena")
			Want(s.t, "the file after that", s.ReadFile(s.Config), file)
			return report
		},
		"by hand": func(s *staff) harness.Output {
			file := s.ReadFile(s.Config)
			s.EditPolicy(file[strings.Index(file, "  omar:"):strings.Index(file, "  lena:")], "")
			s.EditPolicy(`omars: {for: omar, token: "${env:OMARS}"}`, "")
			s.EditPolicy("[dana, omar]", "[dana]")
			s.EditPolicy("[dana, omar, lena]", "[dana, lena]")
			report := s.As("dana", "apply").OK().Says("until the issuer drops them")
			Want(s.t, "whether his sign-in is let in", s.lets(s.signedIn("omar@example.com")), true)
			return report
		},
	} {
		t.Run(name, func(t *testing.T) {
			var leases ScriptIssuer
			s := newStaff(t, func(w *harness.World) string {
				leases = NewScriptIssuer(w)
				return `credentials: {read: {` + leases.Command("read") + `, env: {TOKEN: "{token}"}}}`
			})
			policy, omar, ravi := s.ReadFile(s.Config), s.host(omarsToken), s.host(ravisToken)
			pending, approved := omar.Call("post_entry", Entry).Held(), omar.Call("post_draft", Draft).Held()
			s.As("dana", "grant", omar.Call("press_key", `{"key":1}`).Held()).OK()
			s.As("dana", "approve", approved).OK()
			signed, half := ravi.Call("post_draft", Draft).Held(), ravi.Call("close_year", `{}`).Held()
			s.As("omar", "approve", signed, half).OK()
			s.As("omar", "delegate", "lena", "--for", "1h").OK()
			streamEnded, lent := s.watch(omarsToken), len(leases.Live("read"))

			report := remove(s).Says("1 agent token: omars", "their approver's key", "1 grant for their agents")
			report.Says("from omar to lena", pending, approved, signed, half)
			Want(t, "whether his token is let in", s.lets(omarsToken), false)
			streamEnded()
			harness.Eventually(t, "his server's credential to be revoked", func() bool {
				return len(leases.Live("read")) == lent-1
			})
			Want(t, "the number of records of it", len(RecordsOf(s.World, "person_removed")), 1)

			s.WriteFile(s.Config, policy)
			s.As("dana", "apply").OK()
			omar.Wait(approved).Refused("policy_changed")
			omar.Call("press_key", `{"key":1}`).Held()
			ravi.Wait(signed).Refused("policy_changed")
			s.As("lena", "approve", half).OK()
			s.WantState(half, "pending")
			Want(t, "the number of grants", len(GrantsOf(s.World)), 0)
			harness.Lacks(t, s.CLI("delegate", "list").OK().Stdout, "omar")
			s.ledger.WantCalls("post_draft", 0)
			s.CLI("audit", "verify").OK()
		})
	}
}

func TestSomebodyWhoOnlySignsInIsRemovedAndCanBeLetBack(t *testing.T) {
	s := newStaff(t, func(*harness.World) string { return "" })
	kim := s.signedIn("kim@example.com")
	waiting := s.host(kim).Call("post_entry", Entry).Held()
	spent := s.spend(s.host(kim)).OK().Call.ID
	s.CLI("freeze", "--person", "kim@example.com").OK()
	s.As("dana", "person", "remove", "kim@example.com").OK().Says(waiting, "Their account at the issuer")
	Want(t, "whether she is let in", s.lets(kim), false)
	s.As("dana", "undo", spent).Exits(1).Says("frozen")
	s.As("dana", "unfreeze").OK()
	s.As("dana", "undo", spent).OK()
	s.ledger.AwaitCalls("spend", 2)
	s.As("dana", "person", "remove", "kim@example.com").OK().Says("already")
	s.As("dana", "person", "remove", agents.OSUser(), "--unseen").OK()
	s.Run("ledger").Call("get_balance", `{}`).Refused("policy_denied")
	s.CLI("agent", "add", "kims", "--for", "kim@example.com").OK().Says("taken off")
	s.As("dana", "apply").OK()
	s.host(kim).Wait(waiting).Refused("policy_changed")
}

func TestALeaversLoginLaptopAndInboxSessionEndForGood(t *testing.T) {
	t.Parallel()
	o := newOffice(t, "kim")
	policy, tab := o.ReadFile(o.Config), o.connected("kim")
	laptop, _ := laxLaptop(t, "")
	token := filepath.Join(laptop.Home, "token")
	laptop.WriteFile(token, TenantToken("kim"))
	laptop.As("dana", "join", o.gateway.URL, "--token-file", token, "--machine", "kim-mbp").OK()
	disconnect := func() string { return tab.try("/logins/disconnect", url.Values{"server": {"notes"}}) }

	o.CLI("freeze", "--person", "kim@example.com", "--reads").OK()
	harness.Contains(t, disconnect(), "is frozen")
	laptop.CLI("sync").OK()
	hookAsks(laptop, "ls").Says("frozen")

	report := o.As("dana", "person", "remove", "kim@example.com").OK()
	report.Says("1 login to a server: notes", "1 laptop in the fleet: kim-mbp", "any inbox session")
	harness.Lacks(t, report.Text(), "has not confirmed")
	harness.Contains(t, o.tab().signIn("kim", ""), "has been removed")

	o.WriteFile(o.Config, policy)
	o.As("dana", "apply").OK()
	o.As("dana", "unfreeze").OK()
	harness.Contains(t, disconnect(), "has ended")
	o.agent("kim").Call("get_note", `{}`).Refused("credential_unavailable")
	laptop.CLI("sync").Exits(1).Says("has removed")
}
