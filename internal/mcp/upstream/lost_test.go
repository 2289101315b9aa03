package upstream

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

func TestLostSessionIsOpenedAgainAndNoCallIsRepeated(t *testing.T) {
	rpcError := func(message string) string {
		return `{"jsonrpc":"2.0","id":ID,"error":{"code":-32000,"message":"` + message + `"}}`
	}
	for _, test := range []struct {
		status   int
		body     string
		isReply  bool
		delivery Delivery
	}{
		{status: 409, body: rpcError("Session expired (server restarted). Please re-initialize."), delivery: Refused},
		{status: 409, body: rpcError("no"), isReply: true},
		{status: 409, delivery: Refused},
		{status: 410, delivery: Refused},
		{status: 400, body: rpcError("Bad Request: No valid session ID provided"), delivery: Refused},
		{status: 400, body: rpcError("no"), isReply: true},
		{status: 401, body: "Unauthorized: Session not found", delivery: Refused},
		{status: 503, body: rpcError("MCP session is unknown"), delivery: Unknown},
		{status: 200, body: rpcError("Session not found"), isReply: true},
	} {
		t.Run(fmt.Sprint(test.status, test.body), func(t *testing.T) {
			var lost atomic.Bool
			server := legacyScript(nil)
			endpoint := intercepting(t, server, func(w http.ResponseWriter, _ *http.Request, m wire.Message) bool {
				if m.Method == "initialize" {
					lost.Store(false)
				}
				if !lost.Load() || !m.IsRequest() {
					return false
				}
				w.WriteHeader(test.status)
				fmt.Fprint(w, strings.Replace(test.body, ":ID", ":"+string(m.ID), 1))
				return true
			})
			s := newSession(t, Options{Endpoint: endpoint})
			c := connect(t, s)
			lost.Store(true)
			if test.isReply {
				wantText(t, do(t, c, toolCall("x", nil)), "-32000")
			} else {
				wantFailure(t, <-inBackground(t.Context(), c, toolCall("x", nil)), test.delivery, nil)
			}
			if connect(t, s) == c {
				t.Error("the session was kept")
			}
			server.await(t, 1, "tools/call")
		})
	}
}

func TestCookiesStayWithTheirConnection(t *testing.T) {
	sent := make(chan string, 1)
	var sessions atomic.Int32
	server := legacyScript(func(m turn) { m.reply(`{}`) })
	endpoint := intercepting(t, server, func(w http.ResponseWriter, r *http.Request, m wire.Message) bool {
		switch m.Method {
		case "initialize":
			w.Header().Add("Set-Cookie", fmt.Sprintf("node=%d; Path=/; Secure; HttpOnly", sessions.Add(1)))
			w.Header().Add("Set-Cookie", "own=theirs")
			w.Header().Add("Set-Cookie", "huge="+strings.Repeat("x", maxCookies))
		case "tools/call":
			sent <- strings.Join(r.Header["Cookie"], "|")
			w.Header().Set("Set-Cookie", m.Params.Text("name"))
		}
		return false
	})
	endpoint.Header = http.Header{"Cookie": {"own=ours"}}
	call := func(c *Conn, pass *Pass, set, want string) {
		t.Helper()
		request := &protocol.Request{Method: "tools/call", Params: wire.Single("name", wire.String(set))}
		if _, err := c.DoWith(t.Context(), pass, request, time.Time{}); err != nil {
			t.Fatal(err)
		}
		if got := <-sent; got != want {
			t.Errorf("got the cookies %q, want %q", got, want)
		}
	}
	ann, bob := dial(t, Options{Endpoint: endpoint}), dial(t, Options{Endpoint: endpoint})
	call(ann, nil, "user=ann", "own=ours; node=1")
	call(bob, nil, "node=3", "own=ours; node=2")
	call(bob, nil, "node=; Max-Age=0", "own=ours; node=3")
	call(bob, nil, "", "own=ours")
	call(ann, &Pass{Header: map[string]string{"Authorization": "Bearer write"}}, "user=admin", "own=ours")
	call(ann, nil, "", "own=ours; node=1; user=ann")

	shared := dial(t, Options{Endpoint: endpoint, Shared: true})
	call(shared, nil, "user=ann", "own=ours; node=3")
	call(shared, nil, "", "own=ours; node=3")
}

func TestAStartHasAllOfTheTimeout(t *testing.T) {
	if got := newSession(t, Options{Timeout: 10 * time.Minute}).startLimit; got != 10*time.Minute {
		t.Errorf("a start gets %v", got)
	}
}
