package egress

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"strings"

	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/lib/budget"
	"github.com/writehold/writehold/internal/lib/web"
)

// CertificatePath is where the proxy gives out the certificate of its authority, to anybody.
const CertificatePath = "/ca.pem"

// An Authenticate says who has a token. Its last argument is empty, for the gateway as a whole.
type Authenticate func(ctx context.Context, token, server string) (*bearer.Caller, *bearer.Refusal)

// Handler returns the proxy for agents that must say who they are.
func (p *Proxy) Handler(authenticate Authenticate) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect && !r.URL.IsAbs() {
			p.serveOwn(w, r)
			return
		}
		caller, refusal := authenticate(r.Context(), proxyToken(r.Header), "")
		switch {
		case refusal == nil:
			r, done := web.Until(p.serving, r)
			defer done()
			p.serveProxy(w, r, agent{caller: caller})
		case refusal.Status == http.StatusUnauthorized:
			w.Header().Set("Proxy-Authenticate", `Basic realm="writehold"`)
			http.Error(w, "writehold: "+refusal.Reason+". Give the proxy as http://AGENT:TOKEN@HOST:PORT.",
				http.StatusProxyAuthRequired)
		default:
			http.Error(w, "writehold: "+refusal.Reason+".", refusal.Status)
		}
	})
}

// proxyToken returns a bearer token, or Basic's password, or its user if it has no password.
func proxyToken(header http.Header) string {
	given := header.Get("Proxy-Authorization")
	scheme, token, _ := strings.Cut(given, " ")
	if strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	user, password, _ := (&http.Request{Header: http.Header{"Authorization": {given}}}).BasicAuth()
	if password == "" {
		return user
	}
	return password
}

// serveOwn answers a request that is meant for the proxy itself.
func (p *Proxy) serveOwn(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path != CertificatePath {
		http.Error(w,
			"This is writehold's proxy. Set HTTPS_PROXY to it, and trust the certificate at "+CertificatePath+".",
			http.StatusNotFound)
		return
	}
	certificate, err := p.Certificate()
	if err != nil {
		http.Error(w, "writehold cannot read its certificate from the store; try again later.",
			http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/x-pem-file")
	w.Write(certificate)
}

// serveProxy answers CONNECT, or a request in absolute form.
func (p *Proxy) serveProxy(w http.ResponseWriter, r *http.Request, a agent) {
	if r.Method != http.MethodConnect && !r.URL.IsAbs() {
		p.serveOwn(w, r)
		return
	}
	host, ok := hostOf(r.URL.Scheme, r.URL.Host)
	ticket := budget.From(r.Context())
	if a.caller != nil {
		ticket.Identify(a.caller.Agent, a.caller.For)
	}
	switch full := ticket.Admit(); { // a tunnel that is not opened keeps its place while it lasts
	case full != nil:
		refuseOverloaded(w, full)
	case !ok || r.Method == http.MethodConnect && r.URL.Port() == "":
		http.Error(w, "writehold: the request names no valid host and port.", http.StatusBadRequest)
	case r.Method == http.MethodConnect:
		conn, in, err := hijack(w)
		if err == nil {
			io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n") // if that fails, so does the first read
			p.open(&client{Conn: conn, in: in, address: r.URL.Host, agent: a})
		}
	case r.URL.Scheme != "http" && r.URL.Scheme != "https":
		http.Error(w, "writehold: only http and https pass this proxy.", http.StatusBadRequest)
	default:
		p.serve(w, r, a, r.URL.Scheme, host)
	}
}

// hijack takes over a request's connection. In begins with what the server had read ahead.
func hijack(w http.ResponseWriter) (conn net.Conn, in io.Reader, err error) {
	var buffered *bufio.ReadWriter
	conn, buffered, err = http.NewResponseController(w).Hijack()
	if err != nil || buffered.Reader.Buffered() == 0 {
		return conn, conn, err
	}
	ahead, _ := buffered.Peek(buffered.Reader.Buffered())
	return conn, io.MultiReader(bytes.NewReader(ahead), conn), nil
}
