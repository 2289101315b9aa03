package policy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestObservedCallsPassAndEveryStatusSaysSo(t *testing.T) {
	w, ledger := Books{
		Signed: true,
		Top:    "limits: [{name: keys, tools: ledger.press_key, max: 1, per: 1h}]",
		Rules: []string{
			`{name: small, allow: ledger.post_entry, when: args.amount < 10}`,
			`{name: large, ask: ledger.post_entry, when: args.amount == 9000}`,
			`{name: huge, deny: ledger.post_entry, when: args.amount > 9000}`,
		},
	}.Open(t)
	w.Env = append(w.Env, "TZ=UTC")
	waiting := Bookkeeper(w).Call("post_entry", Amount(11)).Held()

	date := DaysAhead(7)
	until := "until " + date + " 00:00:00 UTC"
	w.EditPolicy("agents:", "observe: {until: "+date+"}\nagents:\n  junior: {autonomy: supervised}")
	w.CLI("policy", "check").OK().Says("Observing every server " + until)
	harness.Lacks(t, w.CLI("status").OK().Text(), "Observing") // until it is signed
	w.As("dana", "apply").OK().Says("This loosens the policy", until)

	host := Bookkeeper(w)
	host.Call("post_entry", Amount(1)).OK()
	host.Call("post_entry", Amount(500)).OK()
	observed := CorrelationID(ledger.WantCalls("post_entry", 2)[1])
	host.Call("post_entry", Amount(9000)).Held()
	host.Call("post_entry", Amount(9001)).Refused("policy_denied")
	Want(t, "the call that waited before", host.Call("post_entry", Amount(11)).Held(), waiting)
	w.Run("ledger", "--agent", "junior").Call("post_entry", Amount(501)).Held()
	host.Call("post_draft", `{"draft_id":"unknown"}`).Held() // its preview fails
	host.Call("press_key", `{}`).OK()
	host.Call("press_key", `{}`).Held() // over the limit
	host.Call("send_payment", `{}`).OK()
	host.Call("send_payment", `{}`).Held() // a likely double
	w.CLI("freeze").OK()
	host.Call("post_entry", Amount(502)).Refused("frozen")
	w.As("dana", "unfreeze").OK()
	for tool, sent := range map[string]int{"post_entry": 2, "post_draft": 0, "press_key": 1, "send_payment": 1} {
		ledger.WantCalls(tool, sent)
	}

	harness.Contains(t, host.Stderr(), until)
	for _, command := range [][]string{{"status"}, {"doctor", "--no-start"}, {"pending"}, {"audit", "report"}} {
		w.CLI(command...).OK().Says("Observing", until)
	}
	w.Terminal("inbox", "--key", w.Key("dana")).Await("Observing every server").Type("q").Finish().OK()
	w.CLI("show", observed).OK().Says("was observed", until, "500")
	w.CLI("policy", "explain", "ledger.post_entry", "--args", Amount(500)).OK().Says("allow by being observed", until)
	receipt := filepath.Join(w.Dir, "receipt.json")
	w.WriteFile(receipt, w.CLI("audit", "receipt", observed).OK().Stdout)
	w.CLI("audit", "verify", receipt).OK().Says("was observed", until)
	var report struct {
		Writes struct{ Allowed, Observed int }
	}
	w.CLI("audit", "report", "--json").JSON(&report)
	Want(t, "the writes that a rule allowed", report.Writes.Allowed, 1)
	Want(t, "the observed writes", report.Writes.Observed, 3)
	w.CLI("policy", "replay", "--json").OK().Says(`"reads": 0`) // the preview was no read of an agent's
	w.CLI("activity", "--writes").OK().Says("observed")
	w.CLI("policy", "allow", observed, "--dry-run").OK().Says("amount is from 0 to 500", "loosened  "+observed)

	t.Log("It ends by itself, in the gateway that is running.")
	end, passed := time.Now().Add(time.Second), 2
	w.EditPolicy(date, end.Format(time.RFC3339Nano))
	w.As("dana", "apply").OK()
	harness.Eventually(t, "a call to ask again", func() bool {
		asked := time.Now()
		if host.Call("post_entry", Amount(1000+passed)).Call.State == "pending" {
			return true
		}
		passed++
		Want(t, "whether the call that passed came before the end", asked.Before(end), true)
		return false
	})
	Want(t, "whether the end has come", time.Now().After(end), true)
	ledger.WantCalls("post_entry", passed)
	harness.Lacks(t, w.CLI("status").OK().Text(), "Observing")
	w.CLI("policy", "check").OK().Says("the date under observe has passed")
}

func TestObserveCannotReachFurtherThanThirtyDays(t *testing.T) {
	far := DaysAhead(32)
	w, ledger := Books{Server: "observe: {until: " + far + "}"}.Open(t)
	w.CLI("policy", "check").Exits(1).Says("more than 30 days ahead")
	w.CLI("run", "ledger").Exits(1).Says("more than 30 days ahead")

	t.Log("A date that was too far when the file was saved stays so.")
	near := DaysAhead(29)
	w.EditPolicy(far, near)
	saved := time.Now().AddDate(0, 0, -3)
	Want(t, "the error of dating the file", os.Chtimes(w.Config, saved, saved), nil)
	w.CLI("run", "ledger").Exits(1).Says("more than 30 days ahead", "save it again")
	w.EditPolicy(near, DaysAhead(30))
	Bookkeeper(w).Call("post_entry", Entry).OK()
	ledger.WantCalls("post_entry", 1)

	signed := harness.New(t)
	signed.WritePolicy(People + "observe: {until: " + far + "}")
	signed.As("dana", "apply").Exits(1).Says("more than 30 days ahead")
}

func TestGuardrailsHoldWhileObserving(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	server := StandIn(w, "box", "inbox", "mail", "note", "run", "unclassed")
	w.TrustConfig(People + `
		observe: {until: ` + DaysAhead(3) + `}
		approval: {wait: 0s}
		servers:
		  box:
		    {{launch "box"}}
		    tools:
		      inbox: {class: read, returns: untrusted}
		      mail: {class: act, effects: external}
		      note: act
		      run: {class: act, shell: args.command}`)
	host := w.Run("box", "--agent", "clerk")
	// Only mail is known to reach outside, but nothing shows that the other two do not.
	try := func(word string, passes bool) {
		for _, tool := range []string{"mail", "run", "unclassed"} {
			r := host.Call(tool, `{"command":"frobnicate `+word+`"}`)
			Want(t, "whether "+tool+" passed with "+word, !r.IsError, passes)
		}
		host.Call("note", `{"text":"`+word+`"}`).OK()
	}
	try("first", true)
	try("ghp_0123456789abcdefghijklmnopqrstuvwxyz", false)
	host.Call("inbox", `{}`).OK()
	try("misled", false)
	for tool, sent := range map[string]int{"mail": 1, "run": 1, "unclassed": 1, "note": 3} {
		Want(t, "the calls sent to "+tool, len(server.Calls(tool)), sent)
	}
	for _, command := range []string{"status", "doctor"} {
		harness.Lacks(t, w.CLI(command).Says("unclassed").Text(), "they ask")
	}
}

func TestAReplayNamesWhatAnEditLeavesToObserve(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	StandIn(w, "box", "pay", "note")
	const rule = "rules: [{name: payments, ask: box.pay}]"
	w.Signed(People + oneAdmin + `
		observe: {until: ` + DaysAhead(3) + `}
		approval: {wait: 0s}
		servers:
		  box: { {{launch "box"}}, tools: {pay: act, note: act}}
		` + rule)
	host := w.Run("box", "--agent", "clerk")
	host.Call("note", `{}`).OK()
	rejected := host.Call("pay", `{}`).Held()
	w.As("dana", "reject", rejected, "--reason", "No").OK()
	w.CLI("policy", "replay").OK().Says("0 loosened")
	w.EditPolicy(rule, "")
	w.CLI("policy", "replay").OK().Says("1 loosened", "would allow 1 call", rejected, "The file: allow (observed)")
	w.EditPolicy(DaysAhead(3), DaysAhead(5))
	w.CLI("policy", "replay").OK().Says("2 loosened")

	w.WriteFile(strings.TrimSuffix(w.Config, ".yaml")+".test.yaml", "cases: [{name: a, tool: box.pay, expect: ask}]")
	w.CLI("policy", "test").OK().Says("Observing every server", "Cases with no time are judged")
}
