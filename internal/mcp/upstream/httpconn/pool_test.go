package httpconn

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/lib/web"
)

var echo = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.WriteHeader(http.StatusEarlyHints)
	w.Header().Set("Peer", r.RemoteAddr)
	w.Header().Set("Leaked", r.Header.Get("Proxy-Authorization"))
	w.Write(body)
})

func poolFor(t *testing.T, server *httptest.Server) *Pool {
	t.Cleanup(server.Close)
	origin, _ := url.Parse(server.URL)
	p := &Pool{Origin: origin, TLS: server.Client().Transport.(*http.Transport).TLSClientConfig, OnDrop: func() {}}
	t.Cleanup(p.Close)
	return p
}

// post returns the address from which the server saw the request come.
func post(t *testing.T, p *Pool, size int) string {
	t.Helper()
	body := bytes.Repeat([]byte("x"), size)
	response, _, err := p.Do(t.Context(), &Request{Method: "POST", Target: "/", Body: body, Probe: true})
	if err != nil {
		t.Fatal(err)
	}
	defer response.Close()
	if got, err := io.ReadAll(response); err != nil || !bytes.Equal(got, body) || response.Header.Get("Leaked") != "" {
		t.Fatalf("HTTP %d, %d of %d bytes, %v", response.Status, len(got), size, err)
	}
	return response.Header.Get("Peer")
}

func TestConnectionIsReusedUntilTheServerDropsIt(t *testing.T) {
	for _, server := range []*httptest.Server{httptest.NewServer(echo), httptest.NewTLSServer(echo)} {
		p, drops := poolFor(t, server), 0
		p.OnDrop = func() { drops++ }
		first := post(t, p, 10)
		if post(t, p, 1<<20) != first || !p.Connected() {
			t.Fatal("the connection was not kept")
		}
		server.CloseClientConnections()
		for deadline := time.Now().Add(20 * time.Second); p.Connected() && time.Now().Before(deadline); {
			time.Sleep(time.Millisecond)
		}
		if post(t, p, 10) == first || drops != 1 {
			t.Fatalf("%d drops noticed", drops)
		}
		p.idle[0].idleSince = p.idle[0].idleSince.Add(-freshFor)
		if p.take(freshFor) != nil {
			t.Fatal("a connection near a keep-alive time-out was offered")
		}
	}
}

func TestFailureSaysWhetherTheRequestLeft(t *testing.T) {
	var received atomic.Int32
	p := poolFor(t, httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/drop" {
			received.Add(1)
			panic(http.ErrAbortHandler)
		}
		echo(w, r)
	})))
	post(t, p, 1)
	for _, test := range []struct {
		request Request
		sent    bool
	}{
		{Request{Header: []Field{{"Idempotency-Key", "1"}}}, true},
		{Request{Header: []Field{{"A", "b\r\nC: d"}}}, false},
		{Request{SendBy: time.Now().Add(-time.Second)}, false},
	} {
		test.request.Method, test.request.Target = "POST", "/drop"
		if _, sent, err := p.Do(t.Context(), &test.request); err == nil || sent != test.sent {
			t.Errorf("%+v: sent %v, %v", test.request, sent, err)
		}
	}
	p.Close()
	p.TLS = nil
	if _, sent, err := p.Do(t.Context(), &Request{Method: "POST", Target: "/drop"}); sent || !strings.Contains(fmt.Sprint(err), "certificate") {
		t.Errorf("with an unknown certificate: sent %v, %v", sent, err)
	}
	if received.Load() != 1 {
		t.Errorf("the server received %d requests", received.Load())
	}
}

func tunnel(client net.Conn, address string) {
	defer client.Close()
	if server, err := net.Dial("tcp", address); err == nil {
		defer server.Close()
		go io.Copy(client, server)
		io.Copy(server, client)
	}
}

func TestHTTPProxy(t *testing.T) {
	for _, newProxy := range []func(http.Handler) *httptest.Server{httptest.NewServer, httptest.NewTLSServer} {
		var seen atomic.Value
		user := url.UserPassword("me", "secret")
		proxy := poolFor(t, newProxy(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			seen.Store(r.Method + " " + r.RequestURI + " " + r.Header.Get("Proxy-Authorization"))
			r.Header.Del("Proxy-Authorization")
			if r.Method != http.MethodConnect {
				echo(w, r)
				return
			}
			client, _, _ := http.NewResponseController(w).Hijack()
			io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
			tunnel(client, r.Host)
		})))
		proxy.Origin.User = user
		plain, secure := poolFor(t, httptest.NewServer(http.NotFoundHandler())), poolFor(t, httptest.NewTLSServer(echo))
		for p, want := range map[*Pool]string{plain: "POST " + plain.Origin.String() + "/", secure: "CONNECT " + secure.Origin.Host} {
			p.Proxy, p.TLS = proxy.Origin, secure.TLS
			post(t, p, 10)
			if seen.Load() != want+" "+web.BasicAuthorization(user) {
				t.Errorf("the proxy saw %v", seen.Load())
			}
		}
	}
}

func TestSOCKSProxy(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	asked := make(chan string, 1)
	go func() {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		request := make([]byte, 10) // RFC 1928, for an IPv4 address
		io.ReadFull(client, request[:3])
		client.Write([]byte{5, 0})
		io.ReadFull(client, request)
		address := fmt.Sprintf("%s:%d", net.IP(request[4:8]), binary.BigEndian.Uint16(request[8:]))
		asked <- address
		client.Write([]byte{5, 0, 0, 1, 0, 0, 0, 0, 0, 0})
		tunnel(client, address)
	}()
	p := poolFor(t, httptest.NewTLSServer(echo))
	p.Proxy = &url.URL{Scheme: "socks5", Host: listener.Addr().String()}
	post(t, p, 10)
	if len(asked) == 0 || <-asked != p.Origin.Host {
		t.Error("the request did not pass through the proxy")
	}
}
