package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/secret/lease"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/testenv"
)

// A world is a proxy whose resolver is a table, and whose every connection is a pipe. It opens no socket.
type world struct {
	*Proxy
	t *testing.T

	mu      sync.Mutex
	network []string // each lookup, connection and request
	stops   []Stop
}

var (
	danasKey = signature.RecoveryKey("dana")
	dana     = signature.Signer{Approver: "dana", Key: danasKey}
	names    = map[string][]string{
		"docs.example.":  {"11.0.0.1"},
		"other.example.": {"11.0.0.2"},
		"inner.example.": {"10.0.0.1"},
		"both.example.":  {"11.0.0.1", "::ffff:127.0.0.1"},
	}
)

func newWorld(t *testing.T, policy string) *world {
	for _, name := range []string{"HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"} {
		t.Setenv(name, "")
	}
	w, file := &world{t: t}, filepath.Join(t.TempDir(), "writehold.yaml")
	policy = fmt.Sprintf("approvers: {dana: {key: %q}}\napproval: {wait: 0s}\n%s", danasKey.Public(), policy)
	if err := os.WriteFile(file, []byte(policy), 0o600); err != nil {
		t.Fatal(err)
	}
	s := testenv.Must(store.OpenOrCreate(t.Context(), t.TempDir()))
	t.Cleanup(func() { s.Close() })
	g := testenv.Must(gate.New(gate.Options{
		Store: s, Authority: testenv.Must(authority.Open(s, authority.Options{TrustedFile: file})),
		Secrets: func(*config.File) []string { return nil }, Warn: func(text string) { t.Log(text) },
	}))
	w.Proxy = New(g, Options{
		Leases: lease.NewKeeper(s, "", &g.Credentials, g.Warn), Resolve: w.resolve, Dial: w.dial,
		Stopped: func(stop Stop) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.stops = append(w.stops, stop)
		},
	})
	g.Start(w.Proxy)
	t.Cleanup(g.Close)
	return w
}

func (w *world) note(event string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.network = append(w.network, event)
}

func (w *world) resolve(_ context.Context, name string) (addresses []netip.Addr, err error) {
	w.note("lookup " + name)
	for _, text := range names[name] {
		addresses = append(addresses, netip.MustParseAddr(text))
	}
	if addresses == nil {
		err = errors.New("no such host")
	}
	return addresses, err
}

func (w *world) dial(_ context.Context, address string) (net.Conn, error) {
	w.note("dial " + address)
	near, far := net.Pipe()
	go func() {
		defer far.Close()
		if r, err := http.ReadRequest(bufio.NewReader(far)); err == nil {
			w.note(r.Method + " " + r.RequestURI + r.Header.Get("Authorization"))
			io.WriteString(far, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
		}
	}()
	return near, nil
}

// do makes a request on a connection that was dialled to host, and returns the headers in which writehold speaks.
func (w *world) do(method, host, path string) (code call.Code, id string) {
	w.t.Helper()
	agent, ours := net.Pipe()
	defer agent.Close()
	go w.ServeConn(ours, host+":80", call.Origin{Requester: call.Requester{Agent: "agent", For: "omar"}, RunID: "run"})
	fmt.Fprintf(agent, "%s %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer its-own\r\n\r\n", method, path, host)
	response := testenv.Must(http.ReadResponse(bufio.NewReader(agent), nil))
	return call.Code(response.Header.Get(HeaderCode)), response.Header.Get(HeaderCall)
}

func (w *world) want(method, host, path string, code call.Code, network ...string) (id string) {
	w.t.Helper()
	got, id := w.do(method, host, path)
	w.mu.Lock()
	defer w.mu.Unlock()
	if got != code || !slices.Equal(w.network, network) {
		w.t.Errorf("%s %s%s got %q after %q, want %q after %q", method, host, path, got, w.network, code, network)
	}
	w.network = nil
	return id
}

func (w *world) lastRemedy() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stops[len(w.stops)-1].Remedy
}

func TestAnUnnamedHostIsNotLookedUpBeforeItsVerdictAndIsGrantedByHost(t *testing.T) {
	w := newWorld(t, "")
	id := w.want("GET", "docs.example", "/a?q=1", call.CodeApprovalPending)
	readRemedy := w.lastRemedy()
	w.want("POST", "docs.example", "/a", call.CodeApprovalPending)
	if remedy := w.lastRemedy(); remedy != "" {
		t.Errorf("a write is advised %q", remedy)
	}

	grants := grant.Service{Store: w.gate.Store, Authority: w.gate.Authority}
	snapshot := testenv.Must(w.gate.Authority.Current())
	k := testenv.Must(approval.Open(w.gate.Store.Reader, snapshot, testenv.Must(w.gate.Store.Call(id))))
	testenv.Must(grants.Sign(testenv.Must(grants.Draft(k, testenv.Must(grants.Propose(k)))), dana))
	for _, path := range []string{"/b", "/b", "/c?d"} { // the same read twice is no double
		w.want("GET", "docs.example", path, "", "lookup docs.example.", "dial 11.0.0.1:80", "GET "+path)
	}
	w.want("GET", "other.example", "/b", call.CodeApprovalPending)
	w.want("GET", "docs.example", "/b/..", call.CodeApprovalPending)

	newWorld(t, readRemedy).want("GET", "docs.example", "/", "", "dial docs.example:80", "GET /")
}

func TestAnUnnamedHostsAnswerIsUntrusted(t *testing.T) {
	w := newWorld(t, `rules: [{name: all, allow: "internet.*"}]`)
	w.want("POST", "docs.example", "/a", "", "lookup docs.example.", "dial 11.0.0.1:80", "POST /a")
	w.want("POST", "docs.example", "/b", call.CodeApprovalPending)
}

const allowAll = `rules: [{name: all, allow: "internet.*", when: 'args.host != ""', despite: [untrusted]}]`

func TestAnUnnamedHostNeverLeadsInward(t *testing.T) {
	w := newWorld(t, allowAll)
	for _, method := range []string{"GET", "POST"} {
		w.want(method, "inner.example", "/", call.CodePolicyDenied, "lookup inner.example.")
		w.want(method, "both.example", "/", call.CodePolicyDenied, "lookup both.example.")
		w.want(method, "none.example", "/", call.CodeUpstreamUnavailable, "lookup none.example.")
		for _, host := range []string{"127.0.0.1", "[::1]", "[::ffff:10.0.0.1]", "localhost", "a.localhost", "wiki", "2130706433"} {
			w.want(method, host, "/", call.CodePolicyDenied)
		}
	}
	if remedy := w.lastRemedy(); !strings.Contains(remedy, "site:") {
		t.Errorf("the remedy is %q", remedy)
	}
}

func TestAnUnnamedHostDoesNotLeadInwardThroughThePersonsProxy(t *testing.T) {
	w := newWorld(t, allowAll)
	t.Setenv("HTTP_PROXY", "http://10.0.0.9:3128")
	w.want("GET", "inner.example", "/", call.CodePolicyDenied, "lookup inner.example.")
	for _, method := range []string{"GET", "POST"} {
		w.want(method, "docs.example", "/", "", "lookup docs.example.", "dial 10.0.0.9:3128", method+" http://docs.example/")
	}
}

func TestCredentialsDoNotCrossTheNetworkUnencrypted(t *testing.T) {
	t.Setenv("TOKEN", "a-token-of-ours")
	const site = `servers: {s: {site: docs.example, credentials: {read: {secret: "${env:TOKEN}"}}, allow_http: %t}}`
	newWorld(t, fmt.Sprintf(site, false)).want("GET", "docs.example", "/", call.CodePolicyDenied)
	newWorld(t, fmt.Sprintf(site, true)).want("GET", "docs.example", "/", "", "dial docs.example:80", "GET /Bearer a-token-of-ours")
}

func TestWhichAddressesArePublic(t *testing.T) {
	for want, list := range map[bool]string{
		true: "11.0.0.1 172.32.0.1 100.128.0.1 2600::1 ::ffff:11.0.0.1 64:ff9b::b00:1",
		false: `0.0.0.0 0.1.2.3 10.1.1.1 127.0.0.2 169.254.1.1 172.16.0.1 192.168.0.1 100.64.0.1 198.18.0.1 224.0.0.1
			255.255.255.255 :: ::1 ::10.0.0.1 fe80::1 fec0::1 fd00::1 ff02::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: 2001::1`,
	} {
		for text := range strings.FieldsSeq(list) {
			if isPublic(netip.MustParseAddr(text)) != want {
				t.Errorf("%s is public: got %t", text, !want)
			}
		}
	}
}
