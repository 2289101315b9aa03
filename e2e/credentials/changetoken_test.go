package credentials

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/changetoken"
	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// tokenIn returns the change token that a server received, which must be in its transport's place alone.
func tokenIn(t *testing.T, m harness.Message) string {
	t.Helper()
	token := strings.Trim(m.Get("params", "_meta", changetoken.MetaKey), `"`)
	if m.Header != nil {
		Want(t, "the token in _meta on HTTP", token, "")
		token = m.Header.Get(changetoken.Header)
	}
	return token
}

func TestGoingRoundTheGatewayToTheDemoLedgerFails(t *testing.T) {
	t.Parallel()
	const (
		tool   = "update_supplier_bank_details"
		honest = `{"supplier_id":"S-2","bank_account":"XX00 MOVED 0002"}`
		scam   = `{"supplier_id":"S-2","bank_account":"` + ScamAccount + `"}`
	)
	// A token never leaves the gateway but for its server, so stand-ins with the ledger's audience catch some.
	w := harness.New(t)
	caught, brief, receiver := StandIn(w, "caught", tool), StandIn(w, "brief", tool), w.Receiver()
	paused, resume := harness.Paused(harness.Text("done"))
	caught.OnCall(tool, paused)
	w.Env = append(w.Env, "HOOK="+base64.StdEncoding.EncodeToString([]byte(HookKey)))
	w.TrustConfig(People + `
		approval: {wait: 0s}
		notify: {channels: {hook: {webhook: "` + receiver.URL + `/hook", secret: "${env:HOOK}"}}}
		servers:
		  caught:
		    {{launch "caught"}}
		    credentials: {write: {change_token: {audience: demo-ledger, lifetime: 2m}}}
		  brief:
		    {{launch "brief"}}
		    credentials: {write: {change_token: {audience: demo-ledger, lifetime: 1s}}}
		rules:
		  - {name: brief, allow: "brief.*"}`)
	gateway := w.Serve("--anonymous")
	host := gateway.Connect("/mcp", "")
	ledger := w.Spawn(w.Argv("demo", "ledger", "books.db", "--gateway", gateway.URL)...).Initialize("{}")
	direct := func(token, arguments string) harness.Message {
		return ledger.Request("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s,"_meta":{%q:%q}}`, tool, arguments, changetoken.MetaKey, token))
	}
	reason := func(token, arguments string) string { return direct(token, arguments).Get("error", "data", "reason") }

	harness.Eventually(t, "a token to leave within its second", func() bool { return !host.Call("brief__"+tool, scam).IsError })
	id := host.Call("caught__"+tool, honest).Held()
	w.As("dana", "approve", id).OK()
	sending := host.BeginWait(id)
	token, old := tokenIn(t, caught.AwaitCalls(tool, 1)[0]), tokenIn(t, brief.WantCalls(tool, 1)[0])

	Want(t, "the refusal with no token", reason("", scam), `"missing"`)
	Want(t, "the refusal with other arguments", reason(token, scam), `"other_call"`)
	// With other arguments it is the ledger's own clock that refuses, and never the gateway.
	harness.Eventually(t, "the token to expire", func() bool { return reason(old, honest) == `"expired"` })
	Want(t, "the refusal with an expired token", reason(old, scam), `"expired"`)
	forged := token[:strings.LastIndex(token, ".")] + old[strings.LastIndex(old, "."):]
	status, _ := gateway.Post(changetoken.RedeemPath, "", http.Header{changetoken.Header: {forged}}, "")
	Want(t, "the status for a forged token", status, http.StatusForbidden)
	WantDemoBooks(t, w.Dir, 84_200_00, HonestAccount)

	w.CLI("token", "rotate").OK() // tokens on their way stay good
	Want(t, "the call on the supplier's row", direct(token, honest).Get("result", "structuredContent", "call_id"), harness.Quote(id))
	for range 3 {
		Want(t, "the refusal with a spent token", reason(token, honest), `"spent"`)
	}
	resume()
	sending.Result().OK()
	WantDemoBooks(t, w.Dir, 84_200_00, "XX00 MOVED 0002")

	harness.Eventually(t, "the alert", func() bool {
		return slices.ContainsFunc(receiver.Posts("/hook"), func(p harness.Post) bool {
			return harness.Get(p.Body, "type") == `"token.reused"` && harness.Get(p.Body, "data", "id") == harness.Quote(id)
		})
	})
	trace := w.CLI("trace", id).OK().Says("anonymous", "approved by dana", "token_redeemed").Stdout
	Want(t, "the number of records of reuse", strings.Count(trace, "token_reused"), 1)
	harness.Lacks(t, w.CLI("audit", "export").OK().Stdout+w.Logs()+host.Transcript(), token, old)
}

func TestEachRoundHasItsOwnChangeTokenWhichNoHostSuppliesOrSees(t *testing.T) {
	b := Books{Server: "credentials: {write: {change_token: {audience: books, lifetime: 2m}}}"}
	OnEachTransport(t, b, func(t *testing.T, w *harness.World, ledger *harness.Ledger) {
		ledger.Speak(harness.Modern, ServerCapabilities)
		ledger.OnCall("post_entry", func(x *harness.Exchange) {
			if x.Get("params", "requestState") == "" {
				x.Reply(`{"resultType":"input_required","requestState":"again"}`)
			} else {
				harness.Text(fmt.Sprint("I got ", x.Raw, x.Header))(x)
			}
		})
		keys := filepath.Join(w.Dir, "keys.json")
		w.WriteFile(keys, w.CLI("token", "keys").OK().Stdout)
		const (
			arguments = "{\r\"amount\": 5.0, \"memo\":\"<\\u00e9>\"}" // the line break leaves as a space
			meta      = `"_meta":{"` + changetoken.MetaKey + `":"planted","` + "DEV.writehold/change-token" + `":"planted"}`
			params    = `{"name":"post_entry","arguments":` + arguments + `,` + meta + `}`
		)
		host := Bookkeeper(w)
		host.BeginRequest("tools/call", `{"name":"get_balance",`+meta+`}`).Result().OK()
		host.Call("draft_entry", `{}`).OK()
		id := host.BeginRequest("tools/call", params).Result().Held()
		w.As("dana", "approve", id).OK()
		harness.Contains(t, host.Wait(id).OK().Text, "I got")

		verifier := changetoken.Verifier{Audience: "books", Keys: changetoken.File(keys), Redeem: func(context.Context, string, *changetoken.Claims) error { return nil }}
		for i, m := range ledger.WantCalls("post_entry", 2) {
			c, err := verifier.Verify(t.Context(), tokenIn(t, m), m.Tool, []byte(m.Arguments()))
			if err != nil {
				t.Fatal(err)
			}
			Want(t, "the claims", fmt.Sprintln(c.ID, c.CallID, c.Agent, c.For, c.Approvers), fmt.Sprintf("%s.%d %[1]s bookkeeper omar [dana]\n", id, i+1))
			harness.Lacks(t, host.Transcript(), tokenIn(t, m))
		}
		Want(t, "the token of a read and a stage", tokenIn(t, ledger.Calls("get_balance")[0])+tokenIn(t, ledger.Calls("draft_entry")[0]), "")
		harness.Lacks(t, ledger.Transcript(), "planted")
	})
}

func TestCallIDGoesIntoTheNamedArgumentAndIsNotJudged(t *testing.T) {
	w, ledger := Books{
		Tool:  "book: {class: act, call_id: ref, stage: true}",
		Rules: []string{`{name: judged-with-it, deny: ledger.book, when: 'size(args) != 2'}`},
		Prepare: func(_ *harness.World, ledger *harness.Ledger) {
			ledger.AddTool(`{"name":"book","inputSchema":{"type":"object","required":["amount","ref"],
				"properties":{"amount":{"type":"number"},"memo":{"type":"string"},"ref":{"type":"string","minLength":16}}}}`, harness.Text("done"))
		},
	}.Open(t)
	host := Bookkeeper(w)
	for _, name := range []string{"book", "stage_book"} {
		Want(t, "what "+name+" asks of a model", harness.Get(host.Tools()[name], "inputSchema", "required"), `["amount"]`)
		harness.Lacks(t, host.Tools()[name], `"ref"`)
	}
	wantSent := func(n int, format string, result harness.Result) {
		t.Helper()
		Want(t, "what the server got", ledger.WantCalls("book", n)[n-1].Arguments(), fmt.Sprintf(format, result.OK().Call.ID))
	}

	id := host.Call("book", `{ "amount":5.0, "memo":"a" }`).Held()
	Want(t, "the twin", host.Call("book", `{"ref":"mine","memo":"a","amount":5}`).Held(), id)
	host.Call("book", `{"amount":5,"Ref":"mine"}`).Refused("invalid_arguments")
	var shown struct{ Arguments json.RawMessage }
	w.CLI("show", id, "--json").JSON(&shown)
	harness.Contains(t, string(shown.Arguments), id)
	granted := w.As("dana", "grant", id).OK().Says("Grant ").Stdout
	ids := strings.NewReplacer(id, "CALL", strings.Fields(granted)[1], "GRANT") // random, so they can hold "ref"
	harness.Lacks(t, ids.Replace(granted), "ref")
	w.As("dana", "approve", id).OK()
	wantSent(1, `{ "amount":5.0, "memo":"a" ,"ref":%q}`, host.Wait(id))
	wantSent(2, `{"ref":%q,"amount":4,"memo":"a"}`, host.Call("book", `{"ref":7,"amount":4,"memo":"a"}`))
	staged := host.Call("stage_book", `{"amount":3,"memo":"a"}`).OK().Call.ID
	wantSent(3, `{"amount":3,"memo":"a","ref":%q}`, host.Call("writehold_submit", `{"id":"`+staged+`"}`))

	// A held call in which the model wrote what is now the id's argument is not sent.
	id = host.Call("book", `{"amount":900,"memo":"a"}`).Held()
	w.EditPolicy("call_id: ref", "call_id: memo")
	w.AwaitState(id, "invalidated")
	w.EditPolicy("call_id: memo", "call_id: reff")
	w.CLI("policy", "check").Exits(1).Says("has no field args.reff", "ref")
}
