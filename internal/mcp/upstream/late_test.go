package upstream

import (
	"context"
	"sync"
	"testing"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

func TestAnswerAfterATimeoutIsHandedOn(t *testing.T) {
	test := func(t *testing.T, newScript func(func(turn)) *script, endpoint func(*script, testing.TB) Endpoint) {
		resumed := make(chan struct{})
		resume := sync.OnceFunc(func() { close(resumed) })
		defer resume()
		server := newScript(func(m turn) { <-resumed; m.reply(`{"content":"at last"}`) })
		c := dial(t, Options{Endpoint: endpoint(server, t)})
		var late journal
		request := toolCall("x", nil)
		request.Late = func(reply protocol.Reply) { late.add(string(reply.Result.Value())) }

		ctx, end := context.WithCancelCause(t.Context())
		done := inBackground(ctx, c, request)
		server.await(t, 1, "tools/call")
		end(errSilent)
		wantFailure(t, <-done, Unknown, errSilent)
		resume()
		late.await(t, 1, "at last")
		if c.lateWeight.Load() != 0 || c.awaiting(object(server.matching("tools/call")[0]).Get("id")) != nil {
			t.Error("the exchange is still kept")
		}
	}
	onEveryTransport(t, func(t *testing.T, endpoint func(*script, testing.TB) Endpoint) { test(t, legacyScript, endpoint) })
	t.Run("modern", func(t *testing.T) { test(t, modernScript, (*script).streamable) })
}

func TestOnlySoManyLateAnswersAreAwaited(t *testing.T) {
	server := legacyScript(func(turn) {})
	c := dial(t, Options{Endpoint: server.stdio(t)})
	ctx, cancel := context.WithCancel(t.Context())
	var calls []<-chan error
	for range maxLate + 5 {
		request := toolCall("x", nil)
		request.Late = func(protocol.Reply) { t.Error("nobody answered") }
		calls = append(calls, inBackground(ctx, c, request))
	}
	server.await(t, len(calls), "tools/call")
	cancel()
	for _, done := range calls {
		wantFailure(t, <-done, Unknown, errCancelled)
	}
	kept := 0
	for _, line := range server.matching("tools/call") {
		if c.awaiting(object(line).Get("id")) != nil {
			kept++
		}
	}
	if kept != maxLate {
		t.Errorf("%d exchanges are kept", kept)
	}
}

func TestOnlyAnOutcomeIsFinal(t *testing.T) {
	for result, want := range map[string]bool{
		`{"content":[]}`: true, `{"resultType":"complete"}`: true,
		`{"resultType":"input_required"}`: false, `{"resultType":"task"}`: false, `{"task":{"taskId":"1"}}`: false,
	} {
		if isFinal(protocol.Reply{Result: object(result)}) != want {
			t.Errorf("%s: want %v", result, want)
		}
	}
	if isFinal(protocol.Reply{}) || !isFinal(protocol.Reply{Error: wire.Value(`{}`)}) {
		t.Error("an error is final, and no answer is not")
	}
}
