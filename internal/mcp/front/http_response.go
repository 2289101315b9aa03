package front

import (
	"context"
	"net/http"
	"strconv"
	"sync"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

const (
	keepAlive = ": keep-alive\n\n"
	// quietTicks is how long a response stays silent. Hosts and proxies give up
	// on one whose headers take a minute.
	quietTicks = 3
)

// A response is the outlet of one HTTP request. It is plain JSON if the reply
// comes first and soon, and otherwise a stream of events.
type response struct {
	w         http.ResponseWriter
	ctx       context.Context // ends when the host disconnects
	canStream bool
	answered  sync.WaitGroup
	age       int  // in ticks; HTTP's lock guards this
	streaming bool // the headers of a stream are written; the outbox's writer owns this

	mu       sync.Mutex
	box      *outbox
	replying bool // only the reply may follow
}

func (h *HTTP) respond(w http.ResponseWriter, r *http.Request) *response {
	out := &response{w: w, ctx: r.Context(), canStream: acceptsEvents(r.Header)}
	out.answered.Add(1)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.responses[out] = struct{}{}
	return out
}

// finish makes sure that nothing touches the ResponseWriter once the handler returns.
func (h *HTTP) finish(out *response) {
	if box := out.beginReply(); box != nil {
		box.close()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.responses, out)
}

// events switches to a stream, and returns nil if that is not possible.
func (r *response) events() *outbox {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.replying || !r.canStream || r.ctx.Err() != nil {
		return nil
	}
	if r.box == nil {
		r.box = newOutbox(eventFraming, r.writeEvents)
	}
	return r.box
}

func (r *response) setStream(box *outbox) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.box = box
}

// beginReply fixes the form of the response, and returns its stream if it is one.
func (r *response) beginReply() *outbox {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.replying = true
	return r.box
}

func (r *response) tick() {
	r.age++
	if r.age%quietTicks == 0 {
		r.sendKeepAlive()
	}
}

func (r *response) sendKeepAlive() {
	if box := r.events(); box != nil {
		box.postText(keepAlive)
	}
}

func (r *response) post(m wire.Message) bool {
	box := r.events()
	return box != nil && box.post(m)
}

// skip ends the response of a cancelled request as a stream with no reply.
func (r *response) skip() {
	r.sendKeepAlive()
	r.answered.Done()
}

var bodies = sync.Pool{New: func() any { return new([]byte) }}

func (r *response) deliver(x *exchange) bool {
	defer r.answered.Done()
	if box := r.beginReply(); box != nil {
		return box.deliver(x)
	}
	body := bodies.Get().(*[]byte)
	*body = x.appendReply((*body)[:0])
	x.endCancellable()
	err := r.write(x.awaitsReceipt(), func() error { return writeJSON(r.w, httpStatus(x), *body) })
	if cap(*body) <= maxSpare {
		bodies.Put(body)
	}
	return err == nil
}

func (r *response) writeEvents(text []byte) error {
	return r.write(true, func() error {
		if !r.streaming {
			r.streaming = true
			header := r.w.Header()
			header.Set("Content-Type", "text/event-stream")
			header.Set("Cache-Control", "no-cache, no-transform")
			header.Set("X-Accel-Buffering", "no")
		}
		_, err := r.w.Write(text)
		return err
	})
}

// write fails for a host that has disconnected, though the socket would still
// take the bytes.
func (r *response) write(flush bool, send func() error) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	if err := send(); err != nil || !flush {
		return err
	}
	return http.NewResponseController(r.w).Flush()
}

var jsonType = []string{"application/json"}

func writeJSON(w http.ResponseWriter, status int, body []byte) error {
	header := w.Header()
	header["Content-Type"] = jsonType
	header["Content-Length"] = []string{strconv.Itoa(len(body))}
	w.WriteHeader(status)
	_, err := w.Write(body)
	return err
}

// httpStatus follows the modern revision, which ties some errors to a status.
// Legacy hosts read a request's error only under 200.
func httpStatus(x *exchange) int {
	switch {
	case x.status != 0:
		return x.status
	case x.reply.Error == nil:
		return http.StatusOK
	case x.refused() && (x.header != nil || x.request.Method == ""):
		return http.StatusBadRequest
	case !x.modern:
		return http.StatusOK
	}
	switch wire.ErrorCode(x.reply.Error) {
	case wire.CodeMethodNotFound:
		return http.StatusNotFound
	case protocol.CodeHeaderMismatch, protocol.CodeMissingCapability, protocol.CodeUnsupportedVersion:
		return http.StatusBadRequest
	}
	return http.StatusOK
}
