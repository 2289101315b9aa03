package front

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/writehold/writehold/internal/lib/budget"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

const (
	// maxBacklog is how many messages wait for a host that has no stream open.
	maxBacklog = 64
	// maxNotices is how many of a host's notifications wait for the Backend.
	maxNotices = 64
)

var errHostGone = errors.New("the host has gone")

// A legacySession is what initialize opens. It is also the protocol.Caller for
// whatever is sent to that host outside any request.
type legacySession struct {
	conn    *conn
	backend Session
	client  *protocol.Client // has the negotiated version once greeted is closed
	greeted chan struct{}
	notices chan notice
	ctx     context.Context // ends when the host can send nothing more
	hangUp  context.CancelFunc
	ticket  *budget.Ticket // of its initialize, which it keeps

	rootsChanges atomic.Uint64
	asked        sync.Map // a chan protocol.Reply for each of our open requests, by its id

	mu          sync.Mutex
	initialized bool
	streams     []outlet // the last is in use
	backlog     []wire.Message
}

func newLegacySession(c *conn, initialize wire.Object) *legacySession {
	client := &protocol.Client{
		Version:      initialize.Text("protocolVersion"),
		Capabilities: initialize.Object("capabilities").Value(),
		Info:         initialize.Get("clientInfo"),
		Initialize:   initialize,
	}
	if !protocol.IsLegacy(client.Version) {
		client.Version = protocol.LatestLegacy
	}
	s := &legacySession{
		conn:    c,
		client:  client,
		greeted: make(chan struct{}),
		notices: make(chan notice, maxNotices),
	}
	if c.stream != nil {
		s.streams = []outlet{c.stream}
	}
	s.ctx, s.hangUp = context.WithCancel(context.Background())
	s.backend = c.open(client, s)
	return s
}

// negotiated waits for initialize, which a host need not do before it sends more.
func (s *legacySession) negotiated() *protocol.Client {
	<-s.greeted
	return s.client
}

func (s *legacySession) serve(x *exchange) {
	if x.request.Method == "initialize" {
		greeting := s.negotiate(x.ctx)
		x.answer(protocol.Reply{Result: initializeResult(greeting, s.client.Version)})
		s.open()
		return
	}
	x.request.Client, x.request.RootsChanges = s.negotiated(), s.rootsChanges.Load()
	s.begin() // not every host sends notifications/initialized
	switch method := x.request.Method; {
	case strings.HasPrefix(method, "tasks/"):
		x.answer(x.unlessWithheld(s.backend, x.serveLegacyTask))
	case method == "server/discover" || method == "subscriptions/listen":
		x.answer(methodNotFound(method))
	case hasOurState(x.request.Params):
		x.answer(unknownState)
	default:
		serveFlight(x, s.backend)
	}
}

// negotiate chooses the older of the host's revision and the server's.
func (s *legacySession) negotiate(ctx context.Context) *protocol.Greeting {
	greeting := s.backend.Greeting(ctx)
	client := *s.client
	if protocol.IsLegacy(greeting.Version) {
		client.Version = min(client.Version, greeting.Version)
	}
	s.client = &client
	return greeting
}

// open lets the requests and notifications that have waited for the handshake go on.
func (s *legacySession) open() {
	close(s.greeted)
	go s.relayNotices()
}

// A notice is a host's notification that waits for the Backend.
type notice struct {
	wire.Message
	done func() // gives back its memory
}

func (s *legacySession) notified(m wire.Message, ticket *budget.Ticket) {
	if m.Method == protocol.RootsChanged {
		s.rootsChanges.Add(1)
	}
	ticket.KeepMemory()
	stop := context.AfterFunc(s.ctx, ticket.ReleaseMemory)
	done := func() {
		if stop() {
			ticket.ReleaseMemory()
		}
	}
	select {
	case s.notices <- notice{m, done}:
	default:
		done()
	}
}

// relayNotices keeps the host's notifications in order, and off the reader.
func (s *legacySession) relayNotices() {
	for {
		select {
		case m := <-s.notices:
			if m.Method == "notifications/initialized" {
				s.begin()
			} else {
				s.backend.Notify(s.ctx, m.Method, m.Params)
			}
			m.done()
		case <-s.ctx.Done():
			return
		}
	}
}

func (s *legacySession) begin() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.initialized = true
	s.flushLocked()
}

// attach makes out the stream for messages outside any request, until detach.
func (s *legacySession) attach(out outlet) (detach func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.streams = append(s.streams, out)
	s.flushLocked()
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		i := slices.Index(s.streams, out)
		s.streams = slices.Delete(s.streams, i, i+1)
	}
}

func (s *legacySession) post(m wire.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.backlog) == maxBacklog {
		// The oldest notification makes way. A request has somebody waiting.
		i := max(0, slices.IndexFunc(s.backlog, wire.Message.IsNotification))
		s.backlog = slices.Delete(s.backlog, i, i+1)
	}
	s.backlog = append(s.backlog, m)
	s.flushLocked()
}

func (s *legacySession) flushLocked() {
	if !s.initialized || len(s.streams) == 0 || len(s.backlog) == 0 {
		return
	}
	s.backlog = slices.DeleteFunc(s.backlog, s.streams[len(s.streams)-1].post)
}

func (s *legacySession) HostID() string { return s.conn.id }

func (s *legacySession) Task(string, wire.Object) {}

func (s *legacySession) Notify(method string, params wire.Object) {
	if method != "notifications/progress" {
		s.post(wire.Message{Method: method, Params: params})
	}
}

func (s *legacySession) Ask(ctx context.Context, inputs ...protocol.Input) ([]protocol.Reply, error) {
	select {
	case <-s.greeted:
		return s.ask(ctx, s.post, inputs)
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-s.ctx.Done():
		return nil, errHostGone
	}
}

// ask sends the inputs as requests through post, all at once.
func (s *legacySession) ask(ctx context.Context, post func(wire.Message), inputs []protocol.Input) ([]protocol.Reply, error) {
	ids := make([]string, len(inputs))
	answers := make([]chan protocol.Reply, len(inputs))
	for i, input := range inputs {
		answers[i] = make(chan protocol.Reply, 1)
		if !canAnswer(s.client, input.Method) {
			answers[i] <- methodNotFound(input.Method)
			continue
		}
		ids[i] = rand.Text()
		s.asked.Store(ids[i], answers[i])
		post(wire.Message{ID: wire.String(ids[i]), Method: input.Method, Params: inputParams(input)})
	}
	defer func() {
		for _, id := range ids {
			if _, open := s.asked.LoadAndDelete(id); open {
				post(wire.Message{Method: "notifications/cancelled", Params: wire.Single("requestId", wire.String(id))})
			}
		}
	}()
	return collect(ctx, s.ctx.Done(), answers)
}

// answered takes the host's reply, and reports whether anybody had asked for it.
func (s *legacySession) answered(id wire.Value, reply protocol.Reply) bool {
	text, _ := wire.Unquote(id)
	answer, open := s.asked.LoadAndDelete(text)
	if open {
		answer.(chan protocol.Reply) <- reply
	}
	return open
}
