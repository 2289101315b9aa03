package upstream

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/changetoken"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/mcp/upstream/httpconn"
)

const maxRepeats = 3 // of a repeatable request, for challenges and redirects together

// remote is what the two HTTP transports share.
type remote struct {
	conn          *Conn
	pool          *httpconn.Pool
	address       atomic.Pointer[address]
	host          string // the endpoint's own Host header, if it has one
	authorization string // used when there is no token
	header        []httpconn.Field
	session       atomic.Pointer[string] // Mcp-Session-Id; nil if the server gave none
	cookies       jar

	suspect    atomic.Bool  // something has broken that a restart would break
	answeredAt atomic.Int64 // when the server last answered, in Unix nanoseconds
}

// An address is where messages are posted.
type address struct {
	url    *url.URL
	target string
}

// ownHeaders are not taken from an endpoint: they must agree with the message.
var ownHeaders = []string{
	"Accept", "Accept-Encoding", "Connection", "Content-Length", "Content-Type", "Expect", "Last-Event-Id", "Transfer-Encoding", "Upgrade",
	protocol.HeaderSession, protocol.HeaderVersion, protocol.HeaderMethod, protocol.HeaderName, changetoken.Header,
}

func (r *remote) configure(c *Conn) error {
	endpoint := c.session.options.Endpoint
	location, err := url.Parse(endpoint.URL)
	if err != nil || location.Hostname() == "" || location.Scheme != "http" && location.Scheme != "https" {
		return errAddress // err would quote the URL
	}
	r.conn = c
	r.pool, err = httpconn.NewPool(location, func() { r.suspect.Store(true) })
	if err != nil {
		return errUnreachable.because(err)
	}
	r.address.Store(&address{location, location.RequestURI()})
	if location.User != nil {
		r.authorization = web.BasicAuthorization(location.User)
	}
	agent := "writehold"
	for name, values := range endpoint.Header {
		for _, value := range values {
			switch name := http.CanonicalHeaderKey(name); {
			case name == "Host":
				r.host = value
			case name == "Authorization":
				r.authorization = value
			case name == "User-Agent":
				agent = value
			case !slices.Contains(ownHeaders, name):
				r.header = append(r.header, httpconn.Field{Name: name, Value: value})
			}
		}
	}
	r.header = append(r.header, httpconn.Field{Name: "User-Agent", Value: agent})
	return nil
}

// moveTo changes the address to a reference on the same origin. Another origin
// would be handed this one's credentials.
func (r *remote) moveTo(reference string) bool {
	from := r.address.Load().url
	to, err := from.Parse(reference)
	if reference == "" || err != nil || to.Scheme != from.Scheme || web.HostPort(to) != web.HostPort(from) {
		return false
	}
	r.address.Store(&address{to, to.RequestURI()})
	return true
}

// An httpRequest is one request to the server, and what may be done if it is turned away.
type httpRequest struct {
	httpconn.Request
	pass        *Pass // of its call
	repeatable  bool
	personal    bool // its response may set a cookie for one caller or one write, which must serve no other
	mayRedirect bool // it may be redirected, as servers do from /mcp to /mcp/
}

func (r *remote) newRequest(method, accept string) *httpRequest {
	f := &httpRequest{Request: httpconn.Request{Method: method, Host: r.host}, repeatable: true}
	f.Header = append(make([]httpconn.Field, 0, len(r.header)+7), r.header...)
	f.add("Accept", accept)
	if session := r.session.Load(); session != nil {
		f.add(protocol.HeaderSession, *session)
	}
	if greeting := r.conn.Greeting(); greeting != nil && !greeting.IsModern() {
		f.add(protocol.HeaderVersion, greeting.Version)
	}
	return f
}

func (f *httpRequest) add(name, value string) {
	f.Header = append(f.Header, httpconn.Field{Name: name, Value: value})
}

// bodies are buffers for requests, of up to maxSpare bytes. Nothing reads one once do has returned.
var bodies = sync.Pool{New: func() any { return new([]byte) }}

const maxSpare = 1 << 20

// newPost returns the request that carries x. Call release when it has been sent.
func (r *remote) newPost(x *exchange) (f *httpRequest, release func()) {
	body := bodies.Get().(*[]byte)
	*body = x.message.Append((*body)[:0])
	f = r.newRequest(http.MethodPost, "application/json, text/event-stream")
	f.add("Content-Type", "application/json")
	if x.changeToken != "" {
		f.add(changetoken.Header, x.changeToken)
	}
	f.Body, f.SendBy, f.repeatable, f.pass = *body, x.sendBy, x.repeatable, x.pass()
	f.personal = x.changeToken != "" || r.conn.session.options.Shared && x.call != nil && x.call.request != nil
	f.Probe = x.repeatable && (x.message.Method == "ping" || x.message.Method == "server/discover")
	return f, func() {
		if cap(*body) <= maxSpare {
			bodies.Put(body)
		}
	}
}

// do sends f, and again only if it is repeatable and was turned away. The error
// is an *Error.
func (r *remote) do(ctx context.Context, f *httpRequest) (*httpconn.Response, error) {
	auth := r.conn.session.options.Auth
	for repeats := 0; ; repeats++ {
		pass := f.pass.over(r.conn.session.pass.Load())
		response, token, err := r.doOnce(ctx, f, pass)
		if err != nil {
			return nil, err
		}
		if r.turnsAwaySession(response) {
			return nil, r.sessionLost(response.Status)
		}
		if f.pass == nil {
			r.conn.noteRefusal(pass, response.Status)
		}
		mayRepeat := f.repeatable && repeats < maxRepeats
		switch status := response.Status; {
		case auth != nil && !pass.authorizes() && (status == http.StatusUnauthorized || status == http.StatusForbidden):
			retry, err := auth.Challenged(ctx, token, status, response.Header)
			if err != nil {
				response.Close()
				return nil, &Error{Refused, errors.Join(statusError(status), err)}
			}
			mayRepeat = mayRepeat && retry
		case status/100 == 3:
			mayRepeat = mayRepeat && f.mayRedirect && r.moveTo(response.Header.Get("Location"))
		default:
			mayRepeat = false
		}
		if !mayRepeat {
			return response, nil
		}
		response.Close()
	}
}

func (r *remote) doOnce(
	ctx context.Context, f *httpRequest, pass *Pass,
) (response *httpconn.Response, token string, err error) {
	request, authorization := f.Request, r.authorization
	if auth := r.conn.session.options.Auth; auth != nil && !pass.authorizes() {
		token, err = auth.Token(ctx)
		if err != nil {
			return nil, "", failed(false, cmp.Or(ended(ctx), errCredential.because(err)))
		}
	}
	if token != "" {
		authorization = "Bearer " + token
		r.conn.session.token.hold(r.conn.session.options.Held, token)
	}
	if authorization != "" {
		request.Header = append(request.Header, httpconn.Field{Name: "Authorization", Value: authorization})
	}
	request.Header, request.Target = pass.addTo(request.Header), r.address.Load().target
	if f.pass == nil { // a cookie may be a login, which a server could prefer to the call's own credential
		request.Header = r.cookies.addTo(request.Header)
	}
	response, sent, err := r.pool.Do(ctx, &request)
	switch {
	case err == nil:
		if f.pass == nil && !f.personal {
			r.cookies.keep(response.Header)
		}
		r.answeredAt.Store(time.Now().UnixNano())
		return response, token, nil
	case errors.Is(err, httpconn.ErrLate):
		return nil, "", failed(false, errLate)
	case !sent:
		return nil, "", failed(false, r.networkError(ctx, errUnreachable, err))
	}
	return nil, "", failed(true, r.networkError(ctx, errLost, err))
}

// networkError explains a failure of the network, if there was one, unless ctx caused it.
func (r *remote) networkError(ctx context.Context, why reason, err error) error {
	if err == nil {
		return nil
	}
	if ctx.Err() != nil {
		return ended(ctx)
	}
	r.suspect.Store(true)
	return why.because(err)
}

// errorForStatus is the error for a status that is not a success.
func (r *remote) errorForStatus(status int) error {
	if mayMeanLostSession(status) || status >= 500 {
		r.suspect.Store(true)
	}
	if status >= 500 {
		return &Error{Unknown, statusError(status)}
	}
	return &Error{Refused, statusError(status)}
}
