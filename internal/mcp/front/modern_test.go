package front

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

const (
	elicits = `{"elicitation":{}}`
	polls   = `{"elicitation":{},"extensions":{"` + protocol.TasksExtension + `":{}}}`
)

func TestModernResultsGetOnlyWhatIsMissing(t *testing.T) {
	const info = `"_meta":{"` + protocol.MetaServerInfo + `":{"name":"fake","version":"1"}}`
	own := `{"ttlMs":5,"cacheScope":"public","resultType":"complete","_meta":{"` + protocol.MetaServerInfo + `":{"name":"own"}}}`
	for _, c := range []struct{ method, given, want string }{
		{"tools/call", `{"content":[]}`, `{"content":[],"resultType":"complete",` + info + `}`},
		{"tools/list", `{}`, `{"resultType":"complete","ttlMs":0,"cacheScope":"private",` + info + `}`},
		{"tools/list", own, own},
		{"resources/read", `{"resultType":"input_required"}`, `{"resultType":"input_required",` + info + `}`},
	} {
		if got := modernReply(c.method, result(c.given), newFake(nil).Info()).Result.Value(); string(got) != c.want {
			t.Errorf("%s: got %s, want %s", c.method, got, c.want)
		}
	}
	if got := modernReply("resources/read", protocol.Failure(protocol.CodeNoResource, "gone"), nil); wire.ErrorCode(got.Error) != wire.CodeInvalidParams {
		t.Errorf("got %s", got.Error)
	}
}

func TestDiscover(t *testing.T) {
	bubble(t, "bridged", func(t *testing.T) {
		h := startStdio(t, newFake(nil))
		h.send(modernRequest(1, "server/discover", `{}`, `{}`))
		h.expect(`"supportedVersions":["2026-07-28"`, `"extensions":{"`+protocol.TasksExtension, `!"tasks":`, `"ttlMs":0`)
	})
	bubble(t, "falls back", func(t *testing.T) {
		h := startStdio(t, &fake{legacyOnly: true})
		h.send(modernRequest(1, "server/discover", `{}`, `{}`))
		h.expect("-32601")
		h.initialize("2025-11-25", `{}`)
	})
}

func TestModernLogsNeedALevel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := startStdio(t, newFake(func(_ context.Context, r *protocol.Request) protocol.Reply {
			r.Caller.Notify("notifications/message", object(`{"level":"info"}`))
			r.Caller.Notify("notifications/tools/list_changed", nil)
			r.Caller.Notify("notifications/message", object(`{"level":"error"}`))
			return result(`{}`)
		}))
		h.send(modernRequest(1, "tools/call", `{}`, `{}`))
		h.expect(`"id":1`)
		h.send(modernRequest(2, "tools/call", `{"_meta":{"`+protocol.MetaLogLevel+`":"warning"}}`, `{}`))
		h.expect(`"level":"error"`)
		h.expect(`"id":2`)
	})
}

func TestListen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := newFake(nil)
		h := startStdio(t, backend)
		h.send(modernRequest(`"s"`, "subscriptions/listen", `{"notifications":{"toolsListChanged":true,"promptsListChanged":true,"resourceSubscriptions":["a:b"]}}`, `{}`))
		const tag = `"` + protocol.MetaSubscriptionID + `":"s"`
		h.expect("acknowledged", `{"toolsListChanged":true,"resourceSubscriptions":["a:b"]}`, tag)
		backend.host().Notify("notifications/prompts/list_changed", nil)
		backend.host().Notify("notifications/message", object(`{"level":"error"}`))
		backend.host().Notify("notifications/resources/updated", object(`{"uri":"a:b"}`))
		h.expect("resources/updated", tag)
		h.input.Close()
		h.expect(`"id":"s","result"`, tag)
	})
}

// askTwice needs two answers, and returns them.
func askTwice(ctx context.Context, r *protocol.Request) protocol.Reply {
	replies, err := r.Caller.Ask(ctx, protocol.Input{Key: "one", Method: "elicitation/create"}, protocol.Input{Key: "two", Method: "elicitation/create"})
	if err != nil {
		return protocol.Failure(1, err.Error())
	}
	return result(fmt.Sprintf(`{"got":[%s,%s]}`, replies[0].Result.Value(), replies[1].Result.Value()))
}

func repeated(arguments, state, responses string) string {
	return fmt.Sprintf(`{"name":"t","arguments":%s,"requestState":%q,"inputResponses":%s}`, arguments, state, responses)
}

func TestRounds(t *testing.T) {
	const arguments, both = `{"a":1,"b":9007199254740993}`, `{"one":{"n":1},"two":{"n":2}}`
	park := func(t *testing.T, backend *fake) (*pipeHost, string) {
		h := startStdio(t, backend)
		h.send(modernRequest(1, "tools/call", `{"name":"t","arguments":`+arguments+`}`, elicits))
		return h, resultOf(h.expect(`"input_required"`, `"one":`, `"two":`)).Text("requestState")
	}
	bubble(t, "the backend sees one request", func(t *testing.T) {
		backend := newFake(askTwice)
		h, first := park(t, backend)
		h.send(modernRequest(2, "tools/call", repeated(`{"b":9007199254740993, "a":1.0}`, first, `{"one":{"n":1},"other":{}}`), elicits))
		second := resultOf(h.expect(`"input_required"`, `!"one":`, `"two":`)).Text("requestState")
		for _, refused := range []struct{ method, params string }{
			{"tools/call", repeated(arguments, first, both)},
			{"tools/call", repeated(arguments, second+"x", both)},
			{"tools/call", repeated(`{"a":1,"b":9007199254740992}`, second, both)},
			{"tools/call", string(object(repeated(arguments, second, both)).With("name", wire.String("u")).Value())},
			{"prompts/get", repeated(arguments, second, both)},
			{"tools/call", repeated(arguments, second, `[]`)},
		} {
			h.send(modernRequest(3, refused.method, refused.params, elicits))
			h.expect("-32602")
		}
		h.send(modernRequest(4, "tools/call", repeated(arguments, second, `{"one":{"n":3},"two":{"n":2}}`), elicits))
		h.expect(`"id":4`, `"got":[{"n":1},{"n":2}]`)
		backend.wantReceipt(t, true)
		h.send(modernRequest(5, "tools/call", repeated(arguments, second, both), elicits))
		h.expect("-32602")
		backend.wantServed(t, 1)
	})
	bubble(t, "the host never returns", func(t *testing.T) {
		backend := newFake(askTwice)
		h, state := park(t, backend)
		backend.wantReceipt(t, false)
		h.send(modernRequest(2, "tools/call", repeated(arguments, state, both), elicits))
		h.expect("-32602")
	})
	bubble(t, "the server stops waiting", func(t *testing.T) {
		backend := newFake(func(ctx context.Context, r *protocol.Request) protocol.Reply {
			ctx, cancel := context.WithTimeout(ctx, time.Second)
			defer cancel()
			return askTwice(ctx, r)
		})
		h, state := park(t, backend)
		time.Sleep(2 * time.Second)
		h.send(modernRequest(2, "tools/call", repeated(arguments, state, both), elicits))
		h.expect("deadline exceeded")
		backend.wantReceipt(t, true)
	})
	bubble(t, "the repetition is cancelled", func(t *testing.T) {
		backend := newFake(func(ctx context.Context, r *protocol.Request) protocol.Reply {
			askTwice(ctx, r)
			return untilCancelled(ctx, r)
		})
		h, state := park(t, backend)
		h.send(modernRequest(2, "tools/call", repeated(arguments, state, both), elicits))
		h.send(cancellation(2))
		backend.wantReceipt(t, false)
	})
	bubble(t, "parked requests are bounded", func(t *testing.T) {
		h := startStdio(t, newFake(askTwice))
		for id := range maxParked {
			h.send(modernRequest(id, "tools/call", `{}`, elicits))
			h.expect("input_required")
		}
		h.send(modernRequest(0, "tools/call", `{}`, elicits))
		h.expect(`"got":[{},{}]`)
	})
	bubble(t, "a server's own state passes", func(t *testing.T) {
		h := startStdio(t, newFake(nil))
		h.send(modernRequest(1, "tools/call", repeated(`{}`, "theirs", both), elicits))
		h.expect(`"echo":` + repeated(`{}`, "theirs", both))
	})
}

// asTask runs serve as a legacy server's task.
func asTask(serve func(context.Context, *protocol.Request) protocol.Reply) *fake {
	return newFake(func(ctx context.Context, r *protocol.Request) protocol.Reply {
		r.Caller.Task(protocol.LatestLegacy, object(`{"taskId":"job","status":"working","ttl":60000,"pollInterval":5,"own":1}`))
		return serve(ctx, r)
	})
}

func TestTasks(t *testing.T) {
	const job = `{"taskId":"job"}`
	bubble(t, "modern", func(t *testing.T) {
		backend := asTask(askTwice)
		h := startStdio(t, backend)
		h.send(modernRequest(1, "tools/call", `{}`, polls))
		h.expect(`"resultType":"task"`, `"taskId":"job"`, `"ttlMs":60000,"pollIntervalMs":5,"own":1`)
		synctest.Wait()
		h.send(modernRequest(2, "tasks/get", job, `{}`))
		h.expect("-32021")
		h.send(modernRequest(3, "tasks/get", job, polls))
		h.expect(`"status":"input_required"`, `"inputRequests":{"one":`)
		h.send(modernRequest(4, "tasks/update", `{"taskId":"job","inputResponses":{"one":{"n":1},"two":{"n":2}}}`, polls))
		h.expect(`"resultType":"complete"`)
		synctest.Wait()
		for range 2 {
			h.send(modernRequest(5, "tasks/get", job, polls))
			h.expect(`"status":"completed"`, `"result":{"got":[{"n":1},{"n":2}]`)
		}
		backend.wantReceipt(t, true)
		time.Sleep(minTaskLife + time.Second)
		h.send(modernRequest(6, "tasks/get", job, polls))
		h.expect("-32602")
		if len(backend.receipts) > 0 {
			t.Error("a second receipt was given")
		}
	})
	bubble(t, "a result that nobody fetches is missed", func(t *testing.T) {
		backend := asTask(func(context.Context, *protocol.Request) protocol.Reply { return result(`{}`) })
		h := startStdio(t, backend)
		h.send(modernRequest(1, "tools/call", `{}`, polls))
		h.expect(`"taskId":"job"`)
		backend.wantReceipt(t, false)
		h.send(modernRequest(2, "tools/call", `{}`, polls))
		h.expect(`"resultType":"task"`, `!"job"`)
	})
	bubble(t, "a host that did not opt in waits", func(t *testing.T) {
		h := startStdio(t, asTask(func(context.Context, *protocol.Request) protocol.Reply { return result(`{"done":1}`) }))
		h.send(modernRequest(1, "tools/call", `{}`, elicits))
		h.expect(`"done":1`)
	})
	bubble(t, "cancelled, with a listener", func(t *testing.T) {
		backend := asTask(untilCancelled)
		h := startStdio(t, backend)
		h.send(modernRequest(1, "tools/call", `{}`, polls))
		h.expect(`"taskId":"job"`)
		h.send(modernRequest(2, "subscriptions/listen", `{"notifications":{"taskIds":["job","other"]}}`, polls))
		h.expect(`"taskIds":["job"]`)
		h.send(modernRequest(3, "tasks/cancel", job, polls))
		h.expect("notifications/tasks", `"status":"cancelled"`)
		backend.wantReceipt(t, false)
	})
	bubble(t, "legacy", func(t *testing.T) {
		backend := asTask(func(context.Context, *protocol.Request) protocol.Reply {
			time.Sleep(time.Minute)
			return result(`{"done":1}`)
		})
		h := startStdio(t, backend)
		h.initialize("2025-11-25", `{}`)
		h.send(request(1, "tools/call", `{"task":{}}`))
		h.expect(`"task":{"taskId":"job","status":"working","ttl":60000,"pollInterval":5,"own":1`)
		h.send(request(2, "tasks/list", `{}`))
		h.expect(`"tasks":[{"taskId":"job"`)
		h.send(request(3, "tasks/result", job))
		h.expect("notifications/tasks/status", `"completed"`)
		h.expect(`"id":3`, `"done":1`, protocol.MetaRelatedTask+`":`+job)
		backend.wantReceipt(t, true)
		h.send(request(4, "tasks/cancel", job))
		h.expect("-32602")
	})
	bubble(t, "a refusal becomes a finished task", func(t *testing.T) {
		backend := newFake(func(context.Context, *protocol.Request) protocol.Reply { return result(`{"isError":true}`) })
		h := startStdio(t, backend)
		h.initialize("2025-11-25", `{}`)
		h.send(request(1, "tools/call", `{"task":{}}`))
		id := resultOf(h.expect(`"status":"failed"`, `"createdAt"`, `"ttl":`)).Object("task").Text("taskId")
		h.send(request(2, "tasks/result", `{"taskId":"`+id+`"}`))
		h.expect(`"isError":true`)
		backend.wantReceipt(t, true)
	})
}
