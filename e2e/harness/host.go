package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"testing"
)

// Revision is the MCP revision that Initialize asks for and a Server prefers.
const Revision = "2025-11-25"

// A Host is an MCP client that sends exactly the bytes it is given.
type Host struct {
	*Process // writehold, under Run; nil over HTTP
	inbox
	Greeting Message // the answer to initialize

	t      testing.TB
	lastID int
	send   func(raw string)
	close  func()
}

// Run starts `writehold run` with args and initializes it.
func (w *World) Run(args ...string) *Host {
	w.T.Helper()
	return w.StartRun(args...).Initialize("{}")
}

// StartRun starts `writehold run` with args, for a host that has yet to say anything.
func (w *World) StartRun(args ...string) *Host {
	w.T.Helper()
	return w.Spawn(w.Argv(append([]string{"run"}, args...)...)...)
}

// Spawn starts any program that speaks JSON-RPC on stdio, and sends it nothing.
func (w *World) Spawn(argv ...string) *Host {
	w.T.Helper()
	cmd := w.command(argv)
	stdin, err := cmd.StdinPipe()
	check(w.T, err)
	stdout, written := io.Pipe()
	cmd.Stdout = written
	h := &Host{Process: w.start(cmd), t: w.T}
	h.send = func(raw string) {
		_, err := io.WriteString(stdin, raw+"\n")
		check(w.T, err)
	}
	h.close = func() {
		stdin.Close()
		if code := h.ExitCode(); code != 0 {
			w.T.Errorf("%s exited with %d at the end of its input", h.Process, code)
		}
	}
	go eachLine(stdout, func(line string) { h.add(parse(line, nil)) })
	go func() {
		<-h.exited
		written.Close()
	}()
	return h
}

// Initialize makes the opening handshake, offering capabilities.
func (h *Host) Initialize(capabilities string) *Host {
	h.t.Helper()
	h.Greeting = h.Request("initialize", fmt.Sprintf(
		`{"protocolVersion":%q,"capabilities":%s,"clientInfo":{"name":"harness","version":"1.0.0"}}`, Revision, capabilities))
	if h.Greeting.Get("result") == "" {
		h.t.Fatalf("initialize failed: %s", h.Greeting.Raw)
	}
	h.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return h
}

// Send sends one line or HTTP body, whatever it holds.
func (h *Host) Send(raw string) { h.send(raw) }

// Close leaves in good order. On stdio it waits for a clean exit.
func (h *Host) Close() { h.close() }

// Stall makes the Host stop reading. Until resume it can only send.
func (h *Host) Stall() (resume func()) {
	h.mu.Lock()
	return h.mu.Unlock
}

// Forget drops the messages so far, which a long test would search ever more slowly.
func (h *Host) Forget() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.messages = nil
}

// Await returns the first message that matches, waiting for it if need be.
func (h *Host) Await(what string, match func(Message) bool) (found Message) {
	h.t.Helper()
	Eventually(h.t, what, func() bool {
		received := h.Received()
		i := slices.IndexFunc(received, match)
		if i >= 0 {
			found = received[i]
		}
		return i >= 0
	})
	return found
}

// AwaitMethod returns the first request or notification with this method.
func (h *Host) AwaitMethod(method string) Message {
	h.t.Helper()
	return h.Await(method, func(m Message) bool { return m.Method == method })
}

// An Open is a request whose answer has not been taken yet.
type Open struct {
	ID   string
	host *Host
}

// BeginRequest sends a request and does not wait.
func (h *Host) BeginRequest(method, params string) Open {
	h.lastID++
	h.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%s,"params":%s}`, h.lastID, Quote(method), params))
	return Open{strconv.Itoa(h.lastID), h}
}

// Begin sends a tools/call and does not wait.
func (h *Host) Begin(tool, arguments string) Open {
	return h.BeginRequest("tools/call", fmt.Sprintf(`{"name":%s,"arguments":%s}`, Quote(tool), arguments))
}

// Response waits for the answer, be it a result or an error.
func (o Open) Response() Message {
	o.host.t.Helper()
	return o.host.Await("the answer to request "+o.ID, func(m Message) bool { return m.ID == o.ID && m.Method == "" })
}

// Result waits for the answer, which must be a tool result.
func (o Open) Result() Result {
	o.host.t.Helper()
	return newResult(o.host.t, o.Response())
}

// Cancel tells the other side that the host has given up on the request.
func (o Open) Cancel() {
	o.host.Send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + o.ID + `}}`)
}

// Request sends a request and waits for the answer.
func (h *Host) Request(method, params string) Message {
	h.t.Helper()
	return h.BeginRequest(method, params).Response()
}

// Call calls a tool and waits for the result.
func (h *Host) Call(tool, arguments string) Result {
	h.t.Helper()
	return h.Begin(tool, arguments).Result()
}

// Wait calls writehold_wait for a held call.
func (h *Host) Wait(id string) Result {
	h.t.Helper()
	return h.BeginWait(id).Result()
}

// BeginWait sends a writehold_wait and does not wait for its answer.
func (h *Host) BeginWait(id string) Open { return h.Begin("writehold_wait", `{"id":`+Quote(id)+`}`) }

// Tools returns the exact bytes of each listed tool's definition, by name.
func (h *Host) Tools() map[string]string {
	h.t.Helper()
	tools := map[string]string{}
	for params := "{}"; ; {
		page := h.Request("tools/list", params)
		var definitions []json.RawMessage
		if err := json.Unmarshal([]byte(page.Get("result", "tools")), &definitions); err != nil {
			h.t.Fatalf("not a list of tools: %.2000s", page.Raw)
		}
		for _, definition := range definitions {
			tools[TextAt(string(definition), "name")] = string(definition)
		}
		cursor := page.Get("result", "nextCursor")
		if cursor == "" {
			return tools
		}
		params = `{"cursor":` + cursor + `}`
	}
}
