package upgrade

import (
	"fmt"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// An agent's host keeps the release running long after the file has been replaced.
func TestBothBinariesOnOneStoreSendACallOnce(t *testing.T) {
	onEachStore(t, func(t *testing.T, w *harness.World) {
		o := newOffice(t, w)
		release := w.Binary
		w.Binary = harness.Binary(t)
		hosts := []*harness.Host{o.host, Bookkeeper(w)}

		// Each binary takes each part: it asks, and it is the first to collect.
		for round := range 4 {
			asker, collector := round&1, round>>1
			arguments := Amount(100 + round)
			id := hosts[asker].Call("post_entry", arguments).Held()
			Want(t, "the call that a twin joins", hosts[1-asker].Call("post_entry", arguments).Held(), id)
			w.As("dana", "approve", id).OK()

			paused, resume := harness.Paused(o.ledger.PostEntry)
			o.ledger.OnCall("post_entry", paused)
			first := hosts[collector].BeginWait(id)
			o.ledger.AwaitCalls("post_entry", round+1)
			second := hosts[1-collector].BeginWait(id)
			resume()
			first.Result().OK()
			second.Response() // the outcome, or word that the call is being sent
			hosts[1-collector].Wait(id).OK()
			o.ledger.WantCalls("post_entry", round+1)
		}

		// They race for each once_per key, with calls that are no twins.
		for invoice := range 8 {
			var calls []harness.Open
			for i, host := range hosts {
				calls = append(calls, host.Begin("pay_invoice", fmt.Sprintf(`{"invoice":%d,"memo":%d}`, invoice, i)))
			}
			for _, call := range calls {
				if result := call.Result(); result.IsError {
					result.Refused("duplicate")
				}
			}
			o.ledger.WantCalls("pay_invoice", invoice+1)
		}

		w.CLI("audit", "verify").OK()

		// Only a release that was already running shares the store.
		w.Binary = release
		w.CLI("pending").Exits(1).Says("a newer writehold made it", "upgrade writehold")
	})
}
