package connect

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// renewing has a new token whenever one is refused.
type renewing struct{ atomic.Int32 }

func (a *renewing) Token(context.Context) (string, error) { return fmt.Sprint(a.Load()), nil }

func (a *renewing) Challenged(context.Context, string, int, http.Header) (bool, error) {
	a.Add(1)
	return true, nil
}

// A host talks through a relay to a gateway that counts what it is posted.
type host struct {
	t       *testing.T
	gateway *httptest.Server
	in      io.Writer
	out     *bufio.Scanner

	mu     sync.Mutex
	posted map[string]int // by method
}

func start(t *testing.T, answer func(http.ResponseWriter, *http.Request, wire.Message)) *host {
	h := &host{t: t, posted: map[string]int{}}
	h.gateway = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		body, _ := io.ReadAll(r.Body)
		m, _ := wire.Parse(body)
		h.mu.Lock()
		h.posted[m.Method]++
		n := h.posted[m.Method]
		h.mu.Unlock()
		switch {
		case m.Method == "initialize":
			w.Header().Set(protocol.HeaderSession, fmt.Sprint("s", n))
			reply(w, m, `{"protocolVersion":"2025-06-18"}`)
		case m.IsNotification():
			w.WriteHeader(http.StatusAccepted)
		default:
			answer(w, r, m)
		}
	}))
	hostIn, in := io.Pipe()
	out, hostOut := io.Pipe()
	h.in, h.out = in, bufio.NewScanner(out)
	var relay sync.WaitGroup
	relay.Go(func() {
		Relay(t.Context(), Options{URL: h.gateway.URL, Transport: h.gateway.Client().Transport, Auth: new(renewing), Warn: func(string) {}}, hostIn, hostOut)
	})
	t.Cleanup(func() {
		in.Close()
		out.Close()
		relay.Wait()
		h.gateway.Close()
	})
	return h
}

func reply(w io.Writer, m wire.Message, result string) {
	fmt.Fprintf(w, "{\"jsonrpc\":\"2.0\",\n\"id\":%s,\"result\":%s}", m.ID, result)
}

func (h *host) send(line string) { fmt.Fprintln(h.in, line) }

func (h *host) ask(method, params, want string) {
	h.t.Helper()
	h.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, method, params))
	h.expect(want)
}

func (h *host) expect(want string) {
	h.t.Helper()
	h.out.Scan()
	if !strings.Contains(h.out.Text(), want) {
		h.t.Errorf("got %s, want %s", h.out.Text(), want)
	}
}

func (h *host) wantPosted(method string, n int) {
	h.t.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.posted[method] != n {
		h.t.Errorf("%s was posted %d times, want %d", method, h.posted[method], n)
	}
}

func TestACallIsPostedOnceWhateverFails(t *testing.T) {
	const unknown, nothing = "may have been carried out", "Nothing was sent"
	h := start(t, func(w http.ResponseWriter, r *http.Request, m wire.Message) {
		switch m.Params.Text("name") {
		case "drop":
			panic(http.ErrAbortHandler)
		case "cut":
			w.Header().Set("Content-Type", "text/event-stream")
			io.WriteString(w, ": keep-alive\n\n")
		case "page":
			io.WriteString(w, "<html>")
		case "redirect":
			http.Redirect(w, r, "/", http.StatusTemporaryRedirect)
		case "502":
			w.WriteHeader(http.StatusBadGateway)
		case "401":
			w.WriteHeader(http.StatusUnauthorized)
		case "404":
			w.WriteHeader(http.StatusNotFound)
		default:
			reply(w, m, `{"n":1.50,"session":"`+r.Header.Get(protocol.HeaderSession)+`"}`)
		}
	})
	h.ask("ping", "{}", `"result":{}`)
	h.ask("initialize", "{}", "2025-06-18")
	for n, failure := range [][2]string{{"drop", unknown}, {"cut", unknown}, {"page", unknown}, {"502", unknown}, {"redirect", nothing}, {"401", nothing}, {"404", nothing}} {
		h.ask("tools/call", `{"name":"`+failure[0]+`"}`, failure[1])
		h.wantPosted("tools/call", n+1)
	}
	h.ask("tools/call", `{"name":"fine"}`, `"result":{"n":1.50,"session":"s2"}`)
	h.ask("prompts/get", `{"name":"401"}`, nothing)
	h.wantPosted("prompts/get", 2)

	h.send(`{"jsonrpc":`)
	h.expect("-32700")
	h.send(`[{"jsonrpc":"2.0","id":"a","method":"ping"},{"jsonrpc":"2.0","id":"b","method":"ping"}]`)
	h.expect(`"id":"a","error"`)
	h.expect(`"id":"b","error"`)
}

func TestAGatewayThatIsDown(t *testing.T) {
	h := start(t, nil)
	h.gateway.Client().Transport.(*http.Transport).DialContext = func(context.Context, string, string) (net.Conn, error) { return nil, net.ErrClosed }
	h.ask("initialize", "{}", "Nothing was sent")
}

func TestModernHeadersAndCancellation(t *testing.T) {
	const meta = `"_meta":{"` + protocol.MetaVersion + `":"` + protocol.Modern + `"}`
	closed := make(chan struct{})
	h := start(t, func(w http.ResponseWriter, r *http.Request, m wire.Message) {
		switch {
		case m.Method == "tools/list" && m.Params.Get("cursor") == nil:
			reply(w, m, `{"tools":[],"nextCursor":"2"}`)
		case m.Method == "tools/list":
			reply(w, m, `{"tools":[{"name":"é","inputSchema":{"properties":{"region":{"type":"string","x-mcp-header":"Region"}}}}]}`)
		case m.Method == "tools/call":
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"jsonrpc":"2.0","id":1,"error":{"code":1,"message":"%s %s %s"}}`, r.Header.Get("Mcp-Method"), r.Header.Get("Mcp-Name"), r.Header.Get("Mcp-Param-Region"))
		default:
			w.Header().Set("Content-Type", "text/event-stream")
			io.WriteString(w, "data: {\"jsonrpc\":\"2.0\",\ndata: \"method\":\"notifications/x\"}\n\n")
			http.NewResponseController(w).Flush()
			<-r.Context().Done()
			close(closed)
		}
	})
	for range 2 {
		h.ask("tools/call", `{"name":"é","arguments":{"region":"eu"},`+meta+`}`, `"message":"tools/call =?base64?w6k=?= eu"`)
	}
	h.wantPosted("tools/list", 2)
	h.ask("subscriptions/listen", `{`+meta+`}`, `{"jsonrpc":"2.0", "method":"notifications/x"}`)
	h.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`)
	<-closed
	h.wantPosted("notifications/cancelled", 0)
}
