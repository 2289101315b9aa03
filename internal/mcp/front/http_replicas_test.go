package front

import (
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/store/statekey"
)

func TestASessionGoesOnAtAnotherReplica(t *testing.T) {
	bubble(t, "for its own requester and path, until it is deleted", func(t *testing.T) {
		key, _ := statekey.New(make([]byte, statekey.Size))
		backend := newFake(nil)
		first, second := startHTTP(t, newFake(nil)), startHTTP(t, backend)
		for from, to := range map[*HTTP]*HTTP{first.HTTP: second.HTTP, second.HTTP: first.HTTP} {
			from.options.Replicas = &Replicas{Seal: key.Seal, Open: key.Open, Tell: func(message []byte) error {
				to.Hear(message)
				return nil
			}}
		}
		id := first.post(request(0, "initialize", `{"protocolVersion":"2025-06-18","capabilities":{"roots":{}},
			"clientInfo":{"name":"host","version":"1","icons":[{"src":"`+strings.Repeat("x", 2*maxHandshake)+`"}]}}`)).Header().Get(protocol.HeaderSession)
		session, call := protocol.HeaderSession+": "+id, request(1, "tools/call", `{"name":"t"}`)

		want(t, second.post(call, session, "Authorization: Bearer two"), 404)
		want(t, second.do(t.Context(), "POST /mcp/b", call, session), 404)
		want(t, second.post(call, session+"AAAA"), 404)
		want(t, second.post(call, session), 200)
		backend.wantServed(t, 1)
		if client := backend.requests[0].Client; client.Version != "2025-06-18" || string(client.Capabilities) != `{"roots":{}}` || len(id) > maxHandshake {
			t.Errorf("the second replica has %s and %s, from an id of %d bytes", client.Version, client.Capabilities, len(id))
		}
		want(t, second.do(t.Context(), "DELETE /mcp/a", "", session), 204)
		want(t, first.post(call, session), 404)
		want(t, second.post(call, session), 404)
	})
}
