package harness

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
)

// Replicas are gateways that share only a database and a key, behind a
// round-robin balancer, which is the Gateway.
type Replicas struct {
	*Gateway
	w    *World
	args []string

	mu      sync.Mutex
	each    []*Gateway
	leaving *Gateway // gets no new requests
	turn    int
	lastID  atomic.Int64
}

// Replicas starts n gateways on the World's store, which must be on PostgreSQL.
func (w *World) Replicas(n int, args ...string) *Replicas {
	w.T.Helper()
	r := &Replicas{w: w, args: args}
	for range n {
		r.each = append(r.each, r.start())
	}
	balancer := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:       func(request *httputil.ProxyRequest) { request.SetURL(r.next()) },
		Transport:     &http.Transport{DisableKeepAlives: true}, // so that nothing is ever tried again
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
	})
	w.T.Cleanup(func() {
		balancer.CloseClientConnections()
		balancer.Close()
	})
	r.Gateway = &Gateway{Process: &Process{t: w.T}, URL: balancer.URL}
	return r
}

// start gives a replica a state folder and a working directory of its own, and the key in a variable.
func (r *Replicas) start() *Gateway {
	w := r.w
	w.T.Helper()
	state, dir, env := w.State, w.Dir, w.Env
	defer func() { w.State, w.Dir, w.Env = state, dir, env }()
	var err error
	w.Env = append(slices.Clip(env), "WRITEHOLD_STATE_KEY="+w.ReadFile(filepath.Join(state, "key")))
	w.Dir, err = os.MkdirTemp(dir, "replica")
	check(w.T, err)
	w.State = filepath.Join(w.Dir, "state")
	return w.Serve(r.args...)
}

func (r *Replicas) next() *url.URL {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.turn++
	if r.each[r.turn%len(r.each)] == r.leaving {
		r.turn++
	}
	address, _ := url.Parse(r.each[r.turn%len(r.each)].URL)
	return address
}

// Replica returns one of them, to be reached past the balancer.
func (r *Replicas) Replica(i int) *Gateway {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.each[i]
}

// Replace kills a replica and starts another in its place.
func (r *Replicas) Replace(i int) {
	r.w.T.Helper()
	dying := r.Replica(i)
	r.mu.Lock()
	r.each[i] = &Gateway{URL: "http://127.0.0.1:0"} // its port may soon be another test's
	r.mu.Unlock()
	dying.Kill()
	fresh := r.start()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.each[i] = fresh
}

// Roll replaces a replica as an operator would: the balancer stops
// using it, it drains, and one with the World's Binary takes its place.
func (r *Replicas) Roll(i int) {
	r.w.T.Helper()
	old := r.Replica(i)
	r.mu.Lock()
	r.leaving = old
	r.mu.Unlock()
	old.Signal(syscall.SIGTERM)
	if code := old.ExitCode(); code != 0 {
		r.w.T.Fatalf("the replica ended with %d:\n%s", code, old.Stderr())
	}
	fresh := r.start()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.each[i] = fresh
}

// Try calls a tool in a Host's session through the balancer, and reports whether
// a result came. Unlike a Host's methods, it is for any goroutine.
func (r *Replicas) Try(path string, session *Host, tool, arguments string) (result Result, ok bool) {
	header := bearer("")
	header.Set("Mcp-Session-Id", session.Greeting.Header.Get("Mcp-Session-Id"))
	response, err := post(r.t.Context(), r.URL+path, header,
		fmt.Sprintf(`{"jsonrpc":"2.0","id":"try %d","method":"tools/call","params":{"name":%q,"arguments":%s}}`, r.lastID.Add(1), tool, arguments))
	if err != nil {
		return result, false
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		r.t.Error("a replica did not know the session")
	}
	eachMessage(response, func(m Message) {
		if m.Get("result") != "" {
			result, ok = newResult(r.t, m), true
		}
	})
	return result, ok
}
