package httpconn

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"golang.org/x/net/proxy"

	"github.com/writehold/writehold/internal/lib/web"
)

const dialLimit = 30 * time.Second

var errProxyAddress = errors.New("the proxy in HTTP_PROXY or HTTPS_PROXY is not an http, https or socks5 URL")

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

func (p *Pool) crossProxy(c *conn) error {
	switch p.Proxy.Scheme {
	case "socks5", "socks5h":
		dialer, err := proxy.FromURL(p.Proxy, dialed{c.stream})
		if err == nil {
			_, err = dialer.Dial("tcp", web.HostPort(p.Origin))
		}
		return err
	case "https":
		if err := p.secure(c, p.Proxy); err != nil {
			return err
		}
	case "http":
	default:
		return errProxyAddress
	}
	if p.forwarded() {
		return nil
	}
	head := fmt.Appendf(nil, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n", web.HostPort(p.Origin))
	if _, err := c.stream.Write(append(p.appendProxyAuthorization(head), "\r\n"...)); err != nil {
		return err
	}
	response, err := c.readResponse()
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("the proxy answered HTTP %d", response.StatusCode)
	}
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
	return appendField(head, "Proxy-Authorization", BasicAuthorization(p.Proxy.User))
}

// dialed hands the SOCKS client a connection that is already open.
type dialed struct{ conn net.Conn }

func (d dialed) Dial(string, string) (net.Conn, error) { return d.conn, nil }

// BasicAuthorization returns the Authorization value for the user of a URL.
func BasicAuthorization(user *url.Userinfo) string {
	password, _ := user.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
}
