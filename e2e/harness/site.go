package harness

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// A Site is an HTTPS server on loopback, with HTTP/2, that keeps every request.
type Site struct {
	*httptest.Server
	CA string // the file with its certificate

	t        testing.TB
	mu       sync.Mutex
	received []SiteRequest
}

// A SiteRequest is one that a Site received.
type SiteRequest struct {
	Method, Host, Target, Body string // Target is the path and query
	Header                     http.Header
}

// Site starts one. With a nil handler it answers "ok".
func (w *World) Site(handler http.HandlerFunc) *Site {
	w.T.Helper()
	s := &Site{t: w.T}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		s.mu.Lock()
		s.received = append(s.received, SiteRequest{r.Method, r.Host, r.RequestURI, string(body), r.Header.Clone()})
		s.mu.Unlock()
		if handler == nil {
			io.WriteString(out, "ok")
			return
		}
		handler(out, r)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	s.StartTLS()
	w.T.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	s.CA = filepath.Join(w.root, "sites", strings.ReplaceAll(s.Listener.Addr().String(), ":", "-")+".pem")
	w.WriteFile(s.CA, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})))
	return s
}

// At returns `url: ..., ca: ...`, for a site's entry that is written in braces.
func (s *Site) At() string { return "url: " + Quote(s.URL) + ", ca: " + Quote(s.CA) }

// Received returns the requests so far that have one of the methods, or all of them.
func (s *Site) Received(methods ...string) []SiteRequest {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.received), func(r SiteRequest) bool {
		return methods != nil && !slices.Contains(methods, r.Method)
	})
}

// Want ends the test unless the site has received n requests with that method, and returns them.
func (s *Site) Want(method string, n int) []SiteRequest {
	s.t.Helper()
	got := s.Received(method)
	if len(got) != n {
		s.t.Fatalf("the site received %d %s, want %d: %.2000v", len(got), method, n, got)
	}
	return got
}

// A Proxy is a running `writehold serve --proxy`.
type Proxy struct {
	*Gateway
	Address string // http://127.0.0.1:PORT
	CA      string // a file with the certificate that its clients must trust
	Token   string // that Client and Env send; empty for none
}

var proxying = regexp.MustCompile(`the proxy is at (https?://\S+)\s`)

// ServeProxy starts `writehold serve --proxy` on free loopback ports. With no args it is --anonymous.
func (w *World) ServeProxy(args ...string) *Proxy {
	w.T.Helper()
	if args == nil {
		args = []string{"--anonymous"}
	}
	return w.proxyOf(w.Serve(append([]string{"--proxy", "127.0.0.1:0"}, args...)...))
}

func (w *World) proxyOf(g *Gateway) *Proxy {
	w.T.Helper()
	p := &Proxy{Gateway: g}
	p.Address, p.CA = proxying.FindStringSubmatch(p.Stderr())[1], filepath.Join(w.root, "sites", "proxy.pem")
	response, err := http.Get(p.Address + "/ca.pem")
	check(w.T, err)
	defer response.Body.Close()
	certificate, err := io.ReadAll(response.Body)
	check(w.T, err)
	w.WriteFile(p.CA, string(certificate))
	return p
}

func (p *Proxy) url() *url.URL {
	address, _ := url.Parse(p.Address)
	if p.Token != "" {
		address.User = url.UserPassword("agent", p.Token)
	}
	return address
}

// Env returns the variables that send curl, git, gh, kubectl and Go's programs through the proxy.
func (p *Proxy) Env() []string {
	address := p.url().String()
	return []string{
		"HTTPS_PROXY=" + address, "https_proxy=" + address, "http_proxy=" + address,
		"SSL_CERT_FILE=" + p.CA, "CURL_CA_BUNDLE=" + p.CA, "GIT_SSL_CAINFO=" + p.CA,
	}
}

// Roots returns the authority that the proxy's clients must trust.
func (p *Proxy) Roots() *x509.CertPool {
	p.t.Helper()
	certificate, err := os.ReadFile(p.CA)
	check(p.t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	return roots
}

// Client returns one that uses the proxy, speaks HTTP/2 and follows no redirect.
func (p *Proxy) Client() *http.Client {
	transport := &http.Transport{
		Proxy: http.ProxyURL(p.url()), TLSClientConfig: &tls.Config{RootCAs: p.Roots()},
		ForceAttemptHTTP2: true, DisableCompression: true,
	}
	p.t.Cleanup(transport.CloseIdleConnections)
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &http.Client{Transport: transport, Timeout: Patience, CheckRedirect: stay}
}

// A SiteAnswer is what came back through a Proxy. Its Status is 0 if nothing did, and Body then says why.
type SiteAnswer struct {
	Status int
	Header http.Header
	Body   string

	t testing.TB
}

// Do makes one request on a new connection, from any goroutine. Each header is "Name: value".
func (p *Proxy) Do(method, address, body string, headers ...string) SiteAnswer {
	request, err := http.NewRequest(method, address, strings.NewReader(body))
	if err != nil {
		return SiteAnswer{Body: err.Error(), t: p.t}
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	client := p.Client()
	defer client.CloseIdleConnections()
	response, err := client.Do(request)
	if err != nil {
		return SiteAnswer{Body: err.Error(), t: p.t}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return SiteAnswer{Body: err.Error(), t: p.t}
	}
	return SiteAnswer{response.StatusCode, response.Header, string(text), p.t}
}

// OK ends the test unless the site answered with success.
func (a SiteAnswer) OK() SiteAnswer {
	a.t.Helper()
	if a.Status/100 != 2 {
		a.t.Fatalf("got HTTP %d, want success: %.2000s", a.Status, a.Body)
	}
	return a
}

// Refused ends the test unless writehold answered with that code, and returns the call's id.
func (a SiteAnswer) Refused(code string) string {
	a.t.Helper()
	if got := a.Header.Get("Writehold-Code"); got != code {
		a.t.Fatalf("got HTTP %d with the code %q, want %q: %.2000s", a.Status, got, code, a.Body)
	}
	return a.Header.Get("Writehold-Call")
}

// Held ends the test unless the request waits for a person, and returns the call's id.
func (a SiteAnswer) Held() string {
	a.t.Helper()
	return a.Refused("approval_pending")
}
