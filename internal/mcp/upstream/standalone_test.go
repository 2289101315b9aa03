package upstream

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
)

// A slowListener is a server that takes its time over a GET, and then asks each call's question on
// that stream. Like the TypeScript SDK, it drops a question when there is no stream to put it on.
type slowListener struct {
	mu       sync.Mutex
	stream   http.ResponseWriter // nil while none is open
	hangUp   chan struct{}
	answered chan struct{}
	gets     journal
}

func (l *slowListener) serve(t *testing.T) Endpoint {
	l.hangUp, l.answered = make(chan struct{}), make(chan struct{}, 1)
	return intercepting(t, legacyScript(l.call), func(w http.ResponseWriter, r *http.Request, m wire.Message) bool {
		if m.Result != nil {
			l.answered <- struct{}{}
		}
		if r.Method == http.MethodGet {
			l.listen(w, r)
		}
		return r.Method == http.MethodGet
	})
}

func (l *slowListener) listen(w http.ResponseWriter, r *http.Request) {
	l.gets.add("GET")
	time.Sleep(2 * streamWait)
	l.mu.Lock()
	sendEvent(w, ": open")
	l.stream = w
	l.mu.Unlock()
	select {
	case <-l.hangUp:
	case <-r.Context().Done():
	}
	l.mu.Lock()
	l.stream = nil
	l.mu.Unlock()
}

func (l *slowListener) call(m turn) {
	l.mu.Lock()
	if l.stream == nil {
		l.mu.Unlock()
		m.reply(`{"question":"dropped"}`)
		return
	}
	sendEvent(l.stream, `data: {"jsonrpc":"2.0","id":"q","method":"elicitation/create","params":{}}`)
	l.mu.Unlock()
	<-l.answered
	m.reply(`{"question":"answered"}`)
}

func TestCallWaitsForTheStreamThatItsQuestionNeeds(t *testing.T) {
	t.Parallel()
	server := new(slowListener)
	s := newSession(t, Options{Endpoint: server.serve(t)})
	s.steadyAfter = 0
	c := connect(t, s)
	wantText(t, do(t, c, toolCall("first", new(host))), "answered")

	server.hangUp <- struct{}{} // as a proxy does to a stream that has been quiet
	server.gets.await(t, 2, "GET")
	wantText(t, do(t, c, toolCall("second", new(host))), "answered")
}

func TestCallDoesNotWaitForAStreamThatTheServerRefuses(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusMethodNotAllowed, http.StatusInternalServerError} {
		refuse := func(w http.ResponseWriter, r *http.Request, _ wire.Message) bool {
			if r.Method == http.MethodGet {
				w.WriteHeader(status)
			}
			return r.Method == http.MethodGet
		}
		s := newSession(t, Options{Endpoint: intercepting(t, legacyScript(replying(`{"ok":1}`)), refuse)})
		s.streamLimit = time.Hour
		wantText(t, do(t, connect(t, s), toolCall("x", new(host))), `{"ok":1}`)
	}
}

func TestCallIsSentThoughTheStreamNeverOpens(t *testing.T) {
	t.Parallel()
	holdBack := func(_ http.ResponseWriter, r *http.Request, _ wire.Message) bool {
		if r.Method == http.MethodGet {
			<-r.Context().Done()
		}
		return r.Method == http.MethodGet
	}
	s := newSession(t, Options{Endpoint: intercepting(t, legacyScript(replying(`{"ok":1}`)), holdBack)})
	s.streamLimit = 2 * streamWait
	wantText(t, do(t, connect(t, s), toolCall("x", new(host))), `{"ok":1}`)
}
