package front

import (
	"context"
	"fmt"
	"maps"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// A webHost calls the handler directly. Its tokens are the agents' names.
type webHost struct {
	*HTTP
	t *testing.T
}

func startHTTP(t *testing.T, backend Backend) webHost {
	h := NewHTTP(backend, HTTPOptions{
		Authenticate: func(_ context.Context, token, server string) (*bearer.Caller, *bearer.Refusal) {
			refusal := bearer.Invalid("unknown")
			switch token {
			case "one", "two":
				return &bearer.Caller{Requester: call.Requester{Agent: token}}, nil
			case "":
				refusal = bearer.Missing()
			}
			return nil, bearer.Resource("").Challenge(refusal, new(config.File), server)
		},
		Hosts:   []string{"gateway.test"},
		Origins: []string{"https://app.test"},
	})
	t.Cleanup(h.Close)
	return webHost{h, t}
}

// do takes headers as "Name: value", of which a later one replaces an earlier.
func (h webHost) do(ctx context.Context, line, body string, headers ...string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(line, " ")
	r := httptest.NewRequestWithContext(ctx, method, "http://localhost"+path, strings.NewReader(body))
	for _, header := range append([]string{"Authorization: Bearer one", "Content-Type: application/json"}, headers...) {
		switch name, value, _ := strings.Cut(header, ": "); {
		case name == "Host":
			r.Host = value
		case value == "":
			r.Header.Del(name)
		default:
			r.Header.Set(name, value)
		}
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w
}

func (h webHost) post(body string, headers ...string) *httptest.ResponseRecorder {
	return h.do(h.t.Context(), "POST /mcp/a", body, headers...)
}

func (h webHost) initialize(version string) (sessionHeader string) {
	return "Mcp-Session-Id: " + h.post(initializeRequest(version, `{}`)).Header().Get(protocol.HeaderSession)
}

func modernHeaders(method, name string, more ...string) []string {
	return append([]string{"MCP-Protocol-Version: " + protocol.Modern, "Mcp-Method: " + method, "Mcp-Name: " + name}, more...)
}

func want(t *testing.T, w *httptest.ResponseRecorder, status int, parts ...string) {
	t.Helper()
	if w.Code != status {
		t.Fatalf("status %d, want %d: %s", w.Code, status, w.Body)
	}
	wantParts(t, fmt.Sprint(w.Header(), w.Body), parts...)
}

func TestHTTPChecks(t *testing.T) {
	body := modernRequest(1, "tools/call", `{"name":"t","arguments":{"region":"é"}}`, `{}`)
	for _, c := range []struct {
		change string
		status int
		part   string
	}{
		{"Accept: */*", 200, "Content-Length"},
		{"Host: [::1]:80", 200, ""},
		{"Host: GATEWAY.test:8443", 200, ""},
		{"Host: localhost.other.test", 403, ""},
		{"Origin: http://127.0.0.1:3000", 200, ""},
		{"Origin: https://app.test", 200, ""},
		{"Origin: http://app.test", 403, ""},
		{"Origin: null", 403, ""},
		{"Authorization: ", 401, `Bearer realm="writehold"]`},
		{"Authorization: Bearer three", 401, "invalid_token"},
		{"Authorization: bearer two", 200, ""},
		{"Content-Type: text/plain", 415, ""},
		{"MCP-Protocol-Version: ", 400, "-32020"},
		{"MCP-Protocol-Version: 2025-11-25", 400, "-32020"},
		{"Mcp-Method: tools/list", 400, "-32020"},
		{"Mcp-Name: u", 400, "-32020"},
		{"Mcp-Name: ", 400, "-32020"},
		{"Mcp-Name: =?base64?dA==?=", 200, ""},
		{"Mcp-Param-Region: e", 400, "-32020"},
		{"Mcp-Param-Region: ", 400, "-32020"},
	} {
		t.Run(c.change, func(t *testing.T) {
			backend := newFake(nil)
			backend.schema = `{"properties":{"region":{"type":"string","x-mcp-header":"region"}}}`
			w := startHTTP(t, backend).post(body, modernHeaders("tools/call", "t", "Mcp-Param-Region: =?base64?w6k=?=", c.change)...)
			want(t, w, c.status, c.part)
			if c.status != 200 {
				backend.wantServed(t, 0)
			}
		})
	}
}

func TestHTTPStatuses(t *testing.T) {
	backend := newFake(nil)
	h := startHTTP(t, backend)
	session := h.initialize("2025-11-25")
	future := strings.Replace(modernRequest(1, "tools/list", `{}`, `{}`), protocol.Modern, "2099-01-01", 1)
	want(t, h.post(future, "MCP-Protocol-Version: 2099-01-01"), 400, "-32022", `"id":1`)
	want(t, h.post(request(1, "tools/list", `{}`), session, "MCP-Protocol-Version: 1999"), 400, "-32022")
	want(t, h.post(request(1, "tools/list", `{}`), modernHeaders("tools/list", "")...), 400, "-32602")
	want(t, h.post(modernRequest(1, "ping", `{}`, `{}`), modernHeaders("ping", "")...), 404, "-32601")
	want(t, h.post(modernRequest(1, "tasks/get", `{"taskId":"x"}`, `{}`), modernHeaders("tasks/get", "x")...), 400, "-32021")
	want(t, h.post(request(1, "tools/list", `{}`)), 400)
	want(t, h.post(`{"jsonrpc":"2.0","method":"tools/call"}`, session), 400, "needs an id")
	want(t, h.post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`, session), 202)
	want(t, h.post(`{`, session), 400, "-32700")
	want(t, h.post(`[`+request(1, "tools/call", `{}`)+`]`, session), 400, "batches")
	want(t, h.post(strings.Repeat(" ", wire.MaxMessage+1), session), 413)
	want(t, h.do(t.Context(), "POST /mcp/other", `{}`), 404)
	want(t, h.do(t.Context(), "GET /mcp", "", "MCP-Protocol-Version: "+protocol.Modern), 405)
	backend.wantServed(t, 0)
	want(t, h.post(`[`+request(1, "tools/call", `{}`)+`]`, h.initialize(batchVersion)), 200, `[{"jsonrpc":"2.0","id":1,"result"`)
	backend.legacyOnly = true
	want(t, h.post(modernRequest(1, "server/discover", `{}`, `{}`), modernHeaders("server/discover", "")...), 400, "-32601")
}

func TestSessions(t *testing.T) {
	ping := request(1, "ping", `{}`)
	bubble(t, "belong to a requester and a path", func(t *testing.T) {
		backend := newFake(nil)
		h := startHTTP(t, backend)
		session := h.initialize("2025-11-25")
		want(t, h.post(ping, session, "Authorization: Bearer two"), 404)
		want(t, h.do(t.Context(), "DELETE /mcp/a", "", session, "Authorization: Bearer two"), 404)
		want(t, h.do(t.Context(), "POST /mcp/b", ping, session), 404)
		want(t, h.post(ping, session), 200)
		want(t, h.do(t.Context(), "DELETE /mcp/a", "", session), 204)
		want(t, h.post(ping, session), 404)
		if backend.open != 0 {
			t.Error("the backend's session is still open")
		}
	})
	bubble(t, "expire unless a stream is open", func(t *testing.T) {
		h := startHTTP(t, newFake(nil))
		idle, listening := h.initialize("2025-11-25"), h.initialize("2025-11-25")
		go h.do(t.Context(), "GET /mcp/a", "", listening)
		time.Sleep(sessionIdle + time.Minute)
		want(t, h.post(ping, idle), 404)
		want(t, h.post(ping, listening), 200)
	})
	bubble(t, "are bounded", func(t *testing.T) {
		h := startHTTP(t, newFake(nil))
		oldest := h.initialize("2025-11-25")
		time.Sleep(time.Second)
		for range maxSessions {
			go h.do(t.Context(), "GET /mcp/a", "", h.initialize("2025-11-25"))
		}
		synctest.Wait()
		want(t, h.post(ping, oldest), 404)
		want(t, h.post(initializeRequest("2025-11-25", `{}`)), 429)
		want(t, h.post(initializeRequest("2025-11-25", `{}`), "Authorization: Bearer two"), 200)
	})
	bubble(t, "are bounded together", func(t *testing.T) {
		h := startHTTP(t, newFake(nil))
		h.options.MaxSessions = 2
		listening, idle := h.initialize("2025-11-25"), h.initialize("2025-11-25")
		go h.do(t.Context(), "GET /mcp/a", "", listening)
		synctest.Wait()
		want(t, h.post(initializeRequest("2025-11-25", `{}`), "Authorization: Bearer two"), 200)
		want(t, h.post(ping, idle), 404)
		want(t, h.post(ping, listening), 200)
	})
	bubble(t, "can be ended once their host is absent", func(t *testing.T) {
		h := startHTTP(t, newFake(nil))
		silent, gone, listening := h.initialize("2025-11-25"), h.initialize("2025-11-25"), h.initialize("2025-11-25")
		endAbsentAfter := func(wait time.Duration) {
			time.Sleep(wait)
			synctest.Wait()
			h.mu.Lock()
			for _, s := range h.sessions {
				if _, absent := s.conn.AbsentSince(); absent {
					s.conn.End()
				}
			}
			h.mu.Unlock()
			synctest.Wait()
		}
		go h.do(t.Context(), "GET /mcp/a", "", listening)
		briefly, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		h.do(briefly, "GET /mcp/a", "", gone)
		endAbsentAfter(reconnecting)
		want(t, h.post(ping, gone), 404)
		want(t, h.post(ping, silent), 200)
		endAbsentAfter(silence)
		want(t, h.post(ping, silent), 404)
		want(t, h.post(ping, listening), 200)
	})
	bubble(t, "keep what is sent until a stream opens", func(t *testing.T) {
		backend := newFake(nil)
		h := startHTTP(t, backend)
		session := h.initialize("2025-11-25")
		backend.host().Notify("notifications/tools/list_changed", nil)
		h.post(`{"jsonrpc":"2.0","method":"notifications/initialized"}`, session)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		want(t, h.do(ctx, "GET /mcp/a", "", session), 200, "list_changed")
	})
}

func TestARevokedTokenLosesItsStreams(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := startHTTP(t, newFake(nil))
		var revoked atomic.Bool
		h.options.Authenticate = func(context.Context, string, string) (*bearer.Caller, *bearer.Refusal) {
			return &bearer.Caller{Recheck: func() bool { return !revoked.Load() }}, nil
		}
		session := h.initialize("2025-11-25")
		var streams sync.WaitGroup
		streams.Go(func() { h.do(t.Context(), "GET /mcp/a", "", session) })
		streams.Go(func() {
			h.post(modernRequest(1, "subscriptions/listen", `{"notifications":{}}`, `{}`), modernHeaders("subscriptions/listen", "")...)
		})
		time.Sleep(time.Minute)
		if open := len(h.openResponses()); open != 2 {
			t.Fatalf("%d streams are open", open)
		}
		revoked.Store(true)
		time.Sleep(2 * tick)
		if open := len(h.openResponses()); open != 0 {
			t.Fatalf("%d streams are still open", open)
		}
		streams.Wait()
	})
}

func (h webHost) openResponses() map[*response]struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	return maps.Clone(h.responses)
}

func sleeping(d time.Duration) *fake {
	return newFake(func(ctx context.Context, _ *protocol.Request) protocol.Reply {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
		return result(fmt.Sprintf(`{"cancelled":%v}`, ctx.Err() != nil))
	})
}

func TestHTTPRequestLifetimes(t *testing.T) {
	legacyCall := request(1, "tools/call", `{}`)
	hangUpSoon := func(t *testing.T) context.Context {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		t.Cleanup(cancel)
		return ctx
	}
	bubble(t, "a long call becomes a stream", func(t *testing.T) {
		backend := sleeping(20 * time.Second)
		h := startHTTP(t, backend)
		want(t, h.post(legacyCall, h.initialize("2025-11-25")), 200, "text/event-stream", keepAlive+"event: message\ndata: {")
		backend.wantReceipt(t, true)
	})
	bubble(t, "a legacy disconnect does not cancel", func(t *testing.T) {
		backend := sleeping(time.Minute)
		h := startHTTP(t, backend)
		began := time.Now()
		h.do(hangUpSoon(t), "POST /mcp/a", legacyCall, h.initialize("2025-11-25"))
		backend.wantReceipt(t, false)
		if took := time.Since(began); took != time.Minute {
			t.Errorf("the request ended after %v", took)
		}
	})
	for _, capabilities := range []string{`{}`, elicits} {
		bubble(t, "a modern disconnect cancels", func(t *testing.T) {
			backend := newFake(untilCancelled)
			startHTTP(t, backend).do(hangUpSoon(t), "POST /mcp/a", modernRequest(1, "tools/call", `{"name":"t"}`, capabilities), modernHeaders("tools/call", "t")...)
			backend.wantReceipt(t, false)
		})
	}
	bubble(t, "a cancellation stays in its session", func(t *testing.T) {
		h := startHTTP(t, sleeping(time.Second))
		mine, theirs := h.initialize("2025-11-25"), h.initialize("2025-11-25")
		cancelled := make(chan *httptest.ResponseRecorder)
		go func() { cancelled <- h.post(legacyCall, mine) }()
		time.AfterFunc(time.Millisecond, func() { h.post(cancellation(1), mine) })
		want(t, h.post(legacyCall, theirs), 200, `"cancelled":false`)
		want(t, <-cancelled, 200, "!result")
	})
}

func TestParkedRequestsBelongToTheirEndpoint(t *testing.T) {
	bubble(t, "round", func(t *testing.T) {
		h := startHTTP(t, newFake(askTwice))
		headers := modernHeaders("tools/call", "t")
		state := resultOf(h.post(modernRequest(1, "tools/call", `{"name":"t"}`, elicits), headers...).Body.String()).Text("requestState")
		again := modernRequest(2, "tools/call", repeated(`{}`, state, `{"one":{},"two":{}}`), elicits)
		want(t, h.post(again, append(headers, "Authorization: Bearer two")...), 200, "-32602")
		want(t, h.do(t.Context(), "POST /mcp/b", again, headers...), 200, "-32602")
		want(t, h.post(again, headers...), 200, `"got"`)
	})
	bubble(t, "task", func(t *testing.T) {
		h := startHTTP(t, asTask(untilCancelled))
		want(t, h.post(modernRequest(1, "tools/call", `{"name":"t"}`, polls), modernHeaders("tools/call", "t")...), 200, `"job"`)
		get := modernRequest(2, "tasks/get", `{"taskId":"job"}`, polls)
		want(t, h.post(get, modernHeaders("tasks/get", "job", "Authorization: Bearer two")...), 200, "-32602")
		want(t, h.post(get, modernHeaders("tasks/get", "job")...), 200, `"working"`)
	})
}
