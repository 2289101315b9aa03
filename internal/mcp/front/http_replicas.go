package front

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// Replicas is what lets a session that began on one replica go on at any other.
//
// The session's id carries its handshake, sealed for its Endpoint. What a host
// sends about a request that is under way is passed on to the replica that has it.
type Replicas struct {
	Seal func(label string, plain []byte) []byte
	Open func(label string, sealed []byte) ([]byte, error)
	// Tell has the other replicas Hear a message.
	Tell func(message []byte) error
}

const (
	// maxHandshake keeps an id well within the 8 KiB that proxies allow a header.
	maxHandshake = 3000
	// maxEnded is how many deleted sessions are remembered.
	maxEnded = 1 << 16
)

var idEncoding = base64.RawURLEncoding.Strict()

func sessionLabel(e Endpoint) string {
	return fmt.Sprintf("session %q", []string{e.Server, e.Requester.Agent, e.Requester.For})
}

// sessionID returns the id for a session that begins with these params.
func (h *HTTP) sessionID(endpoint Endpoint, initialize wire.Object) string {
	if h.options.Replicas == nil {
		return rand.Text()
	}
	handshake := initialize.Value()
	if len(handshake) > maxHandshake { // icons, most likely
		info := initialize.Object("clientInfo")
		handshake = wire.Single("protocolVersion", wire.String(initialize.Text("protocolVersion"))).
			With("capabilities", initialize.Object("capabilities").Value()).
			With("clientInfo", protocol.Info(info.Text("name"), info.Text("version"))).Value()
	}
	if len(handshake) > maxHandshake {
		return rand.Text() // good on this replica alone
	}
	return idEncoding.EncodeToString(h.options.Replicas.Seal(sessionLabel(endpoint), handshake))
}

// handshakeIn returns what sessionID was given, or nil if the id is not one of this Endpoint's or was deleted.
func (h *HTTP) handshakeIn(id string, endpoint Endpoint) wire.Object {
	sealed, err := idEncoding.DecodeString(id)
	if h.options.Replicas == nil || err != nil {
		return nil
	}
	plain, err := h.options.Replicas.Open(sessionLabel(endpoint), sealed)
	h.mu.Lock()
	defer h.mu.Unlock()
	if _, ended := h.ended[shortID(id)]; err != nil || ended {
		return nil
	}
	return wire.ObjectOf(plain)
}

// shortID is the random part of an id.
func shortID(id string) string { return strings.Clone(id[:min(len(id), 32)]) }

// resume opens the legacy session of a conn whose initialize went to another replica.
func (c *conn) resume(handshake wire.Object) {
	s := newLegacySession(c, handshake)
	s.initialized = true
	c.legacy.Store(s)
	go func() {
		s.negotiate(s.ctx)
		s.open()
	}()
}

// passOn gives the other replicas a message of a session, or with nil its end.
// If that fails they are as if the network had lost it.
func (h *HTTP) passOn(id string, message []byte) {
	if h.options.Replicas != nil {
		_ = h.options.Replicas.Tell(append([]byte(id+" "), message...))
	}
}

// Hear takes what another replica was told.
func (h *HTTP) Hear(message []byte) {
	id, frame, _ := strings.Cut(string(message), " ")
	if frame == "" {
		h.deleteSession(id)
		return
	}
	h.mu.Lock()
	s := h.sessions[id]
	h.mu.Unlock()
	if m, err := wire.Parse([]byte(frame)); s != nil && err == nil {
		s.conn.handleNonRequest(m, nil)
	}
}

// deleteSession ends a session here, and keeps its id from opening it again.
func (h *HTTP) deleteSession(id string) {
	h.mu.Lock()
	s := h.sessions[id]
	if h.options.Replicas != nil && len(h.ended) < maxEnded {
		h.ended[shortID(id)] = time.Now()
	}
	h.mu.Unlock()
	if s != nil {
		h.endSession(s)
	}
}
