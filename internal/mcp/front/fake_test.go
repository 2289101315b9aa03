package front

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

func object(text string) wire.Object {
	parsed, err := wire.ParseObject([]byte(text))
	if err != nil {
		panic(fmt.Sprintf("%s: %v", text, err))
	}
	return parsed
}

func result(text string) protocol.Reply { return protocol.Reply{Result: object(text)} }

// A fake is a Backend with one legacy server, whose every Reply wants a receipt.
type fake struct {
	serve      func(context.Context, *protocol.Request) protocol.Reply // nil echoes the params
	legacyOnly bool
	schema     string
	receipts   chan bool

	mu       sync.Mutex
	requests []*protocol.Request
	notices  []string
	hosts    []protocol.Caller
	open     int
}

func newFake(serve func(context.Context, *protocol.Request) protocol.Reply) *fake {
	return &fake{serve: serve, receipts: make(chan bool, 2*maxInFlight)}
}

func (f *fake) Serves(server string) bool { return server == "a" || server == "b" }

func (f *fake) Open(peer Peer) Session {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.open++
	if peer.Host != nil {
		f.hosts = append(f.hosts, peer.Host)
	}
	return f
}

func (f *fake) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.open--
}

func (f *fake) Greeting(context.Context) *protocol.Greeting {
	whole := object(`{"protocolVersion":"2025-11-25","capabilities":{"tools":{"listChanged":true},"resources":{"subscribe":true},"tasks":{}},"serverInfo":{"name":"fake","version":"1"},"x":9007199254740993}`)
	return &protocol.Greeting{Version: protocol.LatestLegacy, Capabilities: whole.Object("capabilities"), Info: f.Info(), Result: whole}
}

func (f *fake) LegacyOnly(context.Context) bool { return f.legacyOnly }

func (f *fake) Info() wire.Value { return wire.Value(`{"name":"fake","version":"1"}`) }

func (f *fake) InputSchema(context.Context, string) wire.Value { return wire.Value(f.schema) }

func (f *fake) Serve(ctx context.Context, r *protocol.Request) protocol.Reply {
	f.mu.Lock()
	f.requests = append(f.requests, r)
	f.mu.Unlock()
	reply := protocol.Reply{Result: wire.Object{{Name: "echo", Value: r.Params.Value()}}}
	if f.serve != nil {
		reply = f.serve(ctx, r)
	}
	reply.Receipt = func(received bool) { f.receipts <- received }
	return reply
}

func (f *fake) Notify(_ context.Context, method string, _ wire.Object) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.notices = append(f.notices, method)
}

func (f *fake) host() protocol.Caller {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.hosts[len(f.hosts)-1]
}

func (f *fake) wantServed(t *testing.T, want int) {
	t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.requests) != want {
		t.Fatalf("the backend saw %d requests, want %d", len(f.requests), want)
	}
}

func (f *fake) wantReceipt(t *testing.T, want bool) {
	t.Helper()
	if got := <-f.receipts; got != want {
		t.Fatalf("receipt %v, want %v", got, want)
	}
}

// untilCancelled answers only when its request's context ends.
func untilCancelled(ctx context.Context, _ *protocol.Request) protocol.Reply {
	<-ctx.Done()
	return result(`{"late":true}`)
}

// A pipeHost is a raw host on stdio. In a synctest bubble, a read that would
// never return fails the test.
type pipeHost struct {
	t      *testing.T
	input  *io.PipeWriter
	output *io.PipeReader
	lines  *bufio.Reader
	done   chan struct{}
}

func startStdio(t *testing.T, backend Backend) *pipeHost {
	in, input := io.Pipe()
	output, out := io.Pipe()
	h := &pipeHost{t, input, output, bufio.NewReader(output), make(chan struct{})}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer close(h.done)
		if err := ServeStream(ctx, backend, StdioOptions{Server: "a"}, in, out); err != nil {
			t.Error(err)
		}
		out.Close()
	}()
	t.Cleanup(func() {
		cancel()
		input.Close()
		output.Close()
		<-h.done
	})
	return h
}

func (h *pipeHost) send(line string) {
	h.t.Helper()
	if _, err := io.WriteString(h.input, line+"\n"); err != nil {
		h.t.Fatal(err)
	}
}

// expect reads one line, which must contain each of the parts.
func (h *pipeHost) expect(parts ...string) string {
	h.t.Helper()
	line, err := h.lines.ReadString('\n')
	if err != nil {
		h.t.Fatalf("waiting for %q: %v", parts, err)
	}
	wantParts(h.t, line, parts...)
	return strings.TrimSuffix(line, "\n")
}

func (h *pipeHost) initialize(version, capabilities string) {
	h.t.Helper()
	h.send(initializeRequest(version, capabilities))
	h.expect(`"protocolVersion":"` + version + `"`)
	h.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
}

// wantParts takes a part that begins with ! as one that must be absent.
func wantParts(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if needle, absent := strings.CutPrefix(part, "!"); strings.Contains(text, needle) == absent {
			t.Fatalf("want %s in %.600s", part, text)
		}
	}
}

func request(id any, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%v,"method":%q,"params":%s}`, id, method, params)
}

func initializeRequest(version, capabilities string) string {
	return request(0, "initialize", `{"protocolVersion":"`+version+`","capabilities":`+capabilities+`,"clientInfo":{"name":"host","version":"1"}}`)
}

func cancellation(id any) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%v}}`, id)
}

func modernRequest(id any, method, params, capabilities string) string {
	with := withMeta(object(params), protocol.MetaVersion, wire.String(protocol.Modern))
	return request(id, method, string(withMeta(with, protocol.MetaCapabilities, wire.Value(capabilities)).Value()))
}

func resultOf(line string) wire.Object { return object(line).Object("result") }
