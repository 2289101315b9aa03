package upgrade

import (
	"net/http"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

const (
	supportToken = "token-of-support"
	officePolicy = `
		approvers:
		  dana: {key: {{key "dana"}}}
		  lena: {key: {{key "lena"}}}
		agents:
		  bookkeeper: {for: omar}
		  support: {for: omar, token: "${env:SUPPORT}"}
		approval: {wait: 0s}
		servers:
		  ledger:
		    {{launch "ledger"}}
		    tools:
		      get_*: read
		      post_entry: act
		      post_draft: &previewed {class: act, preview: {tool: get_draft, args: {id: args.draft_id}}}
		      book: {<<: *previewed, stage: true}
		      pay_invoice: {class: act, once_per: [args.invoice]}
		      close_year: act
		      send_payment: {class: act, effects: [external]}
		      spend: act
		      reimburse: act
		  shop:
		    intents: true
		    tools: {refund: {class: act, once_per: [args.order]}}
		rules:
		  - {name: routine, allow: [ledger.pay_invoice, ledger.send_payment, ledger.spend]}
		  - {name: small, allow: shop.refund, when: args.amount <= 50}
		  - {name: two, ask: ledger.close_year, quorum: 2}
		limits:
		  - {name: daily, tools: ledger.spend, sum: args.amount, max: 1000, per: 24h, over: deny}`
)

// An office is a signed store in use: an agent on stdio, and a program that submits intents.
type office struct {
	*harness.World
	t       *testing.T
	ledger  *harness.Ledger
	host    *harness.Host
	gateway *harness.Gateway
}

func newOffice(t *testing.T, w *harness.World) *office {
	t.Helper()
	o := &office{World: w, t: t, ledger: w.Ledger("ledger")}
	o.ledger.SetDraft("d1", `{"total":900,"payee":"Northwind"}`)
	for _, tool := range []string{"book", "pay_invoice", "close_year", "spend", "reimburse"} {
		WithTool(tool, "")(w, o.ledger)
	}
	w.Env = append(w.Env, "SUPPORT="+supportToken)
	w.Signed(officePolicy)
	o.start()
	return o
}

func (o *office) start() {
	o.t.Helper()
	o.host = Bookkeeper(o.World)
	o.gateway = o.Serve()
}

// upgrade ends the release's processes, and starts today's.
func (o *office) upgrade() {
	o.t.Helper()
	o.host.Close()
	o.gateway.Kill()
	o.Binary = harness.Binary(o.t)
	o.start()
}

// intents posts to a path below /v1/intents, wants the state of the answer, and returns the answer.
func (o *office) intents(state, path, body string) string {
	o.t.Helper()
	_, answer := o.gateway.Post("/v1/intents"+path, supportToken, nil, body)
	if harness.TextAt(answer, "state") != state {
		o.t.Fatalf("POST /v1/intents%s: want the state %s, got %s", path, state, answer)
	}
	return answer
}

func (o *office) submitRefund(state, arguments string) (id string) {
	o.t.Helper()
	return harness.TextAt(o.intents(state, "", `{"server":"shop","tool":"refund","arguments":`+arguments+`}`), "id")
}

// Each of these leaves something in the store with the release, and returns
// the check of it for today's binary. Each has a tool or an order of its own.
var leftovers = []func(*office) (check func()){
	pendingCall, approvedCall, halfApprovedCall, rejectedCall, stagedChange, uncertainCall,
	partUsedGrant, spentKey, partUsedLimit, allowedIntent, pendingIntent, claimedIntent,
}

func TestWhatTheReleaseLeftInAStoreGoesOnWorking(t *testing.T) {
	onEachStore(t, func(t *testing.T, w *harness.World) {
		o := newOffice(t, w)
		var checks []func()
		for _, leave := range leftovers {
			checks = append(checks, leave(o))
		}
		o.upgrade()
		o.CLI("audit", "verify").OK()
		o.host.Call("get_balance", `{}`).OK() // so the trust and the pins hold
		for _, check := range checks {
			check()
		}

		o.EditPolicy("max: 1000", "max: 2000")
		o.As("dana", "apply").OK()
		o.As("lena", "apply").OK()
		Bookkeeper(w).Call("spend", Amount(2)).OK()
		o.CLI("audit", "verify").OK()
	})
}

func pendingCall(o *office) func() {
	const arguments = `{"memo": "r\u0065nt",  "amount":500.0}`
	id := o.host.Call("post_entry", arguments).Held()
	return func() {
		Want(o.t, "the call that a twin joins", o.host.Call("post_entry", `{"amount":500.0,"memo":"rent"}`).Held(), id)
		o.ledger.WantCalls("post_entry", 0)
		o.As("dana", "approve", id).OK()
		o.host.Wait(id).OK()
		o.host.Wait(id).OK()
		o.CLI("undo", id, "--yes").Exits(1).Says("kept nothing for an undo")
		Want(o.t, "the arguments sent", o.ledger.WantCalls("post_entry", 1)[0].Arguments(), arguments)
		o.WantEvents(id, "pending", "decision", "approved", "sending", "succeeded")
	}
}

func approvedCall(o *office) func() {
	id := o.host.Call("post_draft", Draft).Held()
	o.As("dana", "approve", id).OK()
	return func() {
		o.ledger.WantCalls("post_draft", 0)
		Want(o.t, "the call that a twin collects", o.host.Call("post_draft", Draft).OK().Call.ID, id)
		o.host.Wait(id).OK()
		o.ledger.WantCalls("post_draft", 1)
	}
}

func halfApprovedCall(o *office) func() {
	id := o.host.Call("close_year", `{}`).Held()
	o.As("dana", "approve", id).OK()
	return func() {
		o.host.Wait(id).Held()
		o.As("lena", "approve", id).OK()
		o.host.Wait(id).OK()
		o.ledger.WantCalls("close_year", 1)
	}
}

func rejectedCall(o *office) func() {
	o.As("dana", "reject", o.host.Call("press_key", `{}`).Held(), "--reason", "wrong key").OK()
	return func() {
		harness.Contains(o.t, o.host.Call("press_key", `{}`).Refused("rejected").Text, "wrong key")
		o.ledger.WantCalls("press_key", 0)
	}
}

func stagedChange(o *office) func() {
	submission := `{"id":"` + o.host.Call("stage_book", Draft).OK().Call.ID + `"}`
	return func() {
		id := o.host.Call("writehold_submit", submission).Held()
		Want(o.t, "the call that a repeat joins", o.host.Call("writehold_submit", submission).Held(), id)
		o.As("dana", "approve", id).OK()
		o.host.Wait(id).OK()
		o.host.Call("writehold_submit", submission).OK()
		Want(o.t, "the arguments sent", o.ledger.WantCalls("book", 1)[0].Arguments(), Draft)
	}
}

func uncertainCall(o *office) func() {
	o.ledger.OnCall("send_payment", harness.Fail(-32603, "lost"))
	id := o.host.Call("send_payment", Amount(1)).Refused("outcome_uncertain").Call.ID
	o.ledger.OnCall("send_payment", harness.Text("paid"))
	return func() {
		twin := o.host.Call("send_payment", Amount(1)).Refused("outcome_uncertain")
		Want(o.t, "the call that a twin joins", twin.Call.ID, id)
		o.host.Call("send_payment", Amount(2)).Held()
		o.ledger.WantCalls("send_payment", 1)
		o.As("dana", "resolve", id, "--happened").OK()
		o.host.Call("send_payment", Amount(3)).OK()
		o.ledger.WantCalls("send_payment", 2)
	}
}

func partUsedGrant(o *office) func() {
	o.As("dana", "grant", o.host.Call("reimburse", Amount(500)).Held(), "--uses", "2").OK()
	o.host.Call("reimburse", Amount(1)).OK()
	return func() {
		Want(o.t, "the uses that are spent", GrantsOf(o.World)[0].Used, 1)
		o.host.Call("reimburse", Amount(2)).OK()
		o.host.Call("reimburse", Amount(3)).Held()
		o.ledger.WantCalls("reimburse", 2)
	}
}

func spentKey(o *office) func() {
	id := o.host.Call("pay_invoice", `{"invoice":17}`).OK().Call.ID
	return func() {
		harness.Contains(o.t, o.host.Call("pay_invoice", `{"invoice":17,"memo":"again"}`).Refused("duplicate").Text, id)
		o.host.Call("pay_invoice", `{"invoice":18}`).OK()
		o.ledger.WantCalls("pay_invoice", 2)
	}
}

func partUsedLimit(o *office) func() {
	o.host.Call("spend", Amount(600)).OK()
	return func() {
		o.host.Call("spend", Amount(401)).Refused("limit_exceeded")
		o.host.Call("spend", Amount(400)).OK()
		o.host.Call("spend", Amount(1)).Refused("limit_exceeded")
		o.ledger.WantCalls("spend", 2)
	}
}

func allowedIntent(o *office) func() {
	const arguments = `{"order":"A-1", "amount":5}`
	id := o.submitRefund("approved", arguments)
	return func() {
		Want(o.t, "the intent that a twin joins", o.submitRefund("approved", arguments), id)
		o.claimOnce(id, arguments)
	}
}

func pendingIntent(o *office) func() {
	const arguments = `{"order":"A-2","amount":500}`
	id := o.submitRefund("pending", arguments)
	return func() {
		Want(o.t, "the intent that a twin joins", o.submitRefund("pending", arguments), id)
		o.As("dana", "approve", id).OK()
		o.claimOnce(id, arguments)
	}
}

func claimedIntent(o *office) func() {
	id := o.submitRefund("approved", `{"order":"A-3","amount":5}`)
	o.intents("sending", "/"+id+"/claim", "")
	return func() {
		o.wantNoClaim(id)
		o.intents("succeeded", "/"+id+"/report", `{"outcome":"succeeded"}`)
		o.submitRefund("denied", `{"order":"A-3","amount":6}`)
	}
}

func (o *office) claimOnce(id, arguments string) {
	o.t.Helper()
	claim := o.intents("sending", "/"+id+"/claim", "")
	Want(o.t, "the next step", harness.TextAt(claim, "next"), "run")
	Want(o.t, "the claimed arguments", harness.Get(claim, "arguments"), arguments)
	o.wantNoClaim(id)
	o.intents("succeeded", "/"+id+"/report", `{"outcome":"succeeded"}`)
}

func (o *office) wantNoClaim(id string) {
	o.t.Helper()
	status, _ := o.gateway.Post("/v1/intents/"+id+"/claim", supportToken, nil, "")
	Want(o.t, "the status of a second claim", status, http.StatusConflict)
}
