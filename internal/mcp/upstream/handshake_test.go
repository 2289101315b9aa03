package upstream

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/mcp/protocol"
)

func TestInitializeIsTheHostsOwnAndIsSentOnce(t *testing.T) {
	const params = `{"protocolVersion":"2025-03-26","capabilities":{"x":9007199254740993},"clientInfo":{"name":"h"},"extra":1}`
	server, release := legacyScript(nil), make(chan struct{})
	server.on["initialize"] = func(m turn) { <-release; m.reply(initialized) }
	s := newSession(t, Options{Endpoint: server.stdio(t), Client: &protocol.Client{Version: "2025-03-26", Initialize: object(params)}})

	gone, leave := context.WithCancel(t.Context())
	leave()
	_, err := s.Connect(gone)
	wantFailure(t, err, NotSent, context.Canceled)
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			if _, err := s.Connect(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	close(release)
	callers.Wait()
	server.await(t, 1, "notifications/initialized")
	server.want(t, 1, "started")
	server.want(t, 1, `"initialize","params":`+params)
}

func TestLegacyServerMeetsDiscover(t *testing.T) {
	for name, onDiscover := range map[string]func(turn){
		"error":          func(m turn) { m.reject(-32602) },
		"silence":        func(turn) {},
		"exit":           func(m turn) { m.hangUp() },
		"empty result":   replying(`{}`),
		"older versions": replying(`{"supportedVersions":["2025-11-25"]}`),
	} {
		t.Run(name, func(t *testing.T) {
			server := legacyScript(replying(`{"ok":1}`))
			server.on["server/discover"] = onDiscover
			s := newSession(t, Options{Endpoint: server.stdio(t), Client: modernClient})
			s.discoverWait = 50 * time.Millisecond
			wantText(t, do(t, connect(t, s), toolCall("x", nil)), `{"ok":1}`)
			server.want(t, 1, "server/discover")
			server.want(t, 0, "cancelled")
			server.want(t, 0, "tools/call", protocol.MetaVersion)
			wantText(t, server.matching(`"initialize"`)[0], `"2025-11-25"`, `"capabilities":{"elicitation":{}}`)
		})
	}
}

func TestRefusedProbeIsRepeatedOnceWithAListedRevision(t *testing.T) {
	server := modernScript(nil)
	server.on["server/discover"] = func(m turn) {
		if len(server.matching("server/discover")) > 1 {
			m.reply(discovered)
			return
		}
		m.say(`{"jsonrpc":"2.0","id":` + string(m.ID) + `,"error":{"code":-32022,"message":"no","data":{"supported":["2026-07-28"]}}}`)
	}
	connect(t, newSession(t, Options{Endpoint: server.stdio(t), Client: modernClient}))
	server.want(t, 2, "server/discover")
	server.want(t, 0, `"initialize"`)
}

func TestSlowModernServerIsModern(t *testing.T) {
	for name, onInitialize := range map[string]func(turn){
		"rejects initialize": func(m turn) { m.reject(protocol.CodeUnsupportedVersion) },
		"accepts initialize": replying(initialized),
		"ignores initialize": func(turn) {},
	} {
		t.Run(name, func(t *testing.T) {
			server, first := modernScript(nil), make(chan turn, 1)
			server.on["server/discover"] = func(m turn) {
				if len(server.matching("started")) == 1 {
					first <- m // still starting when initialize is sent
				} else {
					m.reply(discovered)
				}
			}
			server.on["initialize"] = func(m turn) { (<-first).reply(discovered); onInitialize(m) }
			s := newSession(t, Options{Endpoint: server.stdio(t), Client: modernClient})
			s.discoverWait = 50 * time.Millisecond
			if g := connect(t, s).Greeting(); !g.IsModern() {
				t.Fatalf("spoken to in %s", g.Version)
			}
		})
	}
}

func TestLegacyHostReachesModernOnlyServer(t *testing.T) {
	server := modernScript(replying(`{}`))
	s := newSession(t, Options{Endpoint: server.stdio(t)})
	c := connect(t, s)
	wantText(t, do(t, c, &protocol.Request{Method: "logging/setLevel", Params: object(`{"level":"loud"}`)}), "-32602")
	do(t, c, &protocol.Request{Method: "logging/setLevel", Params: object(`{"level":"info"}`)})
	if err := c.Notify(t.Context(), "notifications/roots/list_changed", nil); err != nil {
		t.Fatal(err)
	}
	do(t, c, &protocol.Request{Method: "tools/call", Params: object(`{"name":"x","_meta":{"traceparent":"t"}}`)})
	server.want(t, 1, "tools/call", `"traceparent":"t"`, `protocolVersion":"2026-07-28"`, `Capabilities":{"elicitation":{}}`, `logLevel":"info"`)
	server.want(t, 0, "setLevel")
	server.want(t, 0, "roots")
}

func TestFailedStartsAreExplained(t *testing.T) {
	t.Run("missing program", func(t *testing.T) {
		_, err := newSession(t, Options{Endpoint: Endpoint{Command: []string{"writehold-no-such-program"}}}).Connect(t.Context())
		wantFailure(t, err, NotSent, errStart)
		wantText(t, err.Error(), "writehold-no-such-program")
	})
	t.Run("no answer", func(t *testing.T) {
		server := legacyScript(nil)
		server.on["initialize"] = func(turn) {}
		s := newSession(t, Options{Endpoint: server.stdio(t)})
		s.startLimit = 50 * time.Millisecond
		_, err := s.Connect(t.Context())
		wantFailure(t, err, NotSent, errSlowStart)
	})
	t.Run("exit", func(t *testing.T) {
		server := legacyScript(nil)
		server.on["initialize"] = func(m turn) { m.hangUp() }
		endpoint := server.stdio(t)
		endpoint.Env = append(endpoint.Env, "API_TOKEN=hunter2222", "LAST_WORDS="+strings.Repeat("noise ", 2000)+"\x1b[2Jbad token hunter2222")
		s := newSession(t, Options{Endpoint: endpoint})
		_, err := s.Connect(t.Context())
		wantFailure(t, err, NotSent, errExited)
		wantText(t, err.Error(), "exit status 3", "bad token [hidden]")
		if text := err.Error(); len(text) > 2300 || strings.Contains(text, "\x1b") || err.(*Error).Summary() != string(errExited) {
			t.Fatalf("%q, summed up as %q", text, err.(*Error).Summary())
		}

		s.failures = 20
		_, err = s.Connect(t.Context())
		wantText(t, err.Error(), "exit status 3", "started again")
		server.want(t, 1, "started")
	})
	t.Run("URLs", func(t *testing.T) {
		missing := strings.Replace(serving(t, http.NotFoundHandler()).URL, "//", "//me:hunter2@", 1)
		for _, url := range []string{missing + "/?key=hunter2", "http://127.0.0.1:1/?key=hunter2", "ftp://hunter2", "http://me:hunter2@bad host"} {
			_, err := newSession(t, Options{Endpoint: Endpoint{URL: url}}).Connect(t.Context())
			wantFailure(t, err, NotSent, nil)
			if strings.Contains(err.Error(), "hunter2") {
				t.Error(err)
			}
		}
	})
}

func TestCredentialsStayOnTheirOrigin(t *testing.T) {
	var visits atomic.Int32
	other := serving(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))

	endpoint := serving(t, http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	_, err := newSession(t, Options{Endpoint: endpoint}).Connect(t.Context())
	wantFailure(t, err, NotSent, statusError(http.StatusTemporaryRedirect))

	endpoint = serving(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { sendEvent(w, "event: endpoint\ndata: "+other.URL) }))
	endpoint.SSE = true
	_, err = newSession(t, Options{Endpoint: endpoint}).Connect(t.Context())
	wantFailure(t, err, NotSent, errForeignSSE)
	if visits.Load() != 0 {
		t.Fatal("the other origin was called")
	}
}

func TestHandshakeFollowsRedirectWithinOrigin(t *testing.T) {
	mux := http.NewServeMux()
	mux.Handle("/mcp", http.RedirectHandler("/mcp/", http.StatusTemporaryRedirect))
	mux.Handle("/mcp/", legacyScript(replying(`{"ok":1}`)))
	wantText(t, do(t, dial(t, Options{Endpoint: Endpoint{URL: serving(t, mux).URL + "/mcp"}}), toolCall("x", nil)), `{"ok":1}`)
}

func TestRestartRestoresStandingRequests(t *testing.T) {
	server := legacyScript(func(m turn) { m.hangUp() })
	for _, method := range []string{"logging/setLevel", "resources/subscribe", "resources/unsubscribe"} {
		server.on[method] = replying(`{}`)
	}
	s := newSession(t, Options{Endpoint: server.stdio(t)})
	first := connect(t, s)
	do(t, first, &protocol.Request{Method: "logging/setLevel", Params: object(`{"level":"debug"}`)})
	do(t, first, &protocol.Request{Method: "resources/subscribe", Params: object(`{"uri":"kept"}`)})
	do(t, first, &protocol.Request{Method: "resources/subscribe", Params: object(`{"uri":"ended"}`)})
	do(t, first, &protocol.Request{Method: "resources/unsubscribe", Params: object(`{"uri":"ended"}`)})

	wantFailure(t, <-inBackground(t.Context(), first, toolCall("x", nil)), Unknown, errExited)
	wantFailure(t, <-inBackground(t.Context(), first, toolCall("x", nil)), NotSent, errExited)
	second := connect(t, s)
	server.want(t, 1, "tools/call")
	server.want(t, 2, "setLevel", "debug")
	server.want(t, 2, "/subscribe", "kept")
	server.want(t, 1, "/subscribe", "ended")

	for range 2 {
		do(t, second, &protocol.Request{Method: "ping", Client: &protocol.Client{Version: protocol.Modern, LogLevel: "error"}})
	}
	server.want(t, 1, "setLevel", "error")

	s.Close()
	_, err := s.Connect(t.Context())
	wantFailure(t, err, NotSent, errClosed)
}
