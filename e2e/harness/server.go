package harness

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// A Server is a scriptable MCP server that keeps everything it receives. It
// lives in the test process, so it outlasts the processes and sessions that
// stand for it, and a test can change it while it runs.
type Server struct {
	inbox
	Command []string // starts it on stdio; further arguments are only noted
	URL     string   // its Streamable HTTP endpoint

	t            testing.TB
	mu           sync.Mutex
	overHTTP     bool
	definitions  []string
	tools        map[string]Handler
	methods      map[string]Handler
	instructions string
	banner       string
	pageSize     int
	starts       []Start
	peers        map[*peer]bool  // stdio connections and open GET streams
	sessions     map[string]bool // by id; false once forgotten
}

// Server adds a server with no tools, which policies reach as {{launch "name"}}.
func (w *World) Server(name string) *Server {
	w.T.Helper()
	s := &Server{t: w.T, tools: map[string]Handler{}, peers: map[*peer]bool{}, sessions: map[string]bool{}}
	s.methods = map[string]Handler{
		"initialize": s.initialize,
		"ping":       Reply("{}"),
		"tools/list": s.ListTools,
		"tools/call": s.callTool,
	}
	s.listenForPipes()
	s.listenForHTTP()
	w.servers[name] = s
	return s
}

// UseHTTP makes Launch give the URL instead of the command.
func (s *Server) UseHTTP() { s.locked(func() { s.overHTTP = true }) }

// Launch is the line of a policy that reaches the server.
func (s *Server) Launch() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.overHTTP {
		return "url: " + s.URL
	}
	return fmt.Sprintf("command: [%s, %s]", Quote(s.Command[0]), Quote(s.Command[1]))
}

// AddTool lists a tool, last, in place of any with its name. The definition
// loses its line breaks and tabs and is otherwise sent as it is.
func (s *Server) AddTool(definition string, handler Handler) {
	definition = strings.NewReplacer("\n", "", "\t", "").Replace(definition)
	name := TextAt(definition, "name")
	s.RemoveTool(name)
	s.OnCall(name, handler)
	s.locked(func() { s.definitions = append(s.definitions, definition) })
}

// AddPlainTool adds a tool that takes any arguments and has no description.
func (s *Server) AddPlainTool(name string, handler Handler) {
	s.AddTool(`{"name":`+Quote(name)+`,"inputSchema":{"type":"object"}}`, handler)
}

// EditTool replaces the first old in a tool's definition. It tells no client.
func (s *Server) EditTool(name, old, new string) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.definitions, named(name))
	if i < 0 || !strings.Contains(s.definitions[i], old) {
		s.t.Fatalf("no tool %s with %q in its definition", name, old)
	}
	s.definitions[i] = strings.Replace(s.definitions[i], old, new, 1)
}

// RemoveTool stops listing a tool. It tells no client.
func (s *Server) RemoveTool(name string) {
	s.locked(func() { s.definitions = slices.DeleteFunc(s.definitions, named(name)) })
}

func named(name string) func(definition string) bool {
	return func(definition string) bool { return unquote(Get(definition, "name")) == name }
}

// OnCall sets how a tool answers from now on.
func (s *Server) OnCall(tool string, handler Handler) { s.locked(func() { s.tools[tool] = handler }) }

// OnMethod sets how a method is answered, be it initialize or tools/list.
// Requests for a method with no handler get -32601.
func (s *Server) OnMethod(method string, handler Handler) {
	s.locked(func() { s.methods[method] = handler })
}

// SetInstructions sets the instructions in the answer to initialize.
func (s *Server) SetInstructions(text string) { s.locked(func() { s.instructions = text }) }

// SetBanner sets text that each new process prints on stdout before all else.
func (s *Server) SetBanner(text string) { s.locked(func() { s.banner = text }) }

// SetPageSize makes tools/list answer in pages. Zero gives one page.
func (s *Server) SetPageSize(tools int) { s.locked(func() { s.pageSize = tools }) }

// Broadcast sends raw to every stdio client and open GET stream.
func (s *Server) Broadcast(raw string) {
	for _, p := range s.connected() {
		p.send(raw)
	}
}

// AnnounceChange tells every client that the list of tools has changed.
func (s *Server) AnnounceChange() {
	s.Broadcast(`{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
}

// Restart ends the server's processes and forgets its HTTP sessions.
func (s *Server) Restart() {
	s.locked(func() {
		for id := range s.sessions {
			s.sessions[id] = false
		}
	})
	for _, p := range s.connected() {
		p.drop()
	}
}

// Calls returns the calls of a tool that the server has received.
func (s *Server) Calls(tool string) []Message {
	return slices.DeleteFunc(s.Received(), func(m Message) bool { return m.Tool != tool })
}

// WantCalls ends the test unless the server has received exactly n calls of a
// tool. It returns them.
func (s *Server) WantCalls(tool string, n int) []Message {
	s.t.Helper()
	calls := s.Calls(tool)
	if len(calls) != n {
		s.t.Fatalf("the server received %d calls of %s, want %d:\n%.4000s", len(calls), tool, n, s.Transcript())
	}
	return calls
}

// AwaitCalls is WantCalls for calls that are still on their way.
func (s *Server) AwaitCalls(tool string, n int) []Message {
	s.t.Helper()
	Eventually(s.t, fmt.Sprintf("%d calls of %s", n, tool), func() bool { return len(s.Calls(tool)) >= n })
	return s.WantCalls(tool, n)
}

func (s *Server) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *Server) answer(x *Exchange) {
	var handler Handler
	s.locked(func() { handler = s.methods[x.Method] })
	if handler != nil {
		handler(x)
	} else if x.ID != "" && x.Method != "" {
		x.Fail(-32601, "method not found")
	}
}

func (s *Server) initialize(x *Exchange) {
	revision := min(unquote(x.Get("params", "protocolVersion")), Revision)
	result := map[string]any{
		"protocolVersion": revision,
		"capabilities":    json.RawMessage(`{"tools":{"listChanged":true},"resources":{},"prompts":{},"logging":{}}`),
		"serverInfo":      json.RawMessage(`{"name":"counting-server","version":"1.0.0"}`),
	}
	s.locked(func() {
		if s.instructions != "" {
			result["instructions"] = s.instructions
		}
	})
	encoded, _ := json.Marshal(result) // made of strings and valid JSON
	x.Reply(string(encoded))
}

// ListTools is the usual Handler of tools/list.
func (s *Server) ListTools(x *Exchange) {
	from, _ := strconv.Atoi(unquote(x.Get("params", "cursor"))) // no cursor is 0
	var page, next string
	s.locked(func() {
		rest := s.definitions[min(from, len(s.definitions)):]
		if s.pageSize > 0 && len(rest) > s.pageSize {
			rest, next = rest[:s.pageSize], fmt.Sprintf(`,"nextCursor":"%d"`, from+s.pageSize)
		}
		page = strings.Join(rest, ",")
	})
	x.Reply(`{"tools":[` + page + `]` + next + `}`)
}

func (s *Server) callTool(x *Exchange) {
	var handler Handler
	s.locked(func() { handler = s.tools[x.Tool] })
	if handler == nil {
		handler = Fail(-32602, "unknown tool")
	}
	handler(x)
}
