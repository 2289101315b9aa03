package upstream

import (
	"crypto/tls"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/writehold/writehold/internal/mcp/upstream/httpconn"
	"github.com/writehold/writehold/internal/secret/credential"
)

// A Pass is a credential in the form in which a server takes it. It replaces
// the endpoint's variables and headers of the same names.
type Pass struct {
	Env    []string          // for a child, as NAME=value
	Header map[string]string // for each HTTP request, by canonical name

	Certificate *tls.Certificate // for a site, on connections that nothing else uses

	refused atomic.Bool
}

// Refused reports whether the server has answered a Session's pass with HTTP 401.
func (p *Pass) Refused() bool { return p.refused.Load() }

// over returns p laid over another pass. Either may be nil.
func (p *Pass) over(under *Pass) *Pass {
	switch {
	case p == nil:
		return under
	case under == nil:
		return p
	}
	both := &Pass{Env: slices.Concat(under.Env, p.Env), Header: map[string]string{}}
	maps.Copy(both.Header, under.Header)
	maps.Copy(both.Header, p.Header)
	return both
}

// authorizes reports whether p takes the place of the endpoint's own sign-in.
func (p *Pass) authorizes() bool { return p != nil && p.Header["Authorization"] != "" }

func (p *Pass) addTo(header []httpconn.Field) []httpconn.Field {
	if p == nil {
		return header
	}
	header = slices.DeleteFunc(slices.Clone(header), func(f httpconn.Field) bool { return p.Header[f.Name] != "" })
	for name, value := range p.Header {
		if !slices.Contains(ownHeaders, name) {
			header = append(header, httpconn.Field{Name: name, Value: value})
		}
	}
	return header
}

// Present makes p the pass of all that follows. Over HTTP the connection
// stays; a child is replaced at the next Connect, and ends when its calls have.
func (s *Session) Present(p *Pass) { s.pass.Store(p) }

// noteRefusal learns what it can from the status of an answer to the Session's pass.
func (c *Conn) noteRefusal(p *Pass, status int) {
	if p == nil || status != http.StatusUnauthorized && status != http.StatusForbidden {
		return
	}
	if status == http.StatusUnauthorized {
		p.refused.Store(true)
	}
	if p != c.pass && c.Stateful() {
		c.retire() // the session may be tied to the pass that opened it
	}
}

// Stateful reports whether the server takes all of c's requests for one
// client's: it is a process, or has given c a session.
func (c *Conn) Stateful() bool {
	t, ok := c.transport.(*streamable)
	return !ok || t.session.Load() != nil
}

// Beside returns a second Session to c's server, launched just as c's is, with
// p over its pass. The caller must Close it.
func (c *Conn) Beside(p *Pass) *Session {
	options := c.session.options
	options.OnToolsChanged = nil
	s := New(options)
	_, s.hints.sse = c.transport.(*httpSSE)
	s.hints.legacy, s.hints.slow = !c.modern(), c.modern()
	s.Present(p.over(c.session.pass.Load()))
	return s
}

// A heldToken keeps a Session's latest token hidden in what servers send, however many other people's are in use.
type heldToken struct {
	mu      sync.Mutex
	token   string
	release func()
}

func (h *heldToken) hold(held *credential.Held, token string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if token == h.token {
		return
	}
	if h.release != nil {
		h.release()
	}
	h.token, h.release = token, held.Hold(token)
}
