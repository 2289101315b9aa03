package egress

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy/request"
)

func (p *Proxy) isUnopened(host string) bool {
	_, r, refusal := p.routeTo(host)
	return refusal == nil && r.entry.Unopened
}

// turnAway records a connection that is closed with no answer.
func (p *Proxy) turnAway(c *client, refusal *call.Refusal) {
	defer c.Close()
	_, from := p.origin(p.serving, c.agent)
	x := &exchange{proxy: p, host: c.host}
	x.server, _, _ = p.routeTo(c.host)
	x.report(p.gate.Refuse(&gate.Request{From: from, Server: x.server, Tool: request.Connect}, refusal), refusal.Code)
}

// passUnopened joins a connection to its site, as one call.
func (p *Proxy) passUnopened(c *client) {
	if c.scheme == "https" && !c.greetsItsHost() {
		p.turnAway(c, call.Refuse(call.CodeInvalidArguments,
			"the connection's TLS names another host than the one that it dialled"))
		return
	}
	c.SetReadDeadline(time.Time{})
	ctx, from := p.origin(p.serving, c.agent)
	x := &exchange{proxy: p, from: from, caller: c.caller, scheme: c.scheme, host: c.host}
	x.server, x.route, _ = p.routeTo(c.host) // the gate meets a refusal again
	result, notice := x.callUnopened(ctx)
	if x.tunnel == nil {
		x.report(result, notice.Code)
		c.Close()
		return
	}
	x.join(c, x.tunnel)
}

// greetsItsHost reports whether the name in a TLS connection's greeting is the one that it dialled.
// Another would reach whatever else is served at the site's address. It leaves the greeting to be read again.
func (c *client) greetsItsHost() (same bool) {
	var greeting bytes.Buffer
	listener := tls.Server(mute{&client{Conn: c.Conn, in: io.TeeReader(c.in, &greeting)}}, &tls.Config{
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			_, notAddress := netip.ParseAddr(nameOf(c.host))
			same = strings.EqualFold(hello.ServerName, nameOf(c.host)) || hello.ServerName == "" && notAddress == nil
			return nil, errors.ErrUnsupported
		},
	})
	listener.Handshake() // it fails once it has read the greeting
	c.in = io.MultiReader(&greeting, c.in)
	return same
}

// A mute connection drops what is written to it.
type mute struct{ *client }

func (mute) Write(p []byte) (int, error) { return len(p), nil }

// callUnopened leaves x with a tunnel, or else returns a notice that says why not.
func (x *exchange) callUnopened(ctx context.Context) (gate.Result, *gate.Notice) {
	args := wire.Single(request.Host, wire.String(x.host))
	if x.scheme == "http" {
		args = args.With(request.Scheme, wire.String(x.scheme))
	}
	result := x.proxy.gate.Call(ctx, &gate.Request{
		Kind: x, From: x.from, Server: x.server, Tool: request.Connect, Wait: gate.PolicyWait,
		Params: wire.Single("arguments", args.Value()),
	})
	if result.Receipt != nil {
		result.Receipt(true)
	}
	return result, cmp.Or(result.Notice(x.again), &gate.Notice{Code: call.CodeDuplicate, Text: result.WithoutReply()})
}

// connect is Execute for an unopened site.
func (x *exchange) connect(ctx context.Context) gate.Answer {
	to := x.route.locate(x.scheme, &Request{Host: x.host, URL: new(url.URL)})
	// On port 80 of a shared address, a Host header that nobody reads would choose among all that is served there.
	if to.Scheme != x.scheme || to.Scheme == "http" && to.Port() == "" {
		return x.notSent(call.Refuse(call.CodePolicyDenied, "this unopened site is not reached by "+x.scheme))
	}
	tunnel, err := x.route.dialer.tunnel(ctx, to)
	if err != nil {
		return x.notSent(err)
	}
	x.tunnel = tunnel
	return gate.Answer{Outcome: call.Outcome{State: call.Succeeded}}
}

// forwardUnopened passes a request in absolute form on as it is, on a connection of its own.
func (x *exchange) forwardUnopened(ctx context.Context, w http.ResponseWriter, r *http.Request) {
	if x.scheme != "http" {
		w.Header().Set("Connection", "close")
		http.Error(w,
			"writehold: this site is unopened, so it needs a TLS connection of its own. Connect again, with CONNECT.",
			http.StatusMisdirectedRequest)
		return
	}
	result, notice := x.callUnopened(ctx)
	if x.tunnel == nil {
		x.refuse(w, result, notice)
		return
	}
	defer x.tunnel.Close()
	lasting, stop := x.proxy.gate.WhileReadable(ctx, x.from.Requester, x.server)
	defer stop()
	http.NewResponseController(w).EnableFullDuplex() // or a large answer may be cut off
	(&httputil.ReverseProxy{
		Rewrite: func(*httputil.ProxyRequest) {}, FlushInterval: -1, ErrorLog: x.proxy.server.ErrorLog,
		Transport: &http.Transport{
			DisableKeepAlives: true, DisableCompression: true,
			DialContext: func(context.Context, string, string) (net.Conn, error) { return x.tunnel, nil },
		},
	}).ServeHTTP(w, r.WithContext(lasting))
}
