// Package httpconn is an HTTP/1.1 client for requests that must not be sent twice.
//
// Unlike net/http's, it never repeats a request, knows for certain whether a
// failed one left, and writes and reads on the caller's goroutine, so nothing is
// written after Do returns. Responses are parsed by net/http.
package httpconn

import (
	"crypto/tls"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/lib/web"
)

const (
	maxIdle = 256
	// A request that meets the server's own keep-alive time-out is lost with an
	// unknown outcome. The shortest in common use is two seconds.
	freshFor = 1500 * time.Millisecond
	// Beyond this a router may have forgotten the connection without a word.
	keptFor = 90 * time.Second
)

// A Pool keeps connections to one origin. Set its fields before its first use.
type Pool struct {
	Origin *url.URL
	Proxy  *url.URL    // nil for none
	TLS    *tls.Config // nil for the system's roots
	OnDrop func()      // called on finding that the server has closed an idle connection

	mu     sync.Mutex
	idle   []*conn // the most recently used is last
	closed bool
}

// NewPool returns a Pool for the origin of target, through the proxy that the
// environment names for it.
func NewPool(target *url.URL, onDrop func()) (*Pool, error) {
	proxy, err := http.ProxyFromEnvironment(&http.Request{URL: target})
	if err != nil {
		return nil, web.ErrProxyAddress // err would quote the proxy's password
	}
	return &Pool{Origin: target, Proxy: proxy, OnDrop: onDrop}, nil
}

// Connected reports whether an idle connection is still open at both ends,
// which shows that the process that last answered is still there.
func (p *Pool) Connected() bool {
	c := p.take(keptFor)
	if c != nil {
		p.put(c)
	}
	return c != nil
}

// Close closes the idle connections, and the others as they become idle.
func (p *Pool) Close() {
	p.mu.Lock()
	idle := p.idle
	p.idle, p.closed = nil, true
	p.mu.Unlock()
	for _, c := range idle {
		c.tcp.Close()
	}
}

// take returns an open connection that has been idle for less than maxAge, or nil.
func (p *Pool) take(maxAge time.Duration) *conn {
	for {
		p.mu.Lock()
		last := len(p.idle) - 1
		if last < 0 {
			p.mu.Unlock()
			return nil
		}
		c := p.idle[last]
		p.idle = slices.Delete(p.idle, last, last+1)
		p.mu.Unlock()
		if c.in.Buffered() > 0 || readable(c.raw) {
			p.OnDrop()
		} else if time.Since(c.idleSince) < maxAge {
			return c
		}
		c.tcp.Close()
	}
}

// put keeps c, and closes a connection that a past burst has left unused.
func (p *Pool) put(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, c)
	oldest := p.idle[0]
	if p.closed || len(p.idle) > maxIdle || c.idleSince.Sub(oldest.idleSince) > freshFor {
		p.idle = slices.Delete(p.idle, 0, 1)
		oldest.tcp.Close()
	}
}
