package httpconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	maxHeader  = 1 << 20
	maxCopied  = 16 << 10 // a longer body is written from where it lies
	drainLimit = time.Second
	maxDrained = 64 << 10
)

// ErrLate reports a request that was not sent because its SendBy had passed.
var ErrLate = errors.New("its time to be sent had passed")

// Late reports whether sendBy is set and has passed on the wall clock, which,
// unlike the monotonic one, runs while a laptop sleeps.
func Late(sendBy time.Time) bool { return !sendBy.IsZero() && time.Now().After(sendBy.Round(0)) }

// A Field is one line of a request's header.
type Field struct{ Name, Value string }

// A Request is sent at most once.
type Request struct {
	Method string
	Target string // path and query
	Host   string // "" for the origin's
	Header []Field
	Body   []byte
	SendBy time.Time // zero for no limit
	// Probe lets the request use a connection that the server may be about to close.
	Probe bool
	// Writing, unless nil, is called before the request is written, and its result afterwards.
	Writing func() (done func())
}

// A Response must be closed. Its body is read from the Response itself.
type Response struct {
	Status        int
	Header        http.Header
	ContentLength int64 // -1 if unknown

	pool     *Pool
	conn     *conn
	body     io.Reader
	detach   func() bool // false if the request's context has closed conn
	reusable bool
	ended    bool
}

// Do sends the request and reads the header of its response. When ctx ends the
// connection is closed. If sent is false, no byte of the request has left.
func (p *Pool) Do(ctx context.Context, r *Request) (response *Response, sent bool, err error) {
	for _, field := range r.Header {
		if !httpguts.ValidHeaderFieldName(field.Name) || !httpguts.ValidHeaderFieldValue(field.Value) {
			return nil, false, fmt.Errorf("the header %q has a character that HTTP does not allow", field.Name)
		}
	}
	if !httpguts.ValidHostHeader(r.Host) || !httpguts.ValidHeaderFieldValue(r.Target) {
		return nil, false, errors.New("the address has a character that HTTP does not allow")
	}
	maxAge := freshFor
	if r.Probe {
		maxAge = keptFor
	}
	c := p.take(maxAge)
	if c == nil {
		c, err = p.dial(ctx)
	}
	if err != nil {
		return nil, false, err
	}
	detach := context.AfterFunc(ctx, c.abort)
	written, writeErr := p.write(ctx, c, r)
	var head *http.Response
	err = writeErr
	if written > 0 {
		// A server may refuse a long request, and hang up, before it has read it all.
		head, err = c.readResponse()
	}
	if err != nil {
		detach()
		c.abort()
		return nil, written > 0, err
	}
	return &Response{
		Status: head.StatusCode, Header: head.Header, ContentLength: head.ContentLength,
		pool: p, conn: c, body: head.Body, detach: detach,
		reusable: writeErr == nil && !head.Close, ended: head.Body == http.NoBody,
	}, true, nil
}

func (p *Pool) write(ctx context.Context, c *conn, r *Request) (int64, error) {
	c.out = p.appendHead(c.out[:0], r)
	pieces := net.Buffers{c.out, r.Body}
	if len(r.Body) <= maxCopied {
		c.out = append(c.out, r.Body...)
		pieces = append(pieces[:0], c.out)
	}
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	if Late(r.SendBy) {
		return 0, ErrLate
	}
	if r.Writing != nil {
		defer r.Writing()()
	}
	return pieces.WriteTo(c.stream)
}

func (p *Pool) appendHead(head []byte, r *Request) []byte {
	head = append(append(head, r.Method...), ' ')
	if p.forwarded() {
		head = append(append(head, "http://"...), p.Origin.Host...)
	}
	head = append(append(head, r.Target...), " HTTP/1.1\r\n"...)
	head = appendField(head, "Host", cmp.Or(r.Host, p.Origin.Host))
	if p.forwarded() {
		head = p.appendProxyAuthorization(head)
	}
	for _, field := range r.Header {
		head = appendField(head, field.Name, field.Value)
	}
	if r.Body != nil {
		head = appendField(head, "Content-Length", strconv.Itoa(len(r.Body)))
	}
	return append(head, "\r\n"...)
}

func appendField(head []byte, name, value string) []byte {
	return append(append(append(append(head, name...), ": "...), value...), "\r\n"...)
}

func (c *conn) readResponse() (*http.Response, error) {
	c.limited = io.LimitedReader{R: c.stream, N: maxHeader}
	for {
		if _, err := c.in.Peek(1); err != nil {
			return nil, err
		}
		response, err := http.ReadResponse(c.in, nil)
		if err != nil {
			// err would quote the server, which may be echoing the request's credentials.
			return nil, errors.New("the response is cut short or is not HTTP/1.1")
		}
		if response.StatusCode >= http.StatusOK {
			c.limited.N = math.MaxInt64
			return response, nil
		}
	}
}

func (r *Response) Read(into []byte) (int, error) {
	n, err := r.body.Read(into)
	if err != nil {
		r.ended, r.reusable = true, r.reusable && err == io.EOF
	}
	return n, err
}

// Close keeps the connection for another request if the body ends soon. It does
// not wait for that.
func (r *Response) Close() {
	switch {
	case !r.detach() || !r.reusable:
		r.conn.abort()
	case r.ended:
		r.keep()
	default:
		go r.drain()
	}
}

func (r *Response) drain() {
	r.conn.tcp.SetReadDeadline(time.Now().Add(drainLimit))
	io.CopyN(io.Discard, r, maxDrained)
	if !r.ended || !r.reusable {
		r.conn.abort()
		return
	}
	r.conn.tcp.SetReadDeadline(time.Time{})
	r.keep()
}

func (r *Response) keep() {
	r.conn.idleSince = time.Now().Round(0)
	r.pool.put(r.conn)
}
