// Package connect relays a stdio host's messages to a gateway on Streamable
// HTTP, and back. It changes no message, decides nothing, and never posts a tool
// call twice.
package connect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/mcp/upstream"
)

const (
	// grace is how long requests may go on after the end of input.
	grace = 5 * time.Second
	// noticeTimeout bounds a message that those behind it must wait for.
	noticeTimeout = 30 * time.Second
	maxInFlight   = 4096
)

// Options say where to relay to.
type Options struct {
	URL       string
	Transport http.RoundTripper // used directly, so no redirect is followed
	Auth      upstream.Authorizer
	Warn      func(string)
}

type relay struct {
	Options
	ctx          context.Context
	session      session
	headerParams sync.Map // by tool, the []protocol.HeaderParam that a modern call must repeat in headers

	writing sync.Mutex
	out     io.Writer

	requests sync.WaitGroup
	mu       sync.Mutex
	inFlight map[*message]context.CancelFunc
}

// Relay serves a host until its input ends or ctx does.
func Relay(ctx context.Context, options Options, in io.Reader, out io.Writer) (err error) {
	ctx, stop := context.WithCancel(ctx)
	r := &relay{Options: options, ctx: ctx, out: out, inFlight: map[*message]context.CancelFunc{}}
	defer r.endSession()
	defer stop()
	ended := make(chan error, 1)
	go func() {
		err := r.read(in)
		time.AfterFunc(grace, stop)
		r.requests.Wait()
		ended <- err
	}()
	select {
	case err = <-ended:
	case <-ctx.Done():
	}
	return err
}

func (r *relay) read(in io.Reader) error {
	err := wire.ReadLines(in, func(line []byte, skipped *wire.TooLargeError) {
		if skipped != nil {
			r.refuse(skipped.Partial, skipped)
		} else {
			r.receive(line)
		}
	})
	if err != nil {
		return fmt.Errorf("reading from the host: %w", err)
	}
	return nil
}

// A message is one line of the host's.
type message struct {
	wire.Message // zero for a batch
	line         []byte
	modern       string       // the revision that a request declares, unless it is a legacy one
	unanswered   []wire.Value // the ids of the requests in it
}

// receive relays requests side by side, and everything else in order.
func (r *relay) receive(line []byte) {
	m := &message{line: line}
	var fault error
	if line[0] == '[' {
		for _, member := range wire.SplitBatch(line) {
			if parsed, _ := wire.Parse(member); parsed.IsRequest() {
				m.unanswered = append(m.unanswered, parsed.ID)
			}
		}
	} else {
		m.Message, fault = wire.Parse(line)
	}
	if m.IsRequest() {
		m.unanswered = []wire.Value{m.ID}
		if version := m.Params.Object("_meta").Text(protocol.MetaVersion); !protocol.IsLegacy(version) {
			m.modern = version
		}
	}
	switch {
	case fault != nil:
		r.refuse(m.Message, fault)
	case m.modern == "" && m.IsRequest() && m.Method == "initialize":
		r.finish(m, r.initialize(m)) // what follows needs its session
	case m.Method == "ping" && m.IsRequest() && m.modern == "" && !r.session.begun():
		r.write(wire.Message{ID: m.ID, Result: wire.Object{}}.Append(nil)) // HTTP has no place for it yet
	case m.unanswered != nil:
		r.start(m)
	default:
		r.notify(m)
	}
}

func (r *relay) start(m *message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.inFlight) >= maxInFlight {
		r.finish(m, unsent(fmt.Errorf("over the limit of %d unanswered requests", maxInFlight)))
		return
	}
	ctx, cancel := context.WithCancel(r.ctx)
	r.inFlight[m] = cancel
	r.requests.Go(func() {
		defer cancel()
		err := r.carry(ctx, m, r.write)
		r.mu.Lock()
		delete(r.inFlight, m)
		r.mu.Unlock()
		if ctx.Err() == nil {
			r.finish(m, err)
		}
	})
}

// notify relays what awaits no answer. The modern revision has none of that on
// HTTP, where a request is cancelled by closing it.
func (r *relay) notify(m *message) {
	if r.session.begun() {
		ctx, cancel := context.WithTimeout(r.ctx, noticeTimeout)
		defer cancel()
		if err := r.carry(ctx, m, r.write); err != nil && r.ctx.Err() == nil {
			r.Warn(err.Error())
		}
	}
	if m.Method != "notifications/cancelled" {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for request, cancel := range r.inFlight {
		if request.ID != nil && wire.SameID(request.ID, m.Params.Get("requestId")) {
			cancel()
		}
	}
}

// finish answers the requests in m that the gateway has not.
func (r *relay) finish(m *message, err error) {
	if err == nil {
		err = lost(errors.New("the gateway's response held no answer"))
	}
	for _, id := range m.unanswered {
		r.write(wire.Message{ID: id, Error: wire.NewError(wire.CodeInternal, "writehold connect: "+err.Error(), nil)}.Append(nil))
	}
}

// refuse answers a line that cannot be relayed.
func (r *relay) refuse(partial wire.Message, fault error) {
	if partial.Method == "" {
		partial.ID = nil // it is the id of a request of the gateway's
	}
	r.write(wire.Message{ID: partial.ID, Error: protocol.Unreadable(fault).Error}.Append(nil))
}

// write gives the host one message, on one line.
func (r *relay) write(text []byte) {
	line := append(wire.AsSent(text), '\n')
	r.writing.Lock()
	defer r.writing.Unlock()
	_, _ = r.out.Write(line) // a host that has gone ends the input too
}
