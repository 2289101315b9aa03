package connect

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/mcp/upstream"
)

// A session is a legacy host's. On stdio it lasts as long as the process, so
// when the gateway forgets it another is opened with the same initialize.
type session struct {
	opening    sync.Mutex
	initialize atomic.Pointer[message] // nil until one has succeeded
	current    atomic.Pointer[opened]
}

type opened struct{ id, version string }

func (s *session) begun() bool { return s.initialize.Load() != nil }

func (s *session) forget(id string) {
	if o := s.current.Load(); o != nil && o.id == id {
		s.current.CompareAndSwap(o, nil)
	}
}

func (o *opened) header() http.Header {
	header := http.Header{protocol.HeaderVersion: {o.version}}
	if o.id != "" {
		header.Set(protocol.HeaderSession, o.id)
	}
	return header
}

// initialize relays the host's own.
func (r *relay) initialize(m *message) error {
	if r.session.begun() {
		return r.carry(r.ctx, m, r.write)
	}
	o, err := r.open(r.ctx, m, r.write)
	if errors.Is(err, errNewToken) {
		o, err = r.open(r.ctx, m, r.write)
	}
	if o != nil {
		r.session.current.Store(o)
		r.session.initialize.Store(m)
		go r.listen()
	}
	return err
}

// open posts an initialize. It returns no session if the gateway's answer is an error.
func (r *relay) open(ctx context.Context, m *message, deliver func([]byte)) (o *opened, err error) {
	response, err := r.do(ctx, http.MethodPost, nil, m.line)
	if err != nil {
		return nil, err
	}
	err = r.readAnswer(response, m, func(text []byte) {
		if reply, _ := wire.Parse(text); reply.Result != nil {
			o = &opened{response.Header.Get(protocol.HeaderSession), reply.Result.Text("protocolVersion")}
		}
		deliver(text)
	})
	return o, err
}

// sessionHeader returns the headers of a legacy message, having opened the session again if need be.
func (r *relay) sessionHeader(ctx context.Context) (http.Header, error) {
	s := &r.session
	s.opening.Lock()
	defer s.opening.Unlock()
	o, first := s.current.Load(), s.initialize.Load()
	if first == nil {
		return nil, nil // the gateway will say what is wrong
	}
	if o != nil {
		return o.header(), nil
	}
	ctx, cancel := context.WithTimeout(ctx, noticeTimeout)
	defer cancel()
	o, _ = r.open(ctx, &message{line: first.line, unanswered: []wire.Value{first.ID}}, func([]byte) {})
	if o == nil {
		return nil, unsent(errors.New("the gateway no longer knows the session, and did not open a new one; try again"))
	}
	r.tell(ctx, http.MethodPost, o, wire.Message{Method: "notifications/initialized"}.Append(nil))
	s.current.Store(o)
	return o.header(), nil
}

// listen keeps open the stream on which the gateway speaks unasked. The gateway
// ends it when its token expires.
func (r *relay) listen() {
	upstream.KeepOpen(r.ctx, time.Second, func() (again bool) {
		header, err := r.sessionHeader(r.ctx)
		if err != nil {
			return true
		}
		response, err := r.do(r.ctx, http.MethodGet, header, nil)
		if err != nil {
			return true
		}
		defer response.Body.Close()
		if isEventStream(response) {
			_ = readEvents(response, r.write) // whatever ended it, it is opened again
		}
		return response.StatusCode != http.StatusMethodNotAllowed
	})
}

// tell makes a request of the session whose failure nobody could act on.
func (r *relay) tell(ctx context.Context, method string, o *opened, body []byte) {
	if response, err := r.do(ctx, method, o.header(), body); err == nil {
		response.Body.Close()
	}
}

func (r *relay) endSession() {
	if o := r.session.current.Load(); o != nil && o.id != "" {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		r.tell(ctx, http.MethodDelete, o, nil)
	}
}
