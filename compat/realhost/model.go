package realhost

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/e2e/harness"
)

// patience bounds each wait for a host: a slow start, or a held call.
const patience = 3 * time.Minute

// A Model is the model's side of one conversation with a running host. It knows
// only what the host sends to the model API. Its methods fail the test, so call
// them from the test's goroutine.
type Model struct {
	t      testing.TB
	host   *Host
	turns  chan *turn
	open   *turn // the request that the host is waiting on
	exited chan struct{}
	exit   error // set before exited closes
}

// A turn is a request to the model.
type turn struct {
	view
	raw    string
	answer chan *toolCall // nil ends the conversation
}

// A Result is what the host showed the model of a tool call.
type Result struct {
	CallID string // the model's id for the call
	Text   string
	Exited bool // the host exited instead, and showed nothing
}

// Start runs the host in the World, with any more arguments, until it first asks the model.
func (h *Host) Start(w *harness.World, more ...string) *Model {
	t := w.T
	t.Helper()
	m := &Model{t: t, host: h, turns: make(chan *turn), exited: make(chan struct{})}
	m.check(checkIsolated())
	folder, err := h.folder()
	m.check(err)
	node, err := exec.LookPath("node")
	m.check(err)
	scratch := t.TempDir()
	output, err := os.Create(filepath.Join(scratch, "output"))
	m.check(err)
	defer output.Close()
	server := httptest.NewServer(http.HandlerFunc(m.serve))
	t.Cleanup(server.Close)

	args, env := h.launch(server.URL)
	argv := slices.Concat([]string{filepath.Join(folder, "node_modules", h.program)}, args, more)
	if h.policy != "" {
		port := server.Listener.Addr().(*net.TCPAddr).Port
		w.Signed(fmt.Sprintf("%s\nexec: {ports: [%d], env: [MODEL_KEY, OPENCODE_CONFIG_CONTENT]}", h.policy, port))
		argv, env = w.ExecArgv(argv...), append(env, "WRITEHOLD_DESKTOP=off", "WRITEHOLD_INBOX=off")
	}
	cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = w.Dir, output, output
	cmd.Env = slices.Concat([]string{"HOME=" + w.Home, "TMPDIR=" + scratch, "PATH=" + filepath.Dir(node) + ":/usr/bin:/bin"}, env, w.Env)
	endWithChildren(cmd)
	w.DropRoot(cmd)
	m.check(cmd.Start())
	go func() {
		m.exit = cmd.Wait()
		close(m.exited)
	}()
	t.Cleanup(func() {
		<-m.exited
		if t.Failed() {
			text, _ := os.ReadFile(output.Name())
			t.Logf("%s printed:\n%.8000s", h.Name, text)
		}
	})
	if !m.nextTurn() {
		t.Fatalf("%s exited (%v) before it asked the model", h.Name, m.exit)
	}
	return m
}

// Offers reports whether the host lets the model have a server's tool.
func (m *Model) Offers(server, name string) bool {
	m.t.Helper()
	return m.find(server, name) != nil
}

// toolSearch loads a tool that Claude Code has shown by its name alone.
var toolSearch = tool{Name: "ToolSearch"}

// find returns a tool as the host names it, or nil.
func (m *Model) find(server, name string) *tool {
	m.t.Helper()
	wanted := func(t tool) bool {
		return strings.HasSuffix(t.Name, name) && strings.Contains(t.Namespace+t.Name, server)
	}
	deferred := "mcp__" + server + "__" + name
	if !slices.ContainsFunc(m.open.tools, wanted) && slices.Contains(m.open.tools, toolSearch) && strings.Contains(m.open.raw, deferred) {
		m.call(toolSearch, encode(object{"query": "select:" + deferred}))
	}
	if i := slices.IndexFunc(m.open.tools, wanted); i >= 0 {
		return &m.open.tools[i]
	}
	return nil
}

// Call calls a server's tool, with arguments in JSON, and waits for the host to
// come back with the result.
func (m *Model) Call(server, name, arguments string) Result {
	m.t.Helper()
	offered := m.find(server, name)
	if offered == nil {
		m.t.Fatalf("%s does not offer %s of %s, only %v", m.host.Name, name, server, m.open.tools)
	}
	return m.call(*offered, arguments)
}

// Use calls a tool that is built into the host.
func (m *Model) Use(name, arguments string) Result {
	m.t.Helper()
	return m.call(tool{Name: name}, arguments)
}

func (m *Model) call(offered tool, arguments string) Result {
	m.t.Helper()
	id := "call_" + rand.Text()
	m.answer(&toolCall{offered, id, arguments})
	if !m.nextTurn() {
		m.t.Logf("%s exited (%v) during the call of %s", m.host.Name, m.exit, offered.Name)
		return Result{CallID: id, Exited: true}
	}
	// A host may put the tool's name before the id.
	if !strings.HasSuffix(m.open.result.CallID, id) {
		m.t.Fatalf("%s came back without a result for %s; its last was %+v", m.host.Name, id, m.open.result)
	}
	return Result{CallID: id, Text: m.open.result.Text}
}

// Finish ends the conversation, and waits for the host to exit without an error.
func (m *Model) Finish() {
	m.t.Helper()
	m.answer(nil)
	if m.nextTurn() {
		m.t.Fatalf("%s went on after the model's last word", m.host.Name)
	}
	m.check(m.exit)
}

func (m *Model) answer(call *toolCall) {
	m.t.Helper()
	select {
	case <-m.exited:
		m.t.Fatalf("%s has exited (%v)", m.host.Name, m.exit)
	case m.open.answer <- call:
	}
}

// nextTurn waits for the host to ask the model, or reports false when it exits.
func (m *Model) nextTurn() bool {
	m.t.Helper()
	select {
	case m.open = <-m.turns:
		return true
	case <-m.exited:
	case <-time.After(patience):
		m.t.Fatalf("%s neither asked the model nor exited", m.host.Name)
	}
	return false
}

func (m *Model) serve(w http.ResponseWriter, r *http.Request) {
	api := m.host.api
	body, err := io.ReadAll(r.Body)
	if err != nil || !strings.HasSuffix(r.URL.Path, api.path) {
		http.NotFound(w, r)
		return
	}
	seen, err := api.read(body)
	if err != nil {
		m.t.Errorf("%s's request to the model: %v", m.host.Name, err)
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var call *toolCall
	if len(seen.tools) > 0 { // else it is an aside, such as for a title
		asked := &turn{view: seen, raw: string(body), answer: make(chan *toolCall)}
		select {
		case m.turns <- asked:
		case <-m.exited:
			return
		}
		select {
		case call = <-asked.answer:
		case <-m.exited:
			return
		}
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range api.write(call) {
		if name, ok := event["type"]; ok {
			fmt.Fprintf(w, "event: %s\n", name)
		}
		fmt.Fprintf(w, "data: %s\n\n", encode(event))
	}
}

func (m *Model) check(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatalf("%s: %v", m.host.Name, err)
	}
}

// Request returns the request that the host is waiting on, as it was sent.
func (m *Model) Request() string { return m.open.raw }
