package relay

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

const (
	areYouSure = `{"message":"Sure?","requestedSchema":{"type":"object","properties":{}}}`
	goAhead    = `{"action":"accept","content":{}}`
)

// askFirst is a tool that writes only when the host has accepted.
func askFirst(server *harness.Server, revision string) harness.Handler {
	return func(x *harness.Exchange) {
		switch {
		case revision != harness.Modern && server.Ask(x, "elicitation/create", areYouSure).Get("result") == "":
			harness.ToolError("not confirmed")(x)
		case revision != harness.Modern, x.Get("params", "inputResponses") != "":
			harness.Text("written")(x)
		default:
			x.Reply(`{"resultType":"input_required","inputRequests":{"q":{"method":"elicitation/create","params":` + areYouSure + `}},"requestState":"s"}`)
		}
	}
}

func TestNoGoAheadReachesAServerOnceItsCallWouldBeRefused(t *testing.T) {
	t.Parallel()
	stops := map[string]func(*harness.World){
		"frozen": func(w *harness.World) { w.CLI("freeze").OK() },
		"denies": func(w *harness.World) {
			w.EditPolicy("allow:", "deny:")
			w.As("dana", "apply").OK()
		},
	}
	for why, stop := range stops {
		for _, serverRevision := range []string{harness.Revision, harness.Modern} {
			for _, hostRevision := range []string{harness.Revision, harness.Modern} {
				t.Run(fmt.Sprintf("%s, %s server, %s host", why, serverRevision, hostRevision), func(t *testing.T) {
					w, ledger := Books{Signed: true, Rules: []string{`{name: post, allow: ledger.post_entry}`}}.Open(t)
					ledger.Speak(serverRevision, ServerCapabilities)
					ledger.OnCall("post_entry", askFirst(ledger.Server, serverRevision))
					host := w.StartRun("ledger", "--agent", "bookkeeper").Speak(hostRevision, hostCapabilities)

					open := host.Begin("post_entry", Entry)
					if hostRevision == harness.Modern {
						round := open.Response()
						key, _, _ := strings.Cut(strings.TrimPrefix(round.Get("result", "inputRequests"), "{"), ":")
						stop(w)
						open = host.BeginRequest("tools/call", fmt.Sprintf(`{"name":"post_entry","arguments":%s,"inputResponses":{%s:%s},"requestState":%s}`,
							Entry, key, goAhead, round.Get("result", "requestState")))
					} else {
						question := host.AwaitMethod("elicitation/create")
						stop(w)
						host.Answer(question, goAhead)
					}
					result := open.Result()
					Want(t, "isError", result.IsError, true)
					harness.Lacks(t, ledger.Transcript(), "accept")
					harness.Contains(t, result.Text, why)
					w.CLI("trace", result.Call.ID).OK().Says(why)
				})
			}
		}
	}
}

// Servers built on the TypeScript SDK ask on the session's own stream, where nothing says which call a question is for.
func TestNoGoAheadReachesAServerThatAsksOutsideItsCall(t *testing.T) {
	w, ledger := Books{OverHTTP: true, Rules: []string{AllowEverything}}.Open(t)
	ledger.OnCall("post_entry", harness.Hang)
	host := w.StartRun("ledger", "--agent", "bookkeeper").Speak(harness.Revision, hostCapabilities)
	open := host.Begin("post_entry", Entry)
	ledger.AwaitCalls("post_entry", 1)
	harness.Eventually(t, "the session's stream", func() bool { return ledger.Connections() > 0 })
	ledger.Broadcast(`{"jsonrpc":"2.0","id":"sure","method":"elicitation/create","params":` + areYouSure + `}`)
	question := host.AwaitMethod("elicitation/create")
	open.Cancel() // the server need not obey
	w.AwaitState(CorrelationID(ledger.Calls("post_entry")[0]), "uncertain")
	w.CLI("freeze").OK()
	host.Answer(question, goAhead)
	harness.Eventually(t, "an answer", func() bool { return strings.Contains(ledger.Transcript(), `"id":"sure"`) })
	harness.Lacks(t, ledger.Transcript(), "accept")
}

// On stdio a question seems to be for whatever is in flight.
func TestNoGoAheadForAWriteThatWasGivenUpOnPassesAsAReads(t *testing.T) {
	w, ledger := Books{Rules: []string{AllowEverything}}.Open(t)
	ledger.OnCall("post_entry", harness.Hang)
	ledger.OnCall("get_balance", harness.Hang)
	host := w.StartRun("ledger", "--agent", "bookkeeper").Speak(harness.Revision, hostCapabilities)
	open := host.Begin("post_entry", Entry)
	id := CorrelationID(ledger.AwaitCalls("post_entry", 1)[0])
	open.Cancel()
	w.AwaitState(id, "uncertain")
	host.Begin("get_balance", `{}`)
	ledger.AwaitCalls("get_balance", 1)
	ledger.Broadcast(`{"jsonrpc":"2.0","id":"sure","method":"elicitation/create","params":` + areYouSure + `}`)
	question := host.AwaitMethod("elicitation/create")
	w.CLI("freeze").OK()
	host.Answer(question, goAhead)
	harness.Eventually(t, "an answer", func() bool { return strings.Contains(ledger.Transcript(), `"id":"sure"`) })
	harness.Lacks(t, ledger.Transcript(), "accept")
}
