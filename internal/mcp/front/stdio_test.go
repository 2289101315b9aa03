package front

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func TestBytesSurvive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := startStdio(t, newFake(nil))
		h.send(initializeRequest("2025-06-18", `{}`))
		h.expect(`"protocolVersion":"2025-06-18"`, `"x":9007199254740993`)
		for _, id := range []string{`9007199254740993`, `"\u0061"`, `1.0`} {
			h.send(request(id, "tools/call", `{"name":"t","arguments":{"z":9007199254740993,"a":1e2},"_meta":{"progressToken":1,"k":2}}`))
			want := `{"jsonrpc":"2.0","id":` + id + `,"result":{"echo":{"name":"t","arguments":{"z":9007199254740993,"a":1e2},"_meta":{"k":2}}}}`
			if got := h.expect(); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		}
	})
}

func TestBadMessagesFailAloneAndReachNothing(t *testing.T) {
	call := func(params string) string { return request(1, "tools/call", params) }
	for name, c := range map[string]struct{ line, want string }{
		"no id":           {`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"t"}}`, ""},
		"null id":         {request("null", "tools/call", `{}`), "-32600"},
		"batch":           {"[" + call(`{}`) + "]", "-32600"},
		"not JSON":        {`{"jsonrpc":`, "-32700"},
		"two methods":     {`{"jsonrpc":"2.0","id":1,"method":"ping","method":"tools/call"}`, "-32600"},
		"duplicate key":   {call(`{"name":"t","n\u0061me":"u"}`), "appears twice"},
		"other case":      {call(`{"name":"t","Name":"u"}`), "only by case"},
		"long s":          {call(`{"name":"t","argumentſ":{}}`), "only by case"},
		"Kelvin sign":     {call(`{"name":"t","tas\u212a":{}}`), "only by case"},
		"our state":       {call(`{"name":"t","requestState":"` + statePrefix + `x"}`), "-32602"},
		"too large":       {call(`{"name":"` + strings.Repeat("x", wire.MaxMessage) + `"}`), `"id":1,"error":{"code":-32600`},
		"initialize anew": {initializeRequest("2025-03-26", `{}`), "already initialized"},
		"unknown version": {call(`{"_meta":{"` + protocol.MetaVersion + `":"1900-01-01"}}`), `"requested":"1900-01-01"`},
		"no capabilities": {call(`{"_meta":{"` + protocol.MetaVersion + `":"2026-07-28"}}`), "-32602"},
		"removed method":  {modernRequest(1, "resources/subscribe", `{}`, `{}`), "-32601"},
		"a server's task": {request(1, "tasks/result", `{"taskId":"x"}`), "-32602"},
	} {
		bubble(t, name, func(t *testing.T) {
			backend := newFake(nil)
			h := startStdio(t, backend)
			h.initialize("2025-11-25", `{}`)
			h.send(c.line)
			if c.want != "" {
				h.expect(c.want)
			}
			h.send(request(2, "tools/list", `{}`))
			h.expect(`"id":2,"result"`)
			synctest.Wait()
			backend.wantServed(t, 1)
			if len(backend.notices) > 0 {
				t.Errorf("the backend was notified of %v", backend.notices)
			}
		})
	}
}

func TestBatchMembersTakeTheNormalPath(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := newFake(nil)
		h := startStdio(t, backend)
		h.initialize(batchVersion, `{}`)
		h.send("[" + request(1, "tools/call", `{"name":"t"}`) + `,{"jsonrpc":"2.0","method":"tools/call"},7,` + request(2, "tools/call", `{"NAME":"t"}`) + "]")
		replies, err := wire.ParseArray([]byte(h.expect()))
		if err != nil || len(replies) != 3 {
			t.Fatalf("got %s, %v", replies, err)
		}
		wantParts(t, string(replies[0]), `"id":1,"result"`)
		wantParts(t, string(replies[1]), `"id":null`, "-32600")
		wantParts(t, string(replies[2]), `"id":2`, "-32602")
		backend.wantReceipt(t, true)
		backend.wantServed(t, 1)
	})
}

func TestReceipts(t *testing.T) {
	start := func(t *testing.T, backend *fake) *pipeHost {
		h := startStdio(t, backend)
		h.initialize("2025-11-25", `{}`)
		h.send(request(`"a"`, "tools/call", `{}`))
		return h
	}
	bubble(t, "cancelled before the reply", func(t *testing.T) {
		backend := newFake(untilCancelled)
		h := start(t, backend)
		h.send(cancellation(`"\u0061"`))
		backend.wantReceipt(t, false)
		h.send(request(2, "ping", `{}`))
		h.expect(`"id":2`)
	})
	bubble(t, "cancelled after the reply", func(t *testing.T) {
		backend := newFake(nil)
		h := start(t, backend)
		h.expect(`"id":"a"`)
		h.send(cancellation(`"a"`))
		backend.wantReceipt(t, true)
		synctest.Wait()
		if len(backend.receipts) > 0 {
			t.Error("a second receipt was given")
		}
	})
	bubble(t, "cancelled while queued behind another", func(t *testing.T) {
		backend := newFake(nil)
		h := start(t, backend)
		synctest.Wait()
		h.send(request(2, "tools/call", `{}`))
		synctest.Wait()
		h.send(cancellation(2))
		synctest.Wait()
		h.expect(`"id":"a"`)
		backend.wantReceipt(t, true)
		h.expect(`"id":2`)
		backend.wantReceipt(t, false)
	})
	bubble(t, "the host stops reading", func(t *testing.T) {
		backend := newFake(nil)
		h := start(t, backend)
		synctest.Wait()
		h.output.Close()
		backend.wantReceipt(t, false)
		<-h.done
	})
	bubble(t, "input ends, and the answer comes within the grace", func(t *testing.T) {
		backend := newFake(func(context.Context, *protocol.Request) protocol.Reply {
			time.Sleep(grace / 2)
			return result(`{}`)
		})
		h := start(t, backend)
		h.input.Close()
		h.expect(`"id":"a","result"`)
		backend.wantReceipt(t, true)
	})
	bubble(t, "input ends, and the grace runs out", func(t *testing.T) {
		backend := newFake(untilCancelled)
		h := start(t, backend)
		h.input.Close()
		<-h.done
		if len(backend.receipts) != 1 || backend.open != 0 {
			t.Fatalf("returned with %d receipts and %d open sessions", len(backend.receipts), backend.open)
		}
		backend.wantReceipt(t, false)
	})
}

func TestHeldCallsDelayNothingAndAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := startStdio(t, newFake(untilCancelled))
		h.initialize("2025-11-25", `{}`)
		for id := range maxInFlight - 1 {
			h.send(request(id, "tools/call", `{}`))
		}
		h.send(request(`"ping"`, "ping", `{}`))
		h.expect(`"id":"ping","result"`)
		h.send(request(`"last"`, "tools/call", `{}`))
		h.send(request(`"over"`, "tools/call", `{}`))
		h.expect(`"id":"over"`, "over the limit")
	})
}

func TestASlowReaderLosesNotificationsNotReplies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const sent = 40
		text := object(`{"data":"` + strings.Repeat("x", 1<<20) + `"}`)
		h := startStdio(t, newFake(func(_ context.Context, r *protocol.Request) protocol.Reply {
			for range sent {
				r.Caller.Notify("notifications/message", text)
			}
			return result(`{}`)
		}))
		h.initialize("2025-11-25", `{}`)
		h.send(request(1, "tools/call", `{}`))
		synctest.Wait()
		got := 0
		for !strings.Contains(h.expect(), `"result"`) {
			got++
		}
		if got == 0 || got > 2*(maxQueued>>20) {
			t.Errorf("%d MiB of %d were kept", got, sent)
		}
	})
}

func TestLegacyHostIsAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := newFake(func(ctx context.Context, r *protocol.Request) protocol.Reply {
			r.Caller.Notify("notifications/progress", object(`{"progress":1}`))
			replies, err := r.Caller.Ask(ctx, protocol.Input{Method: "sampling/createMessage"},
				protocol.Input{Method: "elicitation/create", Params: object(`{"mode":"url"}`)})
			if err != nil {
				return protocol.Failure(1, err.Error())
			}
			return result(fmt.Sprintf(`{"sampling":%s,"elicited":%s}`, replies[0].Error, replies[1].Result.Value()))
		})
		h := startStdio(t, backend)
		h.initialize("2025-11-25", `{"elicitation":{"url":{}}}`)
		h.send(request(1, "tools/call", `{"_meta":{"progressToken":9007199254740993}}`))
		h.expect(`{"progress":1,"progressToken":9007199254740993}`)
		asked := object(h.expect(`"elicitation/create"`, `"elicitationId"`)).Get("id")
		h.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":{"action":"accept"}}`, asked))
		h.expect(`"sampling":{"code":-32601`, `"elicited":{"action":"accept"}`)

		h.send(request(2, "tools/call", `{}`))
		asked = object(h.expect(`"elicitation/create"`)).Get("id")
		h.send(cancellation(2))
		h.expect("notifications/cancelled", string(asked))
	})
}

func TestNothingPrecedesInitialized(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		backend := newFake(nil)
		h := startStdio(t, backend)
		h.send(initializeRequest("2025-11-25", `{"roots":{}}`))
		synctest.Wait()
		go backend.host().Ask(t.Context(), protocol.Input{Method: "roots/list"})
		h.expect(`"id":0`)
		h.send(request(1, "ping", `{}`))
		h.expect(`"id":1`)
		h.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
		h.expect(`"roots/list"`)
	})
}
