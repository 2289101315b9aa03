package calls

import (
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestResolutionThatProvesWrongTakesBackKeyAndBudgetAndReachesAPerson(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	ledger, receiver := w.Ledger("ledger"), w.Receiver()
	w.Env = append(w.Env, "HOOK=whsec_YSBrZXkgdGhhdCBpcyBvbmx5IGZvciB0aGVzZSB0ZXN0cw==")
	w.Signed(People + `
		approval: {wait: 0s}
		notify: {channels: {ops: {webhook: ` + receiver.URL + `/hook, secret: "${env:HOOK}"}}}
		servers:
		  ledger:
		    {{launch "ledger"}}
		    tools:
		      send_payment: {class: act, once_per: [args.invoice]}
		rules: [{name: pay, allow: ledger.send_payment}]
		limits: [{name: daily, tools: ledger.send_payment, sum: args.amount, max: 1000, per: 24h, over: deny}]`)
	late := make(chan struct{})
	ledger.OnCall("send_payment", func(x *harness.Exchange) {
		select { // this server ignores cancellations
		case <-late:
			harness.Text("paid invoice 7")(x)
		case <-t.Context().Done():
		}
	})
	host := Bookkeeper(w)
	const payment = `{"invoice":"7","amount":900,"memo":"rent"}`
	open := host.Begin("send_payment", payment)
	id := CorrelationID(ledger.AwaitCalls("send_payment", 1)[0])
	open.Cancel()
	w.AwaitState(id, "uncertain")
	w.As("dana", "resolve", id, "--not-happened").OK()
	close(late)
	harness.Eventually(t, "the late answer", func() bool { return strings.Contains(w.CLI("trace", id).Stdout, "answered_late") })

	host.Call("send_payment", `{"invoice":"7","amount":90,"memo":"rent, again"}`).Refused("duplicate")
	host.Call("send_payment", `{"invoice":"8","amount":101}`).Refused("limit_exceeded")
	harness.Contains(t, host.Call("send_payment", payment).OK().Text, "paid invoice 7", "replay")
	ledger.WantCalls("send_payment", 1)
	host.Call("send_payment", `{"invoice":"9","amount":100}`).OK()

	w.CLI("status").OK().Says(id, "did take effect")
	w.CLI("pending").OK().Says(id[:8], "did take effect")
	w.CLI("doctor", "--no-start").Exits(1).Says("Call " + id + " was resolved")
	_, disproof, _ := strings.Cut(w.CLI("trace", id).OK().Stdout, "answered_late")
	harness.Lacks(t, disproof, " by dana")
	harness.Eventually(t, "the notification", func() bool {
		posts := receiver.Posts("/hook")
		return len(posts) > 0 && strings.Contains(posts[len(posts)-1].Body, `"disproved":true`)
	})

	// It is listed until a person has put the resolution right.
	w.As("dana", "resolve", id, "--happened").OK()
	w.WantState(id, "happened")
	harness.Contains(t, host.Wait(id).OK().Text, "paid invoice 7")
	harness.Lacks(t, w.CLI("status").OK().Text()+w.CLI("pending").OK().Text(), id[:8])
	host.Call("send_payment", `{"invoice":"7","amount":0}`).Refused("duplicate")
	ledger.WantCalls("send_payment", 2)
	w.CLI("audit", "verify").OK()
}
