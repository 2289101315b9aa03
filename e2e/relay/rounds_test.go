package relay

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// tenantsOfAskingLedger connects two modern hosts to a ledger whose post_entry asks every question.
func tenantsOfAskingLedger(t *testing.T, revision string) (w *harness.World, ledger *harness.Ledger, north, south *harness.Host) {
	t.Helper()
	w, ledger, gateway := tenants(t, false, "")
	ledger.Speak(revision, ServerCapabilities)
	ledger.OnCall("post_entry", askEverything(ledger.Server, revision))
	dial := func(tenant string) *harness.Host {
		return gateway.Dial("/mcp/ledger", TenantToken(tenant)).Speak(harness.Modern, hostCapabilities)
	}
	return w, ledger, dial("north"), dial("south")
}

func TestApprovalCoversEveryRoundOfOneCallAndNothingElse(t *testing.T) {
	t.Parallel()
	for revision, requests := range map[string]int{harness.Modern: 1 + len(serverQuestions), harness.Revision: 1} {
		t.Run(revision+" server", func(t *testing.T) {
			w, ledger, north, south := tenantsOfAskingLedger(t, revision)
			repeat := func(host *harness.Host, tool, arguments, members string) harness.Open {
				return host.BeginRequest("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s,%s}`, tool, arguments, members))
			}
			refused := func(what string, open harness.Open) {
				t.Helper()
				Want(t, "the error code for "+what, open.Response().Get("error", "code"), "-32602")
			}
			id := north.Call("post_entry", Entry).Held()
			w.As("dana", "approve", id).OK()

			open := north.Begin("post_entry", Entry)
			var members string
			for i := range serverQuestions {
				harness.Lacks(t, open.Response().Raw, "so-far") // the server's own state
				members = nextRound(t, open.Response(), i)
				refused("forged state", repeat(north, "post_entry", Entry, strings.TrimSuffix(members, `"`)+`A"`))
				refused("other arguments", repeat(north, "post_entry", `{"amount":9000}`, members))
				refused("another tool", repeat(north, "draft_entry", Entry, members))
				refused("another requester", repeat(south, "post_entry", Entry, members))
				open = repeat(north, "post_entry", Entry, members)
				open.Response()
				refused("replayed state", repeat(north, "post_entry", Entry, members))
			}
			Want(t, "the call that the result belongs to", open.Result().OK().Call.ID, id)
			w.WantEvents(id, "pending", "decision", "approved", "sending", "succeeded")

			// The approval is spent, and state in the server's own format is no way round.
			north.Call("post_entry", Entry).Held()
			repeat(north, "post_entry", Entry, `"requestState":"so-far {} {}","inputResponses":{"q":{}}`).Result().Refused("invalid_arguments")
			ledger.WantCalls("post_entry", requests)
			ledger.WantCalls("draft_entry", 0)
		})
	}
}

func TestAnswersThatNobodyAskedForDoNotRideOnAnApproval(t *testing.T) {
	w, ledger := Books{}.Open(t)
	ledger.Speak(harness.Modern, ServerCapabilities)
	host := w.StartRun("ledger", "--agent", "bookkeeper").Speak(harness.Modern, hostCapabilities)
	const params = `{"name":"post_entry","arguments":` + Entry + `,"inputResponses":{"q":{"action":"accept"}}}`
	w.As("dana", "approve", host.BeginRequest("tools/call", params).Result().Held()).OK()
	host.BeginRequest("tools/call", params).Result().OK()
	harness.Lacks(t, ledger.WantCalls("post_entry", 1)[0].Raw, "inputResponses")
}

func TestApprovedCallCollectedByWaitingCanAskForInput(t *testing.T) {
	t.Parallel()
	for _, hostRevision := range []string{harness.Revision, harness.Modern} {
		t.Run(hostRevision+" host", func(t *testing.T) {
			w, ledger := Books{}.Open(t)
			ledger.Speak(harness.Modern, ServerCapabilities)
			ledger.OnCall("post_entry", askEverything(ledger.Server, harness.Modern))
			host := w.StartRun("ledger", "--agent", "bookkeeper").Speak(hostRevision, hostCapabilities)
			id := host.Call("post_entry", Entry).Held()
			w.As("dana", "approve", id).OK()
			answerEverything(t, host, hostRevision, "writehold_wait", `{"id":"`+id+`"}`)
			w.WantEvents(id, "pending", "decision", "approved", "sending", "succeeded")
			ledger.WantCalls("post_entry", 1+len(serverQuestions))
		})
	}
}

func TestApprovalCoversATaskAndItsRealOutcomeIsRecorded(t *testing.T) {
	t.Parallel()
	const tasks = `{"tools":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}`
	const task = `"taskId":"t1","createdAt":"2026-08-01T00:00:00Z","lastUpdatedAt":"2026-08-01T00:00:00Z","ttlMs":60000,"pollIntervalMs":10`
	for state, end := range map[string]string{
		"succeeded": `"status":"completed","result":{"content":[{"type":"text","text":"the end"}]}`,
		"failed":    `"status":"completed","result":{"content":[{"type":"text","text":"the end"}],"isError":true}`,
		"uncertain": `"status":"failed","error":{"code":-32603,"message":"the worker died"}`,
	} {
		t.Run(state, func(t *testing.T) {
			w, ledger, gateway := tenants(t, false, "")
			var ended atomic.Bool
			ledger.Speak(harness.Modern, tasks)
			ledger.OnCall("post_entry", harness.Reply(`{"resultType":"task",`+task+`,"status":"working"}`))
			ledger.OnMethod("tasks/get", func(x *harness.Exchange) {
				status := `"status":"working"`
				if ended.Load() {
					status = end
				}
				x.Reply(`{"resultType":"complete",` + task + `,` + status + `}`)
			})
			const capabilities = `{"extensions":{"io.modelcontextprotocol/tasks":{}}}`
			north := gateway.Dial("/mcp/ledger", TenantToken("north")).Speak(harness.Modern, capabilities)
			south := gateway.Dial("/mcp/ledger", TenantToken("south")).Speak(harness.Modern, capabilities)
			id := north.Call("post_entry", Entry).Held()
			w.As("dana", "approve", id).OK()

			created := north.Begin("post_entry", Entry).Response()
			Want(t, "the result type", created.Get("result", "resultType"), `"task"`)
			params := `{"taskId":` + created.Get("result", "taskId") + `}`
			w.WantState(id, "sending")
			for _, method := range []string{"tasks/get", "tasks/cancel"} {
				Want(t, "the error code for another requester's "+method, south.Request(method, params).Get("error", "code"), "-32602")
			}
			Want(t, "the error code for a forged id", north.Request("tasks/get", `{"taskId":"t2"}`).Get("error", "code"), "-32602")

			ended.Store(true)
			var polled harness.Message
			harness.Eventually(t, "the task to end", func() bool {
				polled = north.Request("tasks/get", params)
				return polled.Get("result", "status") != `"working"`
			})
			if state == "uncertain" {
				harness.Contains(t, polled.Raw, "outcome_uncertain")
			} else {
				harness.Contains(t, polled.Get("result", "result"), "the end")
			}
			w.WantEvents(id, "pending", "decision", "approved", "sending", state)
			north.Call("post_entry", Entry).Refused("approval_pending", "outcome_uncertain")
			ledger.WantCalls("post_entry", 1)
			Want(t, "the number of cancellations", len(ledger.Requests("tasks/cancel")), 0)
		})
	}
}

func TestRepeatOfACallWhoseQuestionWasDroppedIsAskedAgain(t *testing.T) {
	t.Parallel()
	for revision, requests := range map[string]int{harness.Modern: 1 + len(serverQuestions), harness.Revision: 1} {
		t.Run(revision+" server", func(t *testing.T) {
			w, ledger, north, south := tenantsOfAskingLedger(t, revision)
			id := north.Call("post_entry", Entry).Held()
			w.As("dana", "approve", id).OK()
			dropped := nextRound(t, north.Begin("post_entry", Entry).Response(), 0)

			south.Call("post_entry", Entry).Held()
			north.Call("post_entry", `{"amount":9000}`).Held()
			nextRound(t, north.Begin("post_entry", `{"memo":"rent","amount":500}`).Response(), 0)
			stale := north.Request("tools/call", `{"name":"post_entry","arguments":`+Entry+`,`+dropped+`}`)
			Want(t, "the error code for the dropped state", stale.Get("error", "code"), "-32602")

			Want(t, "the call that the result belongs to", answerEverything(t, north, harness.Modern, "post_entry", Entry).Call.ID, id)
			w.WantEvents(id, "pending", "decision", "approved", "sending", "succeeded")
			ledger.WantCalls("post_entry", requests)
		})
	}
}

func TestRepeatOfARepeatableActLeavesTheFirstItsQuestion(t *testing.T) {
	w, ledger := Books{Rules: []string{AllowEverything}}.Open(t)
	ledger.Speak(harness.Modern, ServerCapabilities)
	ledger.OnCall("press_key", askEverything(ledger.Server, harness.Modern))
	host := w.StartRun("ledger", "--agent", "bookkeeper").Speak(harness.Modern, hostCapabilities)
	first := nextRound(t, host.Begin("press_key", `{}`).Response(), 0)
	nextRound(t, host.Begin("press_key", `{}`).Response(), 0)
	ledger.WantCalls("press_key", 2)
	nextRound(t, host.Request("tools/call", `{"name":"press_key","arguments":{},`+first+`}`), 1)
}

func TestModernHostCanCallALegacyToolThatRunsOnlyAsATask(t *testing.T) {
	w, ledger := Books{}.Open(t)
	ledger.Speak(harness.Revision, `{"tools":{},"tasks":{"requests":{"tools":{"call":{}}}}}`)
	ledger.OnMethod("tasks/get", harness.Reply(`{"taskId":"t1","status":"completed"}`))
	ledger.OnMethod("tasks/result", harness.Text("the report"))
	tools := []string{"get_report", "draft_report"}
	for _, tool := range tools {
		ledger.AddTool(`{"name":"`+tool+`","inputSchema":{"type":"object"},"execution":{"taskSupport":"required"}}`, func(x *harness.Exchange) {
			if x.Get("params", "task") == "" {
				x.Fail(-32601, "this tool needs a task")
			} else {
				x.Reply(`{"task":{"taskId":"t1","status":"working","pollInterval":1}}`)
			}
		})
	}
	host := w.StartRun("ledger").Speak(harness.Modern, `{}`)
	for _, tool := range tools {
		Want(t, "the result of "+tool, host.Call(tool, `{}`).OK().Text, "the report")
		ledger.WantCalls(tool, 1)
	}
}

func TestMergedEndpointOffersTasksForAServerThatIsNotUpYet(t *testing.T) {
	w, ledger := Books{}.Open(t)
	ledger.OnMethod("initialize", harness.Drop)
	Want(t, "the legacy capability", w.Run().Greeting.Get("result", "capabilities", "tasks", "requests"), `{"tools":{"call":{}}}`)
	discovered := w.StartRun().Speak(harness.Modern, `{}`).Request("server/discover", `{}`)
	Want(t, "the extensions", discovered.Get("result", "capabilities", "extensions"), `{"io.modelcontextprotocol/tasks":{}}`)
}

func TestTrustSeesToolsThatAreOfferedOnlyToAHostWithTasks(t *testing.T) {
	_, ledger := Books{Signed: true}.Open(t)
	declared := ledger.Requests("initialize")[0].Get("params", "capabilities", "tasks", "requests")
	harness.Contains(t, declared, "createMessage", "elicitation")
}
