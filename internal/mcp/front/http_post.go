package front

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/writehold/writehold/internal/lib/budget"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

func (h *HTTP) post(w http.ResponseWriter, r *http.Request, endpoint Endpoint) {
	frame, ok := readBody(w, r)
	if !ok {
		return
	}
	if r.URL.RawQuery != "" && r.URL.Query().Has(sessionQuery) {
		h.postToEventSession(w, r, endpoint, frame)
		return
	}
	if isBatch(frame) {
		h.postToSession(w, r, endpoint, frame, wire.Message{}, nil)
		return
	}
	m, fault := wire.Parse(frame)
	if fault == nil && m.IsNotification() {
		if err := checkNotification(m); err != nil {
			refuse(w, http.StatusBadRequest, err.Error())
			return
		}
	}
	switch {
	case fault != nil && (m.Method != "" || r.Header.Get(protocol.HeaderSession) == ""):
		fail(w, http.StatusBadRequest, m.ID, protocol.Unreadable(fault))
	case m.IsRequest() && m.Method == "initialize" && !declaresModern(m):
		h.postInitialize(w, r, endpoint, m)
	case fault == nil && isModern(r.Header.Get(protocol.HeaderVersion)), m.IsRequest() && declaresModern(m):
		h.postModern(w, r, endpoint, m)
	default:
		h.postToSession(w, r, endpoint, frame, m, fault)
	}
}

func declaresModern(m wire.Message) bool {
	return bytes.Contains(m.Params.Get("_meta"), []byte("protocolVersion")) &&
		isModern(m.Params.Object("_meta").Text(protocol.MetaVersion))
}

func readBody(w http.ResponseWriter, r *http.Request) (body []byte, ok bool) {
	if !web.HasType(r.Header, "application/json") {
		refuse(w, http.StatusUnsupportedMediaType, "Content-Type must be application/json")
		return nil, false
	}
	ticket := budget.From(r.Context())
	var err error
	if r.ContentLength <= wire.MaxMessage {
		err = ticket.Fit(r.Context(), int(r.ContentLength))
	}
	if err == nil {
		body, err = wire.ReadAll(r.Body, r.ContentLength)
	}
	switch _, tooLarge := errors.AsType[*wire.TooLargeError](err); {
	case tooLarge:
		fail(w, http.StatusRequestEntityTooLarge, nil, protocol.Unreadable(err))
	case errors.Is(err, budget.ErrMemory):
		ticket.Uncharged()
		refuseOverloaded(w, wire.Skim(io.MultiReader(bytes.NewReader(body), r.Body)), err)
	case err != nil:
		refuse(w, http.StatusBadRequest, "the request's body ended early")
	}
	return wire.TrimFrame(body), err == nil
}

// refuseOverloaded answers a request under 200, since some hosts drop their session at any other status.
func refuseOverloaded(w http.ResponseWriter, partial wire.Message, why error) {
	w.Header().Set("Retry-After", "1")
	if partial.IsRequest() {
		fail(w, http.StatusOK, partial.ID, protocol.Overloaded(budget.Explain(why)))
	} else {
		fail(w, http.StatusServiceUnavailable, nil, protocol.Overloaded(budget.Explain(why)))
	}
}

func (h *HTTP) postModern(w http.ResponseWriter, r *http.Request, endpoint Endpoint, m wire.Message) {
	version := r.Header.Get(protocol.HeaderVersion)
	if !m.IsRequest() {
		if version == protocol.Modern {
			w.WriteHeader(http.StatusAccepted) // this revision has no use for either on HTTP
		} else {
			fail(w, http.StatusBadRequest, nil, unsupportedVersion(version))
		}
		return
	}
	if m.Method == "subscriptions/listen" {
		r = untilRevoked(r)
	}
	out := h.respond(w, r)
	defer h.finish(out)
	c := h.statelessConn(endpoint)
	x := c.newExchange(m, out)
	// A host has no session here. Its TCP connection is the nearest thing.
	x.header, x.hostID = r.Header, c.id+r.RemoteAddr
	if refusal := checkModern(x, version); refusal.Error != nil {
		x.reply = refusal
	}
	c.accept(r.Context(), x)
	stop := context.AfterFunc(r.Context(), func() {
		c.abandon(func(other *exchange) bool { return other == x })
	})
	defer stop()
	h.serve(x, out)
}

func checkModern(x *exchange, headerVersion string) (refusal protocol.Reply) {
	switch {
	case x.modern:
		return checkHeaders(x.header, &x.request)
	case x.refused():
		return x.reply
	case headerVersion != protocol.Modern:
		return unsupportedVersion(headerVersion)
	case x.version != "":
		return headerMismatch(protocol.HeaderVersion)
	}
	return invalidParams("_meta needs " + protocol.MetaVersion + " and " + protocol.MetaCapabilities)
}

// serve runs x on the handler's own goroutine, unless the response may have to
// end while the request goes on.
func (h *HTTP) serve(x *exchange, out *response) {
	if !x.refused() && x.mayPark() {
		h.core.start(x)
	} else {
		x.run()
	}
	out.answered.Wait()
}

func (h *HTTP) postInitialize(w http.ResponseWriter, r *http.Request, endpoint Endpoint, m wire.Message) {
	s := h.newSession(w, h.sessionID(endpoint, m.Params), h.core.newConn(endpoint, ""), nil)
	if s == nil {
		return
	}
	defer h.release(s)
	out := h.respond(w, r)
	defer h.finish(out)
	x := s.conn.receive(r.Context(), m, nil, out)
	if x.refused() {
		h.endSession(s)
	} else {
		w.Header().Set(protocol.HeaderSession, s.id)
	}
	h.serve(x, out)
}

// postToSession takes a batch, or else what wire.Parse made of the frame.
func (h *HTTP) postToSession(
	w http.ResponseWriter, r *http.Request, endpoint Endpoint, frame []byte, m wire.Message, fault error,
) {
	s := h.useSession(w, endpoint, r.Header.Get(protocol.HeaderSession), m.ID)
	if s == nil {
		return
	}
	defer h.release(s)
	out := h.respond(w, r)
	defer h.finish(out)
	if isBatch(frame) {
		if s.conn.receiveBatch(r.Context(), frame, out) {
			out.answered.Wait()
			return
		}
	} else if x := s.conn.receive(r.Context(), m, fault, out); x != nil {
		h.serve(x, out)
		return
	} else if fault != nil {
		fail(w, http.StatusBadRequest, nil, protocol.Unreadable(fault))
		return
	}
	w.WriteHeader(http.StatusAccepted)
}

// postToEventSession takes a message of HTTP+SSE, whose reply goes on the GET stream.
func (h *HTTP) postToEventSession(w http.ResponseWriter, r *http.Request, endpoint Endpoint, frame []byte) {
	s := h.useSession(w, endpoint, r.URL.Query().Get(sessionQuery), nil)
	if s == nil {
		return
	}
	defer h.release(s)
	if s.conn.stream == nil {
		refuse(w, http.StatusBadRequest, "this session's id belongs in "+protocol.HeaderSession)
		return
	}
	s.conn.receiveFrame(r.Context(), frame, s.conn.stream)
	w.WriteHeader(http.StatusAccepted)
}
