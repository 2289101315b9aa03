package upstream

import (
	"context"
	"testing"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

func taskCall(caller protocol.Caller) *protocol.Request {
	return &protocol.Request{Method: "tools/call", Params: object(`{"name":"x","task":{"ttl":60000}}`), Caller: caller}
}

func modernTaskScript(states ...string) *script {
	server := modernScript(replying(`{"resultType":"task","taskId":"j","status":"working","pollIntervalMs":1}`))
	server.on["tasks/update"], server.on["tasks/cancel"] = replying(`{}`), replying(`{}`)
	server.on["tasks/get"] = func(m turn) {
		switch state := states[min(len(server.matching("tasks/get")), len(states))-1]; state {
		case "lost":
			m.reject(wire.CodeInvalidParams)
		case "hiccup":
			m.reject(wire.CodeInternal)
		default:
			m.reply(`{"resultType":"complete","taskId":"j","pollIntervalMs":1,` + state + `}`)
		}
	}
	return server
}

func TestModernTaskIsFollowedToItsEnd(t *testing.T) {
	const asking = `"status":"input_required","inputRequests":{"k":{"method":"elicitation/create","params":{}}}`
	server, caller := modernTaskScript(`"status":"working"`, "hiccup", asking, asking, `"status":"completed","result":{"n":1.50}`), new(host)
	wantText(t, do(t, dial(t, Options{Endpoint: server.stdio(t)}), taskCall(caller)), `{"n":1.50}`)
	server.want(t, 1, "tools/call", protocol.TasksExtension)
	server.want(t, 0, `"task":`)
	server.want(t, 1, "tasks/update", `"inputResponses":{"k":{"action"`)
	caller.want(t, 1, "asked k")
	caller.want(t, 2, "task "+protocol.Modern)
	caller.want(t, 1, `"status":"input_required"}`)
}

func TestModernTaskEndings(t *testing.T) {
	server := modernTaskScript(`"status":"failed","error":{"code":7,"message":"m"}`)
	wantText(t, do(t, dial(t, Options{Endpoint: server.stdio(t)}), taskCall(nil)), `error {"code":7`)

	for state, why := range map[string]error{"lost": errTaskLost, "hiccup": errTaskLost, `"status":"cancelled"`: errTaskCancelled, `"status":"completed"`: errUnreadable} {
		c := dial(t, Options{Endpoint: modernTaskScript(state).streamable(t)})
		wantFailure(t, <-inBackground(t.Context(), c, taskCall(nil)), Unknown, why)
	}

	server, caller := modernTaskScript(`"status":"working"`), new(host)
	ctx, cancel := context.WithCancel(t.Context())
	done := inBackground(ctx, dial(t, Options{Endpoint: server.stdio(t)}), taskCall(caller))
	caller.await(t, 1, "task")
	cancel()
	wantFailure(t, <-done, Unknown, errCancelled)
	server.await(t, 1, "tasks/cancel", `"taskId":"j"`)
	server.want(t, 0, "notifications/cancelled")
}

func legacyTaskScript(status string, onResult func(turn)) *script {
	server := legacyScript(replying(`{"task":{"taskId":"j","status":"working","pollInterval":1}}`))
	server.on["tasks/get"], server.on["tasks/result"] = replying(`{"taskId":"j","pollInterval":1,"status":"`+status+`"}`), onResult
	return server
}

func TestLegacyTaskIsFollowedToItsEnd(t *testing.T) {
	const related = `"_meta":{"` + protocol.MetaRelatedTask + `":{"taskId":"j"}}`
	results, caller := make(chan turn, 1), &host{id: "a"}
	server := legacyTaskScript("input_required", func(m turn) { results <- m })
	server.on["resources/read"] = func(turn) {}
	c := dial(t, Options{Endpoint: server.stdio(t), Shared: true})
	inBackground(t.Context(), c, &protocol.Request{Method: "resources/read", Caller: &host{id: "b"}})
	server.await(t, 1, "resources/read")
	answer := make(chan string)
	go func() { answer <- do(t, c, taskCall(caller)) }()

	m := <-results
	caller.await(t, 1, "task 2025-11-25", "input_required")
	m.say(`{"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{` + related + `}}`)
	server.await(t, 1, `"id":"q","result"`)
	m.reply(`{"n":1,` + related + `}`)
	wantText(t, <-answer, `{"n":1}`)
	caller.want(t, 1, "asked")
	server.want(t, 1, "tools/call", `"task":{"ttl":60000}`)
}

func TestLegacyTaskErrorIsTheToolsOnlyIfTheTaskFailed(t *testing.T) {
	reject := func(m turn) { m.reject(7) }
	wantText(t, do(t, dial(t, Options{Endpoint: legacyTaskScript("failed", reject).streamable(t)}), taskCall(nil)), `error {"code":7`)
	for status, why := range map[string]error{"cancelled": errTaskCancelled, "completed": errTaskLost} {
		c := dial(t, Options{Endpoint: legacyTaskScript(status, reject).streamable(t)})
		wantFailure(t, <-inBackground(t.Context(), c, taskCall(nil)), Unknown, why)
	}
}

func TestTaskMemberIsDroppedForServerWithoutTasks(t *testing.T) {
	server := legacyScript(replying(`{}`))
	server.on["initialize"] = replying(`{"protocolVersion":"2024-11-05","capabilities":{}}`)
	do(t, dial(t, Options{Endpoint: server.streamable(t)}), taskCall(nil))
	server.want(t, 1, `"params":{"name":"x"}`)
}
