package egress

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/lib/web"
)

type buffer [64 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

type readCloser struct {
	io.Reader
	io.Closer
}

// A duplex is the body of an answer that has switched protocols.
type duplex struct {
	io.ReadCloser
	io.Writer
}

func (d duplex) CloseWrite() error { return closeWrite(d.Writer) }

// closeWrite says that no more will come, where the connection can say that.
func closeWrite(conn io.Writer) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return http.ErrNotSupported
}

// join keeps a connection that has passed the gate for as long as its requester may read.
func (x *exchange) join(agent, site io.ReadWriteCloser) {
	ctx, stop := x.proxy.gate.WhileReadable(bearer.With(x.proxy.serving, x.caller), x.from.Requester, x.server)
	defer stop()
	join(ctx, agent, site)
}

// join copies both ways until the site has ended, or ctx has. It closes both.
func join(ctx context.Context, agent, site io.ReadWriteCloser) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() {
		agent.Close()
		site.Close()
	})
	go func() {
		if _, err := io.Copy(site, agent); err != nil || closeWrite(site) != nil {
			cancel()
		}
	}()
	io.Copy(agent, site) // however it ends, the agent sees its connection close
}

const (
	maxKept = 1 << 20 // of an answer that is kept for twins
	// streamAfter is how long an answer of unknown length may take before it is taken for a stream.
	streamAfter = time.Second
)

// gathered is the start of an answer.
type gathered struct {
	text  []byte
	whole bool
	err   error
}

// gather reads the start of an answer, and leaves its Body to give all of it. Unless it is
// patient, it does not keep the agent waiting for a stream.
func gather(response *http.Response, patient bool) (g gathered) {
	if web.HasType(response.Header, "text/event-stream") {
		return g
	}
	var enough <-chan time.Time
	if !patient && response.ContentLength < 0 {
		enough = time.After(streamAfter)
	}
	body := response.Body
	var rest io.Reader = body
	for rest == body && !g.whole && g.err == nil && len(g.text) <= maxKept {
		next := readAhead(body)
		select {
		case <-next.done:
			g.text, g.whole = append(g.text, next.text...), next.err == io.EOF
			if !g.whole {
				g.err = next.err
			}
		case <-enough:
			rest = next
		}
	}
	if g.whole {
		rest = http.NoBody
	}
	response.Body = readCloser{io.MultiReader(bytes.NewReader(g.text), rest), body}
	return g
}

// A lookahead is a reader on which one read has been started.
type lookahead struct {
	from io.Reader
	done chan struct{}
	text []byte
	err  error
}

func readAhead(r io.Reader) *lookahead {
	l := &lookahead{from: r, done: make(chan struct{}), text: make([]byte, 16<<10)}
	go func() {
		defer close(l.done)
		var n int
		n, l.err = r.Read(l.text)
		l.text = l.text[:n]
	}()
	return l
}

func (l *lookahead) Read(p []byte) (int, error) {
	<-l.done
	if len(l.text) > 0 {
		n := copy(p, l.text)
		l.text = l.text[n:]
		return n, nil
	}
	if l.err != nil {
		return 0, l.err
	}
	return l.from.Read(p)
}
