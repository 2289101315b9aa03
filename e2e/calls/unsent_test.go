package calls

import (
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

func TestApprovalTakenBackBeforeSendingIsWithdrawn(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_entry", Entry).Held()
	w.As("dana", "approve", id).OK()
	w.As("lena", "reject", id, "--reason", "already paid").OK()

	result := host.Wait(id).Refused("withdrawn")
	harness.Contains(t, result.Text, "lena", "already paid", "Nothing was sent")
	Want(t, "sent", result.Call.Sent, any(false))
	w.As("dana", "approve", id).Exits(1).Says("withdrawn")
	w.WantEvents(id, "pending", "decision", "approved", "decision", "withdrawn")
	if host.Call("post_entry", Entry).Held() == id {
		t.Error("the twin of a withdrawn call is not a new call")
	}
	ledger.WantCalls("post_entry", 0)
}

func TestPersonMayWithdrawTheirAgentsRequestButNotApproveIt(t *testing.T) {
	w, ledger := Books{Approval: "{wait: 1m}"}.Open(t)
	waiting := Bookkeeper(w).Begin("post_entry", Entry)
	id := w.AwaitPending()
	w.As("omar", "approve", id).Exits(1)
	w.As("omar", "reject", id, "--reason", "my mistake").OK()

	harness.Contains(t, waiting.Result().Refused("withdrawn").Text, "omar", "my mistake")
	w.WantEvents(id, "pending", "decision", "withdrawn")
	ledger.WantCalls("post_entry", 0)
}

func TestWriteThatCannotConnectIsNotSentAndLeavesNoDoubt(t *testing.T) {
	var proxy *httptest.Server
	w, ledger := Books{Rules: []string{AllowEverything}, OverHTTP: true, Prepare: func(_ *harness.World, ledger *harness.Ledger) {
		target, err := url.Parse(ledger.URL)
		if err != nil {
			t.Fatal(err)
		}
		proxy = httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: target.Scheme, Host: target.Host}))
		proxy.Config.SetKeepAlivesEnabled(false) // so that each request has to connect
		proxy.Start()
		t.Cleanup(proxy.Close)
		ledger.URL = proxy.URL + target.Path
	}}.Open(t)
	host := Bookkeeper(w)
	host.Call("get_balance", `{}`).OK()
	proxy.Listener.Close()

	result := host.Call("send_payment", Entry).Refused("upstream_unavailable")
	harness.Contains(t, result.Text, "Nothing was sent")
	Want(t, "sent", result.Call.Sent, any(false))
	Want(t, "retry", result.Call.Retry, any(true))
	w.WantEvents(result.Call.ID, "sending", "not_sent")

	if host.Call("send_payment", Entry).Refused("upstream_unavailable").Call.ID == result.Call.ID {
		t.Error("the twin of a call that was not sent is not a new call")
	}
	Want(t, "the number of calls that need a person", len(w.Pending()), 0)
	ledger.WantCalls("send_payment", 0)
}

func TestCallCancelledBeforeItsTurnIsRecordedAsSuch(t *testing.T) {
	testenv.Slow(t)
	for name, hanging := range map[string]string{"in the queue": "post_entry", "in its preview": "get_draft"} {
		t.Run(name, func(t *testing.T) {
			w, ledger := Books{Rules: []string{AllowEverything}}.Open(t)
			ledger.OnCall(hanging, harness.Hang)
			host := Bookkeeper(w)
			host.Begin("post_entry", Entry)
			ledger.AwaitCalls("post_entry", 1)
			queued := host.Begin("post_draft", Draft)
			ledger.AwaitCalls("get_draft", 1)
			queued.Cancel()

			var log string
			harness.Eventually(t, "the refusal's record", func() bool {
				log = w.CLI("log").OK().Stdout
				return strings.Contains(log, "denied")
			})
			harness.Contains(t, log, "cancelled before its turn")
			Want(t, "the number of calls that need a person", len(w.Pending()), 0)
			ledger.WantCalls("post_draft", 0)
		})
	}
}
