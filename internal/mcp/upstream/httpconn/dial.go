package httpconn

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/writehold/writehold/internal/lib/web"
)

const dialLimit = 30 * time.Second

// A conn is one connection to the origin.
type conn struct {
	tcp       *net.TCPConn
	raw       syscall.RawConn
	stream    net.Conn         // tcp, under any TLS
	limited   io.LimitedReader // bounds a response's header
	in        *bufio.Reader
	out       []byte
	idleSince time.Time // on the wall clock, which counts a laptop's sleep
}

// abort also discards whatever the kernel has not yet sent.
func (c *conn) abort() {
	c.tcp.SetLinger(0)
	c.tcp.Close()
}

func (p *Pool) dial(ctx context.Context) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialLimit)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", web.HostPort(cmp.Or(p.Proxy, p.Origin)))
	if err != nil {
		return nil, err
	}
	c := &conn{tcp: socket.(*net.TCPConn), stream: socket}
	c.in = bufio.NewReaderSize(&c.limited, 8<<10)
	stop := context.AfterFunc(ctx, c.abort)
	c.raw, err = c.tcp.SyscallConn()
	if err == nil && p.Proxy != nil {
		err = p.crossProxy(c)
	}
	if err == nil && p.Origin.Scheme == "https" {
		err = p.secure(c, p.Origin)
	}
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		c.abort()
		return nil, err
	}
	return c, nil
}

func (p *Pool) secure(c *conn, peer *url.URL) error {
	config := cmp.Or(p.TLS.Clone(), new(tls.Config))
	config.ServerName, config.NextProtos = peer.Hostname(), []string{"http/1.1"}
	secured := tls.Client(c.stream, config)
	c.stream = secured
	return secured.Handshake()
}

func (p *Pool) crossProxy(c *conn) (err error) {
	address := web.HostPort(p.Origin)
	if p.forwarded() {
		address = ""
	}
	c.stream, err = web.CrossProxy(c.stream, p.Proxy, p.TLS, address)
	return err
}

// forwarded reports whether requests go to a proxy whole, with no tunnel.
func (p *Pool) forwarded() bool {
	return p.Proxy != nil && p.Origin.Scheme == "http" && strings.HasPrefix(p.Proxy.Scheme, "http")
}

func (p *Pool) appendProxyAuthorization(head []byte) []byte {
	if p.Proxy.User == nil {
		return head
	}
	return appendField(head, "Proxy-Authorization", web.BasicAuthorization(p.Proxy.User))
}
