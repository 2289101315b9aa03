package calls

import (
	"testing"

	"github.com/writehold/writehold/e2e/harness"
)

func TestAnIntentIsCheckedAgainAtItsClaim(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Env = append(w.Env, "SUPPORT=token-of-support")
	w.Signed(`
		approvers:
		  dana: {key: {{key "dana"}}}
		agents:
		  support: {for: omar, token: "${env:SUPPORT}"}
		servers:
		  shop:
		    intents: true
		    tools:
		      refund: act
		      pay: {class: act, counterparty: args.to, errors: uncertain}
		rules:
		  - {name: small, allow: shop.refund, when: args.amount <= 50}
		  - {name: known, allow: shop.pay, when: counterparty_seen}
		limits:
		  - {name: daily, tools: shop.refund, sum: args.amount, max: 300, per: 24h, over: deny}`)
	gateway := w.Serve()
	a := intentsAPI{t: t, url: gateway.URL, token: "token-of-support", described: describe(t, gateway)}
	submit := func(want, tool, arguments string) string {
		t.Helper()
		return "/" + a.expect(want, "POST", "", `{"server":"shop","tool":"`+tool+`","arguments":`+arguments+`}`).ID
	}
	const allowed, claimed, changed = "200 approved claim", "200 sending run", "409 invalidated stop policy_changed"

	// Allowed intents hold their part of a limit, and no report gives it back.
	first, second := submit(allowed, "refund", `{"amount":50}`), submit(allowed, "refund", `{"amount":49}`)
	submit("200 denied stop limit_exceeded", "refund", `{"amount":250}`)
	w.CLI("freeze").OK()
	a.expect("409 approved stop frozen", "POST", first+"/claim", "")
	w.As("dana", "unfreeze").OK()
	a.expect(claimed, "POST", first+"/claim", "")
	a.expect("400", "POST", first+"/report", `{"outcome":"not_sent"}`)
	a.expect("200 failed stop", "POST", first+"/report", `{"outcome":"failed"}`)
	submit("200 denied stop limit_exceeded", "refund", `{"amount":250}`)
	submit(heldIntent, "refund", `{"amount":201}`)

	// A grant is spent by a claim, and one use is one claim.
	w.As("dana", "grant", submit(heldIntent, "pay", `{"to":"acme","amount":9}`)[1:], "--uses", "1").OK()
	granted, tooMany := submit(allowed, "pay", `{"to":"acme","amount":1}`), submit(allowed, "pay", `{"to":"acme","amount":2}`)
	a.expect(claimed, "POST", granted+"/claim", "")
	a.expect(changed, "POST", tooMany+"/claim", "")

	// A report makes its counterparty known.
	a.expect("200 succeeded stop", "POST", granted+"/report", succeeded)
	known := submit(allowed, "pay", `{"to":"acme","amount":70}`)
	a.expect(claimed, "POST", known+"/claim", "")
	a.expect("200 uncertain stop outcome_uncertain", "POST", known+"/report", `{"outcome":"failed"}`)

	w.EditPolicy("args.amount <= 50", "args.amount <= 10")
	w.As("dana", "apply").OK()
	a.expect(changed, "POST", second+"/claim", "")
}
