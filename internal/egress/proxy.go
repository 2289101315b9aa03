package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/budget"
	"github.com/writehold/writehold/internal/secret/lease"
)

// Options are what a Proxy is made of.
type Options struct {
	Protocols map[string]Protocol // by the word that a site's entry has under speaks
	Leases    *lease.Keeper

	// OnlyUndos says that no agent uses this proxy, so it leaves agents' calls to the gateways that they do use.
	OnlyUndos bool

	// Mode says why a call to a site is advisory, if it is. Left nil, every call is.
	Mode func(file *config.File, server string) call.Cause
	// Stopped, if set, hears of each request or connection that was refused or is left waiting. It must not block.
	Stopped func(Stop)

	// Resolve and Dial stand in for the network in tests. Left nil, they are the system's.
	Resolve func(ctx context.Context, name string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, address string) (net.Conn, error)
}

// A Proxy takes agents' connections, and makes a call of each request. It is the gate's Backend for sites.
type Proxy struct {
	Options
	gate    *gate.Gate
	issuer  issuer
	server  *http.Server // of the connections that have been opened
	opened  *handover
	secure  *tls.Config
	spooled atomic.Int64 // the bytes of bodies that are on the disk

	serving context.Context // ends with Disconnect, and every connection with it
	stop    context.CancelFunc
	retired sync.WaitGroup // sites that the policy no longer leads to

	mu     sync.Mutex
	routes sync.Map // server -> *route
}

// A client is the agent's end of one connection.
type client struct {
	net.Conn
	in      io.Reader // Conn, after what has been read ahead
	address string    // that it dialled, with a port; empty if it takes us for a proxy
	host    string    // address, as a site's name
	scheme  string
	agent
}

// An agent is who sends a connection's requests: from, or under `serve` whoever has a token.
type agent struct {
	from   call.Origin
	caller *bearer.Caller
}

func (c *client) Read(p []byte) (int, error) { return c.in.Read(p) }

func (c *client) CloseWrite() error { return closeWrite(c.Conn) }

type clientKey struct{}

// greeting is how long an agent has to say what it wants of a connection.
const greeting = 30 * time.Second

// New returns a Proxy for a gate that has yet to be started with it. The gate closes it.
func New(g *gate.Gate, options Options) *Proxy {
	p := &Proxy{Options: options, gate: g, issuer: issuer{store: g.Store}}
	p.serving, p.stop = context.WithCancel(context.Background())
	p.opened = &handover{conns: make(chan net.Conn), closed: p.serving.Done()}
	p.secure = &tls.Config{
		NextProtos: []string{"h2", "http/1.1"},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return p.issuer.leaf(nameOf(hello.Conn.(*client).host))
		},
	}
	p.server = &http.Server{
		Handler: http.HandlerFunc(p.serveOpened), ReadHeaderTimeout: greeting, IdleTimeout: 5 * time.Minute,
		DisableGeneralOptionsHandler: true,
		ErrorLog:                     log.New(io.Discard, "", 0), // what clients get wrong is no alert
		BaseContext:                  func(net.Listener) context.Context { return p.serving },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			if secured, ok := conn.(*tls.Conn); ok {
				conn = secured.NetConn()
			}
			return context.WithValue(ctx, clientKey{}, conn)
		},
	}
	if !options.OnlyUndos {
		budget.Process().Guard(p.server)
	}
	go p.server.Serve(p.opened)
	return p
}

// Certificate returns, as PEM, the authority that agents must trust. It is the same for every gateway of a store.
func (p *Proxy) Certificate() ([]byte, error) { return p.issuer.certificate() }

// ServeConn takes over a connection that an agent has dialled to address, which is HOST:PORT.
// It may block, so call it in a goroutine of its own.
func (p *Proxy) ServeConn(conn net.Conn, address string, from call.Origin) {
	p.open(&client{Conn: conn, in: conn, address: address, agent: agent{from: from}})
}

// ServeProxyConn takes over a connection on which an agent will send CONNECT, or requests in absolute form.
func (p *Proxy) ServeProxyConn(conn net.Conn, from call.Origin) {
	p.opened.give(&client{Conn: conn, in: conn, agent: agent{from: from}})
}

const tlsHandshake = 0x16 // the first byte of a TLS connection

// open finds out what a connection speaks, and ends its TLS unless the site is unopened.
func (p *Proxy) open(c *client) {
	ahead := bufio.NewReaderSize(c.in, 2048)
	c.in = ahead
	c.SetReadDeadline(time.Now().Add(greeting))
	start, err := ahead.Peek(4)
	if err != nil {
		c.Close()
		return
	}
	c.scheme = "http"
	if start[0] == tlsHandshake {
		c.scheme = "https"
	}
	host, ok := hostOf(c.scheme, c.address)
	c.host = host
	switch {
	case !ok:
		c.Close()
	case c.scheme == "http" && !mayBeMethod(start):
		p.turnAway(c, call.Refuse(call.CodeUnknownMethod, "the connection speaks neither HTTP nor TLS"))
	case p.isUnopened(host):
		p.passUnopened(c)
	case c.scheme == "https":
		p.opened.give(tls.Server(c, p.secure))
	default:
		p.opened.give(c)
	}
}

// mayBeMethod reports whether a request may begin so.
func mayBeMethod(start []byte) bool {
	return 'A' <= start[0] && start[0] <= 'z' && 'A' <= start[1] && string(start) != "SSH-"
}

// hostOf returns an address as a site's name.
func hostOf(scheme, address string) (host string, ok bool) {
	if scheme == "https" {
		return config.SiteHost(address, "443")
	}
	return config.SiteHost(address, "80")
}

// serveOpened answers a request on a connection that ServeConn or ServeProxyConn has taken.
func (p *Proxy) serveOpened(w http.ResponseWriter, r *http.Request) {
	c := r.Context().Value(clientKey{}).(*client)
	switch {
	case c.address == "":
		p.serveProxy(w, r, c.agent)
	case c.caller.Revoked():
		w.Header().Set("Connection", "close")
		http.Error(w, "writehold: the token that opened this connection is no longer good.", http.StatusForbidden)
	default:
		p.serve(w, r, c.agent, c.scheme, c.host)
	}
}

// origin returns where a request comes from, and its context as the gate wants it.
func (p *Proxy) origin(ctx context.Context, a agent) (context.Context, call.Origin) {
	if a.caller == nil {
		return ctx, a.from
	}
	ctx = bearer.With(ctx, a.caller)
	return ctx, p.gate.OriginOf(ctx, a.caller.Requester)
}

// Disconnect ends every connection.
func (p *Proxy) Disconnect() {
	p.stop()
	p.server.Close()
}

// Close returns when the sites' credentials have been revoked.
func (p *Proxy) Close() {
	for _, r := range p.routes.Range {
		r.(*route).close()
	}
	p.retired.Wait()
}

// A handover is a net.Listener of connections that were accepted elsewhere.
type handover struct {
	conns  chan net.Conn
	closed <-chan struct{}
}

func (h *handover) give(conn net.Conn) {
	select {
	case h.conns <- conn:
	case <-h.closed:
		conn.Close()
	}
}

func (h *handover) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

func (*handover) Close() error   { return nil }
func (*handover) Addr() net.Addr { return new(net.TCPAddr) }
