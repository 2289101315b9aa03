package upstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// With this variable set the test binary is a child that joins its standard
// streams to a socket, so that a stdio server's logic can run inside the test.
const bridgeVariable = "UPSTREAM_TEST_BRIDGE"

func TestMain(m *testing.M) {
	address := os.Getenv(bridgeVariable)
	if address == "" {
		os.Exit(m.Run())
	}
	fmt.Fprint(os.Stderr, os.Getenv("LAST_WORDS"))
	socket, err := net.Dial("tcp", address)
	if err != nil {
		os.Exit(2)
	}
	go func() {
		io.Copy(socket, os.Stdin)
		os.Exit(0)
	}()
	io.Copy(os.Stdout, socket)
	os.Exit(3)
}

// childOf returns an endpoint each of whose processes is served by serve.
func childOf(t testing.TB, serve func(net.Conn)) Endpoint {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer socket.Close()
				serve(socket)
			}()
		}
	}()
	self, _ := os.Executable()
	return Endpoint{Command: []string{self}, Env: []string{
		bridgeVariable + "=" + listener.Addr().String(), "GORACE=atexit_sleep_ms=0", "SYSTEMROOT=" + os.Getenv("SYSTEMROOT"),
	}}
}

// A journal is a list of lines that a test can count and wait for.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) add(line string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, line)
}

func (j *journal) matching(parts ...string) []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(j.lines), func(line string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) })
	})
}

func (j *journal) want(t *testing.T, count int, parts ...string) {
	t.Helper()
	if got := len(j.matching(parts...)); got != count {
		t.Fatalf("%d lines have %q, want %d:\n%.3000s", got, parts, count, strings.Join(j.matching(), "\n"))
	}
}

func (j *journal) await(t *testing.T, count int, parts ...string) {
	t.Helper()
	holds(func() bool { return len(j.matching(parts...)) >= count })
	j.want(t, count, parts...)
}

func holds(condition func() bool) bool {
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if condition() {
			return true
		}
	}
	return false
}

// A turn is one message that a scripted server has received.
type turn struct {
	wire.Message
	say    func(text string) // one frame
	hangUp func()
}

func (m turn) reply(result string) {
	m.say(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, result))
}

func (m turn) reject(code int) {
	m.say(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":"no"}}`, m.ID, code))
}

func (m turn) notify(method, params string) {
	m.say(fmt.Sprintf(`{"jsonrpc":"2.0","method":%q,"params":%s}`, method, params))
}

func (m turn) ask(id, method string) {
	m.say(fmt.Sprintf(`{"jsonrpc":"2.0","id":%q,"method":%q,"params":{}}`, id, method))
}

// A script is a server: what it does on each method. It journals all it receives.
type script struct {
	journal
	on map[string]func(turn)
}

const (
	initialized = `{"protocolVersion":"2025-11-25","capabilities":{"tools":{},"logging":{},"tasks":{"requests":{"tools":{"call":{}}}}},"serverInfo":{"name":"s"}}`
	discovered  = `{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{}}}`
)

func replying(result string) func(turn) { return func(m turn) { m.reply(result) } }

func legacyScript(onCall func(turn)) *script {
	return &script{on: map[string]func(turn){"initialize": replying(initialized), "ping": replying(`{}`), "tools/call": onCall}}
}

func modernScript(onCall func(turn)) *script {
	return &script{on: map[string]func(turn){"server/discover": replying(discovered), "tools/call": onCall}}
}

func (s *script) play(m turn) {
	if handle := s.on[m.Method]; handle != nil {
		handle(m)
	} else if m.IsRequest() {
		m.reject(wire.CodeMethodNotFound)
	}
}

// stdio plays the script one message at a time.
func (s *script) stdio(t testing.TB) Endpoint {
	return childOf(t, func(socket net.Conn) {
		s.add("started")
		for lines := wire.NewLineReader(socket); ; {
			line, err := lines.Next()
			if err != nil {
				return
			}
			s.add(string(line))
			message, _ := wire.Parse(line)
			s.play(turn{message, func(text string) { io.WriteString(socket, text+"\n") }, func() { socket.Close() }})
		}
	})
}

// ServeHTTP plays the script on Streamable HTTP, with a stream for each request.
func (s *script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	body, _ := io.ReadAll(r.Body)
	s.add(string(body))
	message, _ := wire.Parse(body)
	if !message.IsRequest() {
		w.WriteHeader(http.StatusAccepted)
	}
	w.Header().Set("Content-Type", "text/event-stream")
	s.play(turn{message, func(text string) { sendEvent(w, "data: "+text) }, func() { panic(http.ErrAbortHandler) }})
}

func sendEvent(w http.ResponseWriter, fields string) {
	w.Header().Set("Content-Type", "text/event-stream")
	io.WriteString(w, fields+"\n\n")
	http.NewResponseController(w).Flush()
}

func (s *script) streamable(t testing.TB) Endpoint { return serving(t, s) }

// sse plays the script on HTTP+SSE, for one session.
func (s *script) sse(t testing.TB) Endpoint {
	events, over := make(chan string), make(chan struct{})
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		for event := "event: endpoint\ndata: /messages?session=1"; ; {
			sendEvent(w, event)
			select {
			case event = <-events:
			case <-over:
				return
			case <-r.Context().Done():
				return
			}
		}
	})
	mux.HandleFunc("POST /messages", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.add(string(body))
		message, _ := wire.Parse(body)
		w.WriteHeader(http.StatusAccepted)
		go s.play(turn{message, func(text string) { events <- "data: " + text }, func() { close(over) }})
	})
	return serving(t, mux)
}

func serving(t testing.TB, handler http.Handler) Endpoint {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return Endpoint{URL: server.URL}
}

func onEveryTransport(t *testing.T, test func(*testing.T, func(*script, testing.TB) Endpoint)) {
	t.Run("stdio", func(t *testing.T) { test(t, (*script).stdio) })
	t.Run("streamable", func(t *testing.T) { test(t, (*script).streamable) })
	t.Run("sse", func(t *testing.T) { test(t, (*script).sse) })
}

// A host is a Caller that journals what reaches it.
type host struct {
	journal
	id     string
	answer func(context.Context) (protocol.Reply, error) // nil accepts
}

func (h *host) HostID() string { return h.id }

func (h *host) Notify(method string, params wire.Object) {
	h.add(method + " " + string(params.Value()))
}

func (h *host) Task(version string, task wire.Object) {
	h.add("task " + version + " " + string(task.Value()))
}

func (h *host) Ask(ctx context.Context, inputs ...protocol.Input) (replies []protocol.Reply, err error) {
	for _, input := range inputs {
		h.add("asked " + input.Key + " " + input.Method)
		reply := protocol.Reply{Result: object(`{"action":"accept","content":{"colour":"red"}}`)}
		if h.answer != nil {
			reply, err = h.answer(ctx)
		}
		replies = append(replies, reply)
	}
	return replies, err
}

var (
	legacyClient = &protocol.Client{Version: protocol.LatestLegacy, Capabilities: wire.Value(`{"elicitation":{}}`)}
	modernClient = &protocol.Client{Version: protocol.Modern, Capabilities: wire.Value(`{"elicitation":{}}`), Info: wire.Value(`{"name":"h","version":"1"}`)}
)

func object(text string) wire.Object {
	parsed, err := wire.ParseObject([]byte(text))
	if err != nil {
		panic(err)
	}
	return parsed
}

func newSession(t testing.TB, options Options) *Session {
	if options.Client == nil {
		options.Client = legacyClient
	}
	s := New(options)
	t.Cleanup(s.Close)
	return s
}

func connect(t testing.TB, s *Session) *Conn {
	t.Helper()
	c, err := s.Connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func dial(t testing.TB, options Options) *Conn {
	t.Helper()
	return connect(t, newSession(t, options))
}

func toolCall(name string, caller protocol.Caller) *protocol.Request {
	return &protocol.Request{Method: "tools/call", Params: object(`{"name":"` + name + `","arguments":{}}`), Caller: caller}
}

// do returns the text of the result or JSON-RPC error.
func do(t testing.TB, c *Conn, r *protocol.Request) string {
	t.Helper()
	reply, err := c.Do(t.Context(), r, time.Time{})
	if err != nil {
		t.Errorf("%s failed: %v", r.Method, err)
	}
	if reply.Error != nil {
		return "error " + string(reply.Error)
	}
	return string(reply.Result.Value())
}

func inBackground(ctx context.Context, c *Conn, r *protocol.Request) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, err := c.Do(ctx, r, time.Time{})
		done <- err
	}()
	return done
}

func wantFailure(t *testing.T, err error, delivery Delivery, why error) {
	t.Helper()
	if e, ok := err.(*Error); !ok || e.Delivery != delivery || why != nil && !errors.Is(err, why) {
		t.Fatalf("got %v (%v), want %v (%v)", err, deliveryOf(err), why, delivery)
	}
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Fatalf("%.500s lacks %s", got, part)
		}
	}
}
