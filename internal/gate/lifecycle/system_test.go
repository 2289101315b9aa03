package lifecycle

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"sync"
	"time"

	"pgregory.net/rapid"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/intent"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/gated"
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

// A server counts the writes that it receives, by their arguments.
type server struct {
	mu                sync.Mutex
	definition, draft int
	outcome           call.State
	received          map[request]int
	giveUp            func()          // ends the agent's request, once a silent call has arrived
	late              chan call.State // takes the answer to that call
}

func tools(definition int) []wire.Value {
	list := []wire.Value{wire.Value(`{"name":"get_draft","inputSchema":{"type":"object"}}`)}
	for _, name := range []string{post, pay} {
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
	reply, late := s.answer(m)
	if late != nil {
		select {
		case outcome := <-late:
			reply = outcomes[outcome]
		case <-r.Context().Done():
			return
		}
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, m.ID, reply)
}

func (s *server) answer(m wire.Message) (reply string, late chan call.State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tool, arguments := m.Params.Text("name"), m.Params.Object("arguments")
	switch {
	case m.Method == "initialize":
		return `"result":{"protocolVersion":"` + protocol.LatestLegacy + `","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}`, nil
	case m.Method == "ping":
		return `"result":{}`, nil
	case m.Method == "tools/list": // with no time to live, the very next call sees a change
		return fmt.Sprintf(`"result":{"ttlMs":0,"tools":%s}`, wire.Array(tools(s.definition)...)), nil
	case tool == "get_draft":
		return fmt.Sprintf(`"result":{"content":[],"structuredContent":{"version":%d}}`, s.draft), nil
	case m.Method == method:
		tool, arguments = method, m.Params
	case m.Method != "tools/call":
		return `"error":{"code":-32601,"message":"method not found"}`, nil
	}
	s.received[requestOf(tool, arguments)]++
	if s.outcome == silent {
		s.giveUp()
		return "", s.late
	}
	return outcomes[s.outcome], nil
}

func requestOf(tool string, arguments wire.Object) request {
	amount, _ := strconv.Atoi(string(arguments.Get("amount")))
	invoice, _ := strconv.Atoi(string(arguments.Get("invoice")))
	return request{tool, amount, invoice}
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
	servers  *gated.Servers
	link     *gated.Link
}

func newSystem(t *rapid.T, first rule) *system {
	dir, err := os.MkdirTemp("", "writehold-lifecycle-")
	must(t, err)
	s := &system{server: &server{received: map[request]int{}}, dir: dir}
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
	s.gate, err = gate.New(gate.Options{Store: s.Store, Authority: s.Authority, Secrets: launch.Credentials, Warn: func(string) {}})
	must(t, err)
	s.servers = gated.New(s.gate, gated.Options{})
	s.gate.Start(s.servers)
	s.link = s.servers.Link(gated.LinkOptions{Server: "ledger", Requester: agent.Requester, Client: client})
}

func (s *system) intents() intent.Local { return intent.Local{Gate: s.gate, From: agent} }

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
servers:
  ledger:
    url: %q
    methods: ["acme/*"]
    tools:
      get_draft: read
      post: act
      pay: {class: act, effects: [external], once_per: [args.invoice], preview: {tool: get_draft, args: {id: args.invoice}}}
  shop: {intents: true, timeout: %s, tools: {refund: {class: act, once_per: [args.invoice]}}}
limits: [{name: cap, tools: ledger.pay, sum: args.amount, max: %d, per: 200h}]
rules: [{name: all, %s: [ledger.post, ledger.pay, shop.refund]%s}]`, principal, expires, collect, s.url, reportBy, budget, r.verdict, quorum))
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

// grant has people allow posts of an amount of 1.
func (s *system) grant(t *rapid.T, id string, signers []string) {
	view, err := s.View(id)
	must(t, err)
	grants := grant.Service{Store: s.Store, Authority: s.Authority}
	draft, err := grants.Draft(view.Case, grant.Request{Max: map[string]string{"amount": "1"}, Uses: grantUses, For: grantLife})
	must(t, err)
	for _, name := range signers {
		draft, err = grants.Sign(draft, signer(name))
		must(t, err)
	}
}

// records returns how many a call has.
func (s *system) records(t *rapid.T, id string) int {
	must(t, s.Store.Update(func(*store.Tx) error { return nil })) // which writes those that are queued
	lines, err := s.Store.Trace(id)
	must(t, err)
	return len(lines)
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
