package operations

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

var soakFor = flag.Duration("soak", 0, "how long TestSoak keeps its gateways busy, such as 20m")

// A call that its host has left behind lasts until it expires or times out. Here
// that takes a minute, so that their number is level within the first quarter.
const soakPolicy = People + `
	approval: {wait: 0s, expires: 1m}
	servers:
	  ledger:
	    {{launch "ledger"}}
	    env: &quiet {GODEBUG: gctrace=0} # or its trace would mix with the gateway's
	    tools: &tools {"get_*": read, "draft_*": stage, post_entry: act, press_key: {class: act, repeatable: true}}
	  local:
	    {{launch "local"}}
	    env: *quiet
	    timeout: 1m
	    approval: {wait: 45s}
	    tools: *tools
	  remote:
	    {{launch "remote"}}
	    timeout: 1m
	    tools: *tools
	rules:
	  - {name: keys, allow: "*.press_key"}
	  - {name: too-much, deny: ledger.post_entry, when: args.amount < 0}`

// TestSoak gives a `serve` and a `run` a rough life. Pools and bounded queues
// fill in the first quarter; the last must hold no more than the second.
func TestSoak(t *testing.T) {
	t.Parallel()
	s := newSoak(t)
	if *soakFor == 0 {
		for _, n := range []int{0, 3, 5, 7, 13, 18} { // too short to judge growth, but it keeps the soak working
			s.round(n)
		}
		s.check()
		return
	}
	gateways := map[string]*harness.Process{"serve": s.serve.Process, "run": s.run.Process}
	quarters := map[string][]harness.Holdings{}
	pace := time.NewTicker(time.Second)
	defer pace.Stop()
	rounds := 0
	for quarter := 1; quarter <= 4; quarter++ {
		meters := map[string]*harness.Meter{}
		for name, gateway := range gateways {
			meters[name] = gateway.Meter()
		}
		for start := time.Now(); time.Since(start) < *soakFor/4; rounds++ {
			s.round(rounds)
			<-pace.C
			for _, meter := range meters {
				meter.Sample()
			}
		}
		for name, meter := range meters {
			quarters[name] = append(quarters[name], meter.Holdings())
			t.Logf("quarter %d, %s: %+v", quarter, name, quarters[name][quarter-1])
		}
	}
	t.Logf("%d rounds, %d approvals, outcomes %v", rounds, s.approved, s.outcomes)
	s.check()
	for name, held := range quarters {
		// The allowances are for what was in flight, such as two large results. A goroutine or descriptor lost in each cycle would exceed them.
		if before, after := held[1], held[3]; after.Goroutines > before.Goroutines+20 || after.Descriptors > before.Descriptors+10 ||
			after.HeapMiB > before.HeapMiB*13/10+2 || after.ResidentMiB > before.ResidentMiB*5/4+8 {
			t.Errorf("%s has grown from %+v to %+v", name, before, after)
		}
	}
}

// A soak is a pair of gateways on one store, and all that surrounds them.
type soak struct {
	*harness.World
	ledger, local, remote *harness.Ledger // only the ledger is steady
	serve                 *harness.Gateway
	run                   *harness.Host
	slow                  []net.Conn // hosts of serve that hardly read
	outcomes              map[string]int
	serial, approved      int
}

// cycle is the number of rounds in which each mishap comes once.
const cycle = 20

func (s *soak) check() {
	s.ledger.WantCalls("post_entry", s.approved)
	s.local.WantCalls("post_entry", 0)
	s.CLI("audit", "verify").OK()
}

func newSoak(t *testing.T) *soak {
	w := harness.New(t)
	s := &soak{World: w, ledger: w.Ledger("ledger"), local: w.Ledger("local"), remote: w.Ledger("remote"), outcomes: map[string]int{}}
	s.remote.UseHTTP()
	add := func(to *harness.Ledger, name string, handler harness.Handler) {
		to.AddPlainTool(name, handler)
	}
	add(s.ledger, "get_page", harness.Text(strings.Repeat("x", 128<<10))) // more than a pipe holds
	add(s.ledger, "get_report", harness.Text(strings.Repeat("x", 5<<20))) // more than a socket holds
	for _, flapping := range []*harness.Ledger{s.local, s.remote} {
		add(flapping, "get_nothing", harness.Hang)
		flapping.OnCall("press_key", harness.Drop)
	}
	w.TrustConfig(soakPolicy)
	plain := w.Env
	if *soakFor > 0 {
		w.Env = append(w.Env, harness.Metered)
	}
	s.serve, s.run = w.Serve("--anonymous"), w.Run("--agent", "bookkeeper")
	w.Env = plain
	return s
}

func (s *soak) round(n int) {
	visitor := s.serve.Connect("/mcp", "")
	for _, host := range []*harness.Host{visitor, s.run} {
		s.work(host, n)
	}
	if n%2 == 0 {
		s.dial(http.MethodDelete, visitor, "").Close()
	}
	visitor.Close()
	for range 2 {
		s.serve.Connect("/mcp/ledger", "").Close() // without a goodbye
	}
	s.readSlowly(n)
	s.run.Forget()
	switch n % cycle {
	case 3:
		s.local.Restart()
	case 7:
		s.remote.Restart()
	case 13:
		for _, server := range []*harness.Ledger{s.ledger, s.local, s.remote} {
			server.AnnounceChange()
		}
	case 18:
		window := s.Run("ledger", "--agent", "clerk")
		s.count(window.Call("post_entry", s.fresh())).Held()
		window.Kill()
	}
}

// work is one host's share of a round. Most of its held calls are left to expire.
func (s *soak) work(host *harness.Host, n int) {
	var abandoned []harness.Open
	for _, tool := range []string{"local__post_entry", "local__get_nothing", "remote__get_nothing"} {
		abandoned = append(abandoned, host.Begin(tool, s.fresh()))
		s.outcomes["abandoned"]++
	}
	for range 5 {
		s.count(host.Call("ledger__get_balance", s.fresh())).OK()
	}
	s.count(host.Call("ledger__draft_entry", s.fresh())).OK()
	s.count(host.Call("ledger__post_entry", `{"amount":-1}`)).Refused("policy_denied")
	for _, flapping := range []string{"local", "remote"} {
		s.count(host.Call(flapping+"__get_balance", s.fresh())) // it may be down just now
		if n%cycle == 11 {
			s.count(host.Call(flapping+"__press_key", s.fresh())).Refused("outcome_uncertain", "upstream_unavailable")
		}
	}
	held := s.count(host.Call("ledger__post_entry", s.fresh())).Held()
	if n%cycle == 0 {
		s.As("dana", "approve", held).OK()
		s.count(host.Wait(held)).OK()
		s.approved++
	}
	if host == s.run || n%3 == 0 { // the others just hang up
		for _, call := range abandoned {
			call.Cancel()
		}
	}
}

// readSlowly keeps eight connections to serve at a trickle, each for longer than
// serve waits for one write, and now and then lets the pipe of run fill.
func (s *soak) readSlowly(n int) {
	for _, conn := range s.slow {
		conn.SetReadDeadline(time.Now().Add(time.Millisecond))
		conn.Read(make([]byte, 256)) // there may be nothing to read
	}
	s.ledger.Broadcast(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"error","data":"` + strings.Repeat("x", 4<<10) + `"}}`)
	if n%cycle != 5 {
		return
	}
	host := s.serve.Connect("/mcp/ledger", "")
	defer host.Close()
	s.slow = append(s.slow, s.dial(http.MethodGet, host, ""),
		s.dial(http.MethodPost, host, `{"jsonrpc":"2.0","id":"slow","method":"tools/call","params":{"name":"get_report"}}`))
	for ; len(s.slow) > 8; s.slow = s.slow[1:] {
		s.slow[0].Close()
	}
	resume := s.run.Stall()
	page := s.run.Begin("ledger__get_page", s.fresh())
	time.AfterFunc(500*time.Millisecond, resume)
	s.count(page.Result()).OK()
}

// dial sends a request in a host's session on a connection of its own, and reads nothing.
func (s *soak) dial(method string, host *harness.Host, body string) net.Conn {
	path := "/mcp/ledger"
	if method == http.MethodDelete {
		path = "/mcp"
	}
	request, err := http.NewRequest(method, s.serve.URL+path, strings.NewReader(body))
	if err != nil {
		s.T.Fatal(err)
	}
	maps.Copy(request.Header, http.Header{
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
		"Mcp-Session-Id": host.Greeting.Header["Mcp-Session-Id"], "Mcp-Protocol-Version": {harness.Revision},
	})
	conn, err := net.Dial("tcp", request.Host)
	if err == nil {
		s.T.Cleanup(func() { conn.Close() })
		err = errors.Join(conn.(*net.TCPConn).SetReadBuffer(4<<10), request.Write(conn))
	}
	if err != nil {
		s.T.Fatal(err)
	}
	return conn
}

// fresh returns arguments that no call has had, so that nothing is a twin.
func (s *soak) fresh() string {
	s.serial++
	return fmt.Sprintf(`{"amount":%d}`, s.serial)
}

func (s *soak) count(result harness.Result) harness.Result {
	if result.IsError {
		s.outcomes[result.Call.Code]++
	} else {
		s.outcomes["ok"]++
	}
	return result
}
