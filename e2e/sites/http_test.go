package sites

import (
	"bufio"
	"compress/gzip"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/internal/testenv"

	"github.com/writehold/writehold/e2e/harness"
)

const (
	shopURL        = "https://shop.example"
	shopReadToken  = "read-0f3a9c1e7b2d4e6f8a0b"
	shopWriteToken = "write-5d7e9f1a3c5b7d9e1f2a"
)

// A shop is a plain HTTP site behind the proxy, with a credential for reads and one for writes.
type shop struct {
	*harness.World
	*harness.Proxy
	site *harness.Site
}

// shopWorld signs the policy, and starts nothing. Entry is more keys of the site, and rest more of the policy.
func shopWorld(t *testing.T, handler http.HandlerFunc, entry, rest string) shop {
	t.Parallel()
	w := harness.New(t)
	site := w.Site(handler)
	w.Env = append(w.Env, "SHOP_READ="+shopReadToken, "SHOP_WRITE="+shopWriteToken)
	w.Signed(`
		approvers:
		  dana: {key: {{key "dana"}}}
		approval: {wait: 0s}
		servers:
		  shop: {site: [shop.example, "*.shop.example"], ` + site.At() + `,
		    credentials: {read: {secret: "${env:SHOP_READ}"}, write: {secret: "${env:SHOP_WRITE}"}}, ` + entry + `}
		` + rest)
	return shop{World: w, site: site}
}

func newShop(t *testing.T, handler http.HandlerFunc, entry, rest string) shop {
	s := shopWorld(t, handler, entry, rest)
	s.Proxy = s.ServeProxy()
	return s
}

const asJSON = "Content-Type: application/json"

func TestTheWriteCredentialIsInExactlyTheApprovedRequest(t *testing.T) {
	s := newShop(t, nil, "", "")
	s.Do("GET", shopURL+"/orders?page=2", "", "Authorization: Bearer the-agents-own", "Cookie: a=b").OK()

	const order = " {\"b\": 1.50, \"a\": \"é\"}\n"
	held := s.Do("POST", shopURL+"/orders?z=1&a=%20", order, asJSON, "X-Note: first", "Traceparent: one")
	id := held.Held()
	if held.Status != http.StatusForbidden {
		t.Errorf("a held request got HTTP %d", held.Status)
	}
	harness.Contains(t, harness.Get(held.Body, "message"), id, "Nothing has been sent")
	other := s.Do("POST", shopURL+"/orders?z=1&a=%20", order, asJSON, "X-Note: second").Held()
	if other == id {
		t.Fatal("a request with another header joined the call")
	}
	s.site.Want("POST", 0)
	s.CLI("show", id).OK().Says("sends POST shop.example/orders", `"b": 1.50`)

	s.As("dana", "approve", id).OK()
	s.Do("POST", shopURL+"/orders?a=+&z=1", `{"a":"é","b":1.5}`, asJSON, "X-Note: first", "Traceparent: two").OK()
	s.Do("GET", shopURL+"/orders", "").OK()

	sent := s.site.Want("POST", 1)[0]
	if sent.Body != order || sent.Target != "/orders?z=1&a=%20" || sent.Header.Get("Traceparent") != "one" {
		t.Errorf("what left is not what was approved: %v", sent)
	}
	for _, r := range s.site.Received() {
		want := map[string]string{"GET": shopReadToken, "POST": shopWriteToken}[r.Method]
		if r.Header.Get("Authorization") != "Bearer "+want || r.Header["Cookie"] != nil {
			t.Errorf("%s came with %v", r.Method, r.Header)
		}
	}
	harness.Lacks(t, s.CLI("log", "--json").OK().Text()+s.Logs(), "/orders?", "/orders\"", shopWriteToken, shopReadToken)
}

func TestAClientThatResendsAHeldWriteCausesOneWrite(t *testing.T) {
	s := newShop(t, nil, "", `rules: [{name: deletes, ask: shop.DELETE, wait: 50s}]`)
	resend := func(attempt int) harness.SiteAnswer {
		return s.Do("DELETE", shopURL+"/orders/1", "", fmt.Sprint("Amz-Sdk-Request: attempt=", attempt), "X-Amz-Date: "+time.Now().String())
	}
	answers := make(chan harness.SiteAnswer)
	for attempt := range 8 {
		go func() { answers <- resend(attempt) }()
	}
	id := s.AwaitPending()
	harness.Eventually(t, "all to have joined", func() bool {
		return len(s.RecordsWhere(func(r harness.Record) bool { return r.Event == "joined" })) == 7
	})
	s.As("dana", "approve", id).OK()
	for range 8 {
		if a := (<-answers).OK(); a.Body != "ok" || a.Header.Get("Writehold-Call") != id {
			t.Errorf("got %v", a)
		}
	}
	s.site.Want("DELETE", 1)
}

const allowPosts = `rules: [{name: posts, allow: shop.POST}]`

func TestAnImpatientClientGetsTheAnswerThatItMissed(t *testing.T) {
	arrived, finish := make(chan bool, 2), make(chan bool)
	s := newShop(t, func(w http.ResponseWriter, _ *http.Request) {
		arrived <- true
		<-finish
		w.WriteHeader(http.StatusCreated)
		io.WriteString(w, "order 7")
	}, "", allowPosts)
	conn := s.tunnel("shop.example:443")
	io.WriteString(conn, "POST /orders HTTP/1.1\r\nHost: shop.example\r\nUser-Agent: a\r\nContent-Length: 1\r\n\r\nx")
	<-arrived
	conn.CloseWrite()
	s.Do("POST", shopURL+"/%2e%2e", "").Held() // a handshake and a synced commit, after which the proxy has seen it go
	close(finish)

	again := s.Do("POST", shopURL+"/orders", "x", "User-Agent: a")
	if again.Status != http.StatusCreated || again.Body != "order 7" || again.Header.Get("Writehold-Replay") != "true" {
		t.Errorf("got %v", again)
	}
	s.Do("POST", shopURL+"/orders", "x", "User-Agent: a").Held() // it has heard, so a person must say that two are meant
	s.site.Want("POST", 1)
}

// tunnel opens TLS through the proxy.
func (s shop) tunnel(address string) *tls.Conn {
	name, _, _ := net.SplitHostPort(address)
	return tls.Client(s.connect(address), &tls.Config{ServerName: name, RootCAs: s.Roots()})
}

func (s shop) connect(address string) net.Conn {
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.Address, "http://"))
	mustHTTP(s.T, err)
	s.T.Cleanup(func() { conn.Close() })
	conn.SetDeadline(time.Now().Add(harness.Patience))
	fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\n", address)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	mustHTTP(s.T, err)
	fixture.Want(s.T.(*testing.T), "the answer to CONNECT", response.StatusCode, http.StatusOK)
	return conn
}

func TestNothingOnTheWireSendsAWriteTwice(t *testing.T) {
	s := newShop(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/lost":
			panic(http.ErrAbortHandler)
		case "/moved":
			http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
		case "/challenge":
			w.Header().Set("Www-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
		case "/gateway":
			w.WriteHeader(http.StatusGatewayTimeout)
		}
	}, "", allowPosts)
	s.Do("GET", shopURL, "").OK() // leaves a connection that could be used again
	for _, path := range []string{"/lost", "/gateway"} {
		id := s.Do("POST", shopURL+path, "", "Idempotency-Key: 1").Refused("outcome_uncertain")
		s.WantState(id, "uncertain")
		s.Do("POST", shopURL+path, "", "Idempotency-Key: 2").Refused("outcome_uncertain")
		s.As("dana", "resolve", id, "--happened").OK()
	}
	for path, status := range map[string]int{"/moved": 307, "/challenge": 401} {
		answer := s.Do("POST", shopURL+path, "x")
		fixture.Want(t, path, answer.Status, status)
		s.WantState(answer.Header.Get("Writehold-Call"), "failed")
	}
	s.Do("POST", shopURL+"/challenge", "x", "Authorization: Basic dXNlcjpwYXNz").Held()
	s.site.Want("POST", 4)

	s.site.Close()
	s.WantState(s.Do("POST", shopURL+"/down", "x").Refused("upstream_unavailable"), "not_sent")
}

func TestWhatCannotBeReadIsAWriteThatNoRuleAboutOtherToolsAllows(t *testing.T) {
	s := newShop(t, nil, "", `rules: [{name: all, allow: "shop.*"}, {name: admin, deny: shop.GET, when: args.path.startsWith("/admin")}]`)
	const asForm = "Content-Type: application/x-www-form-urlencoded"
	for _, r := range [][]string{
		{"GET", "/a", "", "Host: other.example"},
		{"GET", "/a", "", "X-HTTP-Method-Override: DELETE"},
		{"GET", "/a", "", "X_Http_Method: DELETE"},
		{"GET", "/a?x=1&%5Fmethod=DELETE", ""},
		{"POST", "/a", "x=1&_method=DELETE", asForm},
		{"POST", "/a", "_method=DELETE"},
		{"POST", "/a", `{"_method":"DELETE"}`, asJSON},
		{"GET", "/a", "a body"},
		{"GET", "/a/../admin", ""},
		{"GET", "/a/%2E%2e/admin", ""},
		{"GET", "/a/..;/admin", ""},
		{"GET", "//admin", ""},
		{"GET", "/a%2Fb", ""},
		{"GET", "/@a%2F..%2Fadmin", ""},
		{"POST", "/a", `{"n":1,"n":2}`, asJSON},
		{"POST", "/a", `{"n":1,"N":2}`, asJSON},
		{"POST", "/a", "n=1&n=2", asForm},
		{"POST", "/a?n=1&n=2", ""},
		{"POST", "/a", "x", "Content-Encoding: br"},
		{"POST", "/a", "_method=DELETE&pad=" + strings.Repeat("x", 1<<20), asForm},
		{"POST", "/a", "--B\r\nContent-Disposition: form-data; name=_method\r\n\r\n" + strings.Repeat("x", 1<<20) + "\r\n--B--",
			"Content-Type: multipart/form-data; boundary=B"},
		{"fetch", "/a", ""},
	} {
		if a := s.Do(r[0], shopURL+r[1], r[2], r[3:]...); a.Header.Get("Writehold-Code") != "approval_pending" {
			t.Errorf("%.80q got HTTP %d: %s", r, a.Status, a.Body)
		}
	}
	s.Do("GET", shopURL+"/%61dmin", "").Refused("policy_denied")
	fixture.Want(t, "what the site received", len(s.site.Received()), 0)

	s.Do("GET", shopURL+"/@scope%2fname?tag=a&tag=b", "").OK()
	fixture.Want(t, "npm's path", s.site.Want("GET", 1)[0].Target, "/@scope%2fname?tag=a&tag=b")

	s.As("dana", "approve", s.Do("GET", shopURL+"/a", "", "Host: other.example").Held()).OK()
	s.Do("GET", shopURL+"/a", "", "Host: other.example").OK()
	if sent := s.site.Want("GET", 2)[1]; sent.Host != "other.example" || sent.Header["Authorization"] != nil {
		t.Errorf("a request for another host left as %v", sent)
	}
}

func gzipped(text string) string {
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	io.WriteString(w, text)
	w.Close()
	return packed.String()
}

func TestRulesSeeABodyAsFields(t *testing.T) {
	s := newShop(t, nil, "", `
		rules: [{name: small, allow: shop.POST, when: 'int(args.body.amount) <= 10 && args.query.to == "a b"'}]
		limits: [{name: few, tools: shop.POST, max: 4, per: 1h}]`)
	const address = shopURL + "/pay?to=a+b"
	s.Do("POST", address, `{"amount":1}`, asJSON).OK()
	s.Do("POST", address, gzipped(`{"amount":2}`), asJSON, "Content-Encoding: gzip").OK()
	s.Do("POST", address, `{"amount":11}`, asJSON).Held()
	s.Do("POST", address, "amount=3", "Content-Type: application/x-www-form-urlencoded").OK()
	fixture.Want(t, "the compressed body", s.site.Want("POST", 3)[1].Body, gzipped(`{"amount":2}`))
	if s.Do("POST", address, `{"amount":4,"note":"`+shopReadToken+`"}`, asJSON).Status != http.StatusForbidden {
		t.Error("a credential left in a body")
	}
	s.Do("POST", address, `{"amount":5}`, asJSON) // a held call may count already
	if s.Do("POST", address, `{"amount":6}`, asJSON).Status != http.StatusForbidden {
		t.Error("the limit did not hold")
	}
	s.CLI("freeze", "--server", "shop", "--reason", "enough").OK()
	s.Do("POST", address, `{"amount":7}`, asJSON).Refused("frozen")
	s.Do("GET", address, "").OK()
}

func TestApproversSendOnlyWhatIsWholeInTheStore(t *testing.T) {
	s := newShop(t, nil, "", "")
	id := s.Do("PUT", shopURL+"/small", "\x00\xff").Held()
	s.As("dana", "approve", id, "--send").OK()
	s.AwaitState(id, "succeeded")
	fixture.Want(t, "the replay", s.Do("PUT", shopURL+"/small", "\x00\xff").OK().Header.Get("Writehold-Replay"), "true")
	fixture.Want(t, "the body", s.site.Want("PUT", 1)[0].Body, "\x00\xff")

	large := strings.Repeat("large ", 500_000)
	id = s.Do("PUT", shopURL+"/large", large).Held()
	s.CLI("show", id).Says(`"size": 3000000`)
	s.CLI("approve", id, "--send").Exits(1).Says("needs its agent") // before any key is asked for
	harness.Lacks(t, s.As("dana", "approve", id).OK().Stdout, "--send", "No running gateway")
	s.Do("PUT", shopURL+"/large", strings.ToUpper(large)).Held()
	s.Do("PUT", shopURL+"/large", large).OK()
	fixture.Want(t, "whether the body is whole", s.site.Want("PUT", 2)[1].Body == large, true)

	conn := s.tunnel("shop.example:443")
	io.WriteString(conn, "PUT /huge HTTP/1.1\r\nHost: shop.example\r\nContent-Length: 3000000000\r\n\r\n")
	go io.WriteString(conn, large)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	mustHTTP(t, err)
	message, _ := io.ReadAll(response.Body)
	fixture.Want(t, "the status", response.StatusCode, http.StatusRequestEntityTooLarge)
	harness.Contains(t, string(message), "limit of 2 GiB")
}

func TestOurCredentialsAreHiddenInAnswers(t *testing.T) {
	basic := base64.StdEncoding.EncodeToString([]byte("x-access-token:" + shopWriteToken))
	page := "read " + shopReadToken + " basic " + basic + " end"
	s := newShop(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Echo", r.Header.Get("Authorization"))
		w.Header().Set("Set-Cookie", "session=as-good-as-a-token")
		switch r.URL.Path {
		case "/gzip":
			w.Header().Set("Content-Encoding", "gzip")
			io.WriteString(w, gzipped(page))
		case "/brotli":
			w.Header().Set("Content-Encoding", "br")
			io.WriteString(w, page)
		case "/drip":
			for i := range page {
				io.WriteString(w, page[i:i+1])
				w.(http.Flusher).Flush()
			}
			w.Header().Set(http.TrailerPrefix+"X-Last", shopReadToken)
		default:
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(page))
		}
	}, `tools: {PUT: {class: read, redact: ["basic"]}}`, allowPosts)

	whole := s.Do("GET", shopURL, "").OK()
	harness.Lacks(t, fmt.Sprint(whole.Header, whole.Body), shopReadToken, basic[24:40], "as-good-as-a-token")
	fixture.Want(t, "the length", len(whole.Body), len(page))
	for _, path := range []string{"/gzip", "/drip"} {
		fixture.Want(t, path, s.Do("GET", shopURL+path, "", "Accept-Encoding: br, gzip").OK().Body, whole.Body)
		fixture.Want(t, path, s.Do("POST", shopURL+path, "").OK().Body, whole.Body)
	}
	s.Do("GET", shopURL+"/brotli", "").Refused("invalid_result")
	var pieces string
	for at := 0; at < len(page); at += 7 {
		pieces += s.Do("GET", shopURL, "", fmt.Sprintf("Range: bytes=%d-%d", at, at+6)).OK().Body
	}
	fixture.Want(t, "the ranges", pieces, whole.Body)
	fixture.Want(t, "the end", s.Do("GET", shopURL, "", "Range: bytes=-20").OK().Body, whole.Body[len(page)-20:])
	fixture.Want(t, "two ranges", s.Do("GET", shopURL, "", "Range: bytes=5-9,10-14").OK().Body, whole.Body)
	fixture.Want(t, "past the end", s.Do("GET", shopURL, "", fmt.Sprintf("Range: bytes=%d-", len(page))).Status, 416)
	fixture.Want(t, "redacted", s.Do("PUT", shopURL, "").OK().Body, strings.Replace(whole.Body, "basic", "[hidden]", 1))
}

func TestAnswersAndWebSocketsAreStreamed(t *testing.T) {
	next := make(chan bool)
	s := newShop(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/socket" {
			w.Header().Set("Content-Type", r.URL.Query().Get("type"))
			io.WriteString(w, "first\n")
			w.(http.Flusher).Flush()
			<-next
			io.WriteString(w, "last\n")
			return
		}
		conn, err := new(websocket.Upgrader).Upgrade(w, r, nil)
		for err == nil {
			var text []byte
			if _, text, err = conn.ReadMessage(); err == nil {
				err = conn.WriteMessage(websocket.TextMessage, append([]byte(r.Header.Get("Authorization")), text...))
			}
		}
	}, "", `rules: [{name: all, allow: [shop.GET, shop.POST]}]`)
	for _, r := range [][2]string{{"GET", "text/plain"}, {"POST", "text/event-stream"}, {"POST", "text/plain"}} {
		request, _ := http.NewRequest(r[0], shopURL+"/?type="+r[1], nil)
		response, err := s.Client().Do(request)
		mustHTTP(t, err)
		lines := bufio.NewReader(response.Body)
		first, _ := lines.ReadString('\n')
		next <- true
		rest, err := io.ReadAll(lines)
		fixture.Want(t, fmt.Sprint(r), fmt.Sprint(response.Proto, " ", first, string(rest), err), "HTTP/2.0 first\nlast\n<nil>")
	}

	dialer := websocket.Dialer{NetDialTLSContext: func(_ context.Context, _, address string) (net.Conn, error) {
		return s.tunnel(address), nil
	}}
	_, refused, _ := dialer.Dial("wss://shop.example/socket", nil)
	s.As("dana", "approve", refused.Header.Get("Writehold-Call")).OK()
	conn, _, err := dialer.Dial("wss://shop.example/socket", nil)
	mustHTTP(t, err)
	for _, text := range []string{" one", " ends as a token begins: wr"} {
		mustHTTP(t, conn.WriteMessage(websocket.TextMessage, []byte(text)))
		_, got, err := conn.ReadMessage()
		mustHTTP(t, err)
		fixture.Want(t, "the echo", string(got), "Bearer "+strings.Repeat("*", len(shopWriteToken))+text)
	}
}

func TestAnUnopenedSiteIsPassedUnreadAndOnlyUnderItsOwnName(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	model := w.Site(nil)
	w.TrustConfig(`servers: {model: {site: [example.com], unopened: true, url: "` + model.URL + `"}}`)
	s := shop{World: w, Proxy: w.ServeProxy()}
	theirs := model.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	post := func(name string) error {
		conn := tls.Client(s.connect("example.com:443"), &tls.Config{ServerName: name, RootCAs: theirs})
		io.WriteString(conn, "POST /v1 HTTP/1.1\r\nHost: example.com\r\nX-Api-Key: the-agents-own\r\n\r\n")
		_, err := http.ReadResponse(bufio.NewReader(conn), nil)
		return err
	}
	mustHTTP(t, post("example.com"))
	if post("other.example.com") == nil {
		t.Error("a connection with another TLS name passed")
	}
	s.Do("POST", "http://example.com/v1", "").Refused("policy_denied")
	fixture.Want(t, "the key", model.Want("POST", 1)[0].Header.Get("X-Api-Key"), "the-agents-own")
	harness.Eventually(t, "the record", func() bool {
		return strings.Count(w.CLI("log").OK().Text(), "model.CONNECT") == 3
	})
}

func TestTheProxyKnowsItsAgentsAndKeepsItsCertificate(t *testing.T) {
	s := shopWorld(t, nil, "", "")
	token := strings.TrimSpace(s.CLI("agent", "add", "ci").OK().Stdout)
	s.As("dana", "apply").OK()
	s.Proxy = s.ServeProxy("--log-level", "info")
	harness.Contains(t, s.Do("GET", shopURL, "").Body, "Proxy Authentication Required")
	fixture.Want(t, "with a wrong token", s.Do("GET", "http://shop.example", "", "Proxy-Authorization: Bearer wrong").Status, 407)
	s.Do("GET", "http://shop.example", "", "Proxy-Authorization: Bearer "+token).OK()

	first := s.ReadFile(s.CA)
	s.Proxy = s.ServeProxy("--log-level", "info")
	s.Token = token
	fixture.Want(t, "the certificate", s.ReadFile(s.CA), first)
	s.World.Env = append(s.World.Env, s.Proxy.Env()...)
	s.Program("", testenv.Program(t, "curl"), "-sf", "https://EU.Shop.Example./a").Output().OK()
	for _, r := range s.site.Want("GET", 2) {
		harness.Lacks(t, fmt.Sprint(r), token, "Proxy-Authorization")
	}
	files, _ := filepath.Glob(filepath.Join(s.State, "writehold.db*"))
	for _, file := range files {
		harness.Lacks(t, s.ReadFile(file), "PRIVATE KEY")
	}
	s.CLI("serve", "--proxy", "0.0.0.0:0").Exits(2).Says("clear text")
}

func TestThePersonsOwnProxyIsHonoured(t *testing.T) {
	s := shopWorld(t, nil, "", allowPosts)
	var tunnels atomic.Int32
	outer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		site, err := net.Dial("tcp", s.site.Listener.Addr().String())
		if err != nil || r.Method != "CONNECT" || r.Host != "example.com:443" {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		tunnels.Add(1)
		conn, _, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
		go io.Copy(site, conn)
		io.Copy(conn, site)
	}))
	defer outer.Close()
	s.EditPolicy(s.site.URL, "https://example.com")
	s.As("dana", "apply").OK()
	s.World.Env = append(s.World.Env, "HTTPS_PROXY="+outer.URL)
	s.Proxy = s.ServeProxy()
	s.Do("GET", shopURL, "").OK()
	s.Do("POST", shopURL, "").OK()
	fixture.Want(t, "the tunnels", tunnels.Load(), 2)
}

func TestCommandsTreatASiteAsAServerWithoutALaunch(t *testing.T) {
	s := newShop(t, nil, `tools: {"*": {returns: [untrusted]}}`, allowPosts)
	s.CLI("policy", "check").OK()
	s.CLI("status").OK().Says("shop: a site", "*.shop.example, shop.example")
	s.As("dana", "trust").OK().Says("Every server of the policy is trusted")
	s.As("dana", "trust", "shop").Exits(1).Says("no MCP server")
	s.CLI("pins").OK()
	harness.Lacks(t, s.CLI("doctor").Text(), "cannot be listed")
	s.CLI("policy", "explain", "shop.DELETE", "--args", `{"host":"shop.example","path":"/a"}`).OK().Says("ask", "deletes shop.example/a", "the request itself")
	s.CLI("policy", "explain", "internet.GET", "--args", `{"host":"example.org"}`).OK().Says("ask", "external")
	if status, _ := s.Post("/mcp/shop", "", nil, `{"jsonrpc":"2.0","id":1,"method":"ping"}`); status != http.StatusNotFound {
		t.Errorf("/mcp/shop answered HTTP %d", status)
	}
	fixture.Want(t, "what the site received", len(s.site.Received()), 0)

	s.Do("POST", shopURL+"/1", "").OK()
	s.CLI("show", s.Do("POST", shopURL+"/2", "").Held()).Says("untrusted")
	s.CLI("policy", "replay").OK()
}

func mustHTTP(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestASitesProviderBeingDownSpendsNoApproval(t *testing.T) {
	testenv.Program(t, "sh")
	t.Parallel()
	w := harness.New(t)
	site, issuer := w.Site(nil), fixture.NewScriptIssuer(w)
	w.Signed(`
		approvers:
		  dana: {key: {{key "dana"}}}
		approval: {wait: 0s}
		servers:
		  own: {site: [own.example], ` + site.At() + `, credentials: {write: {` + issuer.Command("write") + `}}}
		  one: {site: [one.example], ` + site.At() + `, credentials: {read: {` + issuer.Command("read") + `}}}`)
	proxy := w.ServeProxy()
	for sent, c := range [][2]string{{"https://own.example/a", "write"}, {"https://one.example/a", "read"}} {
		relent := issuer.Refuse(c[1])
		id := proxy.Do("POST", c[0], "").Held()
		w.As("dana", "approve", id).OK()
		proxy.Do("POST", c[0], "").Refused("credential_unavailable")
		site.Want("POST", sent)
		relent()
		proxy.Do("POST", c[0], "").OK()
		fixture.Want(t, "the credential", fixture.UseOf(site.Want("POST", sent+1)[sent].Header.Get("Authorization")), c[1])
	}
}
