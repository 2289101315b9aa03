package front

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"time"

	"github.com/writehold/writehold/internal/lib/budget"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

const (
	// maxSessions is the most sessions of one requester. Its longest idle one
	// makes way for a new one, since few hosts end theirs.
	maxSessions = 256
	// sessionIdle is how long a session lasts with no request and no stream.
	sessionIdle = 2 * time.Hour
	// silence is how long a host that has not hung up may be silent before it counts as absent.
	silence = 5 * time.Minute
	// reconnecting is how long a host has to open its stream again before it counts as having hung up.
	reconnecting = 10 * time.Second
	// sessionQuery names the session in the POST address of HTTP+SSE.
	sessionQuery = "sessionId"
)

// An httpSession is a conn that HTTP requests find by its id. HTTP's lock guards it.
type httpSession struct {
	id        string
	conn      *conn
	users     int // HTTP requests being handled
	idleSince time.Time
	hungUp    bool // its stream has closed, and the host has sent nothing since
}

func (s *httpSession) useLocked() {
	s.users++
	s.hungUp = false
	s.conn.absentFrom.Store(0)
}

// newSession returns a session that is in use, or answers why it cannot. With
// a handshake it is one that another replica has initialized.
func (h *HTTP) newSession(w http.ResponseWriter, id string, c *conn, handshake wire.Object) *httpSession {
	if h.options.Replicas != nil && c.stream == nil {
		c.passOn = func(m wire.Message) { h.passOn(id, m.Append(nil)) }
	}
	h.mu.Lock()
	s, closed := h.sessions[id], h.closed // two requests may come for one session at once
	room := !closed && (s != nil || h.makeRoomLocked(c.Endpoint))
	if room && s == nil {
		s = &httpSession{id: id, conn: c}
		c.end = func() { h.endIdleSession(s) }
		if handshake != nil {
			c.resume(handshake)
		}
		h.sessions[id] = s
	}
	if room {
		s.useLocked()
	}
	h.mu.Unlock()
	switch {
	case closed:
		refuse(w, http.StatusServiceUnavailable, "the gateway is shutting down")
	case !room:
		refuse(w, http.StatusTooManyRequests, fmt.Sprintf("this agent has reached the limit of %d active sessions; end one with DELETE", maxSessions))
	default:
		return s
	}
	return nil
}

// makeRoomLocked ends an idle session if the requester, or the gateway, has as many as it may.
func (h *HTTP) makeRoomLocked(endpoint Endpoint) bool {
	own := 0
	for _, s := range h.sessions {
		if s.conn.Requester == endpoint.Requester {
			own++
		}
	}
	if own < maxSessions && (len(h.sessions) < h.options.MaxSessions || h.options.MaxSessions == 0) {
		return true
	}
	var idlest *httpSession
	for _, s := range h.sessions {
		mayEnd := s.users == 0 && (own < maxSessions || s.conn.Requester == endpoint.Requester)
		if mayEnd && (idlest == nil || s.idleSince.Before(idlest.idleSince)) {
			idlest = s
		}
	}
	if idlest != nil {
		h.dropLocked(idlest)
	}
	return idlest != nil
}

// useSession finds a session, or answers why it cannot. Another requester's or
// another path's looks like one that does not exist.
func (h *HTTP) useSession(w http.ResponseWriter, endpoint Endpoint, id string, requestID wire.Value) *httpSession {
	if id == "" {
		fail(w, http.StatusBadRequest, requestID, protocol.Failure(wire.CodeInvalidRequest,
			"send the "+protocol.HeaderSession+" that initialize returned, or a single request of revision "+protocol.Modern))
		return nil
	}
	h.mu.Lock()
	s := h.sessions[id]
	found := s != nil && s.conn.Endpoint == endpoint
	if found {
		s.useLocked()
	}
	h.mu.Unlock()
	if found {
		return s
	}
	if handshake := h.handshakeIn(id, endpoint); handshake != nil {
		return h.newSession(w, id, h.core.newConn(endpoint, ""), handshake)
	}
	// Not JSON-RPC, which some hosts would take as the request's own error
	// and then keep the session.
	http.Error(w, "session not found; send initialize again", http.StatusNotFound)
	return nil
}

func (h *HTTP) release(s *httpSession) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s.users--
	s.idleSince = time.Now()
	switch {
	case s.users > 0:
	case s.hungUp:
		s.conn.absentFrom.Store(s.idleSince.Add(reconnecting).Unix())
	default:
		s.conn.absentFrom.Store(s.idleSince.Add(silence).Unix())
	}
}

// endIdleSession spares a session whose host has come back.
func (h *HTTP) endIdleSession(s *httpSession) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if s.users == 0 && h.sessions[s.id] == s {
		h.dropLocked(s)
	}
}

func (h *HTTP) endSession(s *httpSession) {
	h.mu.Lock()
	delete(h.sessions, s.id)
	h.mu.Unlock()
	s.conn.close()
}

func (h *HTTP) dropLocked(s *httpSession) {
	delete(h.sessions, s.id)
	go s.conn.close()
}

func (h *HTTP) statelessConn(endpoint Endpoint) *conn {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.stateless[endpoint]
	if s == nil {
		s = &httpSession{conn: h.core.newConn(endpoint, "")}
		s.conn.closed = h.closed
		h.stateless[endpoint] = s
	}
	s.idleSince = time.Now()
	return s.conn
}

func (h *HTTP) delete(w http.ResponseWriter, r *http.Request, endpoint Endpoint) {
	id := r.Header.Get(protocol.HeaderSession)
	if id == "" {
		notAllowed(w)
	} else if s := h.useSession(w, endpoint, id, nil); s != nil {
		h.deleteSession(id)
		h.passOn(id, nil)
		w.WriteHeader(http.StatusNoContent)
	}
}

func (h *HTTP) get(w http.ResponseWriter, r *http.Request, endpoint Endpoint) {
	id, version := r.Header.Get(protocol.HeaderSession), r.Header.Get(protocol.HeaderVersion)
	switch full := budget.From(r.Context()).Admit(); {
	case !acceptsEvents(r.Header), id == "" && version != "" && version != eventSessionVersion:
		notAllowed(w)
	case full != nil:
		refuseOverloaded(w, wire.Message{}, full)
	case id == "":
		h.serveEventSession(w, r, endpoint)
	default:
		h.serveSessionStream(w, r, endpoint, id)
	}
}

// serveSessionStream carries what is sent to a session outside any request.
func (h *HTTP) serveSessionStream(w http.ResponseWriter, r *http.Request, endpoint Endpoint, id string) {
	s := h.useSession(w, endpoint, id, nil)
	if s == nil {
		return
	}
	defer h.release(s)
	session := s.conn.legacy.Load()
	if session == nil {
		refuse(w, http.StatusBadRequest, "this session is not initialized")
		return
	}
	out := h.respond(w, r)
	defer h.finish(out)
	out.sendKeepAlive()
	defer session.attach(out)()
	select {
	case <-r.Context().Done():
	case <-session.ctx.Done():
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	s.hungUp = true
}

// eventSessionVersion is the revision whose transport is HTTP+SSE.
const eventSessionVersion = "2024-11-05"

// serveEventSession serves HTTP+SSE: the session lasts as long as this stream.
func (h *HTTP) serveEventSession(w http.ResponseWriter, r *http.Request, endpoint Endpoint) {
	out := h.respond(w, r)
	defer h.finish(out)
	box := newOutbox(eventFraming, out.writeEvents)
	c := h.core.newConn(endpoint, "")
	c.stream = box
	s := h.newSession(w, rand.Text(), c, nil)
	if s == nil {
		return
	}
	defer h.endSession(s)
	box.postText("event: endpoint\ndata: " + r.URL.EscapedPath() + "?" + sessionQuery + "=" + s.id + "\n\n")
	out.setStream(box)
	select {
	case <-r.Context().Done():
	case <-h.core.ending:
	}
}
