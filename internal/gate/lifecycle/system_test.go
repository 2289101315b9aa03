package lifecycle

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"time"

	"pgregory.net/rapid"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/store"
)

var (
	people = []string{"dana", "lena", principal}
	agent  = call.Origin{Requester: call.Requester{Agent: "bookkeeper", For: principal}, RunID: "run"}
	client = &protocol.Client{Version: protocol.LatestLegacy, Capabilities: wire.Value("{}"), Info: wire.Value(`{"name":"test","version":"1"}`)}
	keys   = map[string]signature.Key{"dana": signature.RecoveryKey("d"), "lena": signature.RecoveryKey("l"), principal: signature.RecoveryKey("o")}
)

func signer(name string) signature.Signer { return signature.Signer{Approver: name, Key: keys[name]} }

// A server counts the calls that it receives, by their ids.
type server struct {
	mu         sync.Mutex
	definition int
	outcome    call.State
	received   map[string]int
}

func tools(definition int) (list []wire.Value) {
	for _, name := range []string{"post", "pay"} {
		list = append(list, fmt.Appendf(nil, `{"name":%q,"description":"Version %d.","inputSchema":{"type":"object"}}`, name, definition))
	}
	return list
}

var outcomes = map[call.State]string{
	call.Succeeded: `"result":{"content":[]}`,
	call.Failed:    `"result":{"content":[],"isError":true}`,
	call.Uncertain: `"error":{"code":-32603,"message":"who knows"}`,
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // what is cut off does not parse
	m, err := wire.Parse(body)
	if err != nil {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	if m.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	reply := `"error":{"code":-32601,"message":"method not found"}`
	switch m.Method {
	case "initialize":
		reply = `"result":{"protocolVersion":"` + protocol.LatestLegacy + `","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}`
	case "ping":
		reply = `"result":{}`
	case "tools/list": // with no time to live, the very next call sees a change
		reply = fmt.Sprintf(`"result":{"ttlMs":0,"tools":%s}`, wire.Array(tools(s.definition)...))
	case "tools/call":
		s.received[m.Params.Object("_meta").Object(gate.MetaKey).Text("id")]++
		reply = outcomes[s.outcome]
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, m.ID, reply)
}

func (s *server) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// A system is the real gate on a real, signed store.
type system struct {
	approval.Service
	server   *server
	url, dir string
	gate     *gate.Gate // nil while it is stopped
	link     *gate.Link
}

func newSystem(t *rapid.T, first rule) *system {
	dir, err := os.MkdirTemp("", "writehold-lifecycle-")
	must(t, err)
	s := &system{server: &server{received: map[string]int{}}, dir: dir}
	listener := httptest.NewServer(s.server)
	s.url = listener.URL
	t.Cleanup(func() {
		err := s.stop()
		listener.Close()
		must(t, errors.Join(err, os.RemoveAll(dir)))
	})
	setClock(0)
	s.start(t)
	s.apply(t, first)
	must(t, s.Authority.Trust(signer("dana"), "ledger", launch.Shape{URL: s.url}, "", definitions(t, 0)))
	return s
}

func (s *system) start(t *rapid.T) {
	var err error
	s.Store, err = store.OpenOrCreate(t.Context(), s.dir)
	must(t, err)
	s.Authority, err = authority.Open(s.Store, authority.Options{})
	must(t, err)
	s.gate, err = gate.New(gate.Options{Store: s.Store, Authority: s.Authority, Warn: func(string) {}})
	must(t, err)
	s.link = s.gate.Link(gate.LinkOptions{Server: "ledger", Requester: agent.Requester, Client: client})
}

func (s *system) stop() error {
	if s.gate == nil {
		return nil
	}
	s.gate.Close()
	s.gate = nil
	return s.Store.Close()
}

func (s *system) snapshot(t *rapid.T) *authority.Snapshot {
	snapshot, err := s.Authority.Refresh()
	must(t, err)
	return snapshot
}

func (s *system) apply(t *rapid.T, r rule) {
	text := "approvers:\n"
	for _, name := range people {
		text += fmt.Sprintf("  %s: {key: %q}\n", name, keys[name].Public())
	}
	quorum := ""
	if r.quorum > 0 {
		quorum = fmt.Sprint(", quorum: ", r.quorum)
	}
	source, err := config.Parse("policy", fmt.Appendf([]byte(text), `admins: {approvers: [dana], quorum: 1}
agents: {bookkeeper: {for: %s}}
approval: {wait: 0s, expires: %s, collect: %s}
servers: {ledger: {url: %q, tools: {post: act, pay: {class: act, effects: [external]}}}}
rules: [{name: all, %s: "ledger.*"%s}]`, principal, expires, collect, s.url, r.verdict, quorum))
	must(t, err)
	must(t, s.Authority.Apply(s.snapshot(t), source.File, signer("dana")))
}

func definitions(t *rapid.T, version int) (parsed []*pin.Definition) {
	for _, raw := range tools(version) {
		definition, err := pin.Parse(raw)
		must(t, err)
		parsed = append(parsed, definition)
	}
	return parsed
}

func toolCall(tool, arguments string) *protocol.Request {
	return &protocol.Request{Method: "tools/call", Client: client, Caller: host{}, Params: wire.Object{
		{Name: "name", Value: wire.String(tool)}, {Name: "arguments", Value: wire.Value(arguments)},
	}}
}

// host is asked nothing, since the server asks nothing.
type host struct{ protocol.Caller }

func (s *system) decide(t *rapid.T, id, who string, verdict approval.Verdict) error {
	view, err := s.View(id)
	must(t, err)
	_, _, err = s.Decide(view.Case, signer(who), approval.Answer{Verdict: verdict, Reason: "because"})
	return err
}

// setClock puts call.Now ahead of the machine's clock. That holds for the whole
// process, which is why this test has a package to itself.
func setClock(ahead time.Duration) {
	now := time.Now().Round(0)
	call.FollowClock(now.Add(ahead), now, now)
}

func must(t *rapid.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
