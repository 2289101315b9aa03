package relay

import (
	"context"

	"github.com/writehold/writehold/internal/mcp/front"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// attended is a session whose requests are traced, and waited for when the gate drains.
type attended struct {
	front.Session
	relay *Relay
}

func (s attended) Serve(ctx context.Context, r *protocol.Request) protocol.Reply {
	g := s.relay.servers.Gate
	awaited := g.Begin()
	reply := s.relay.options.Tracer.Serve(ctx, r, s.Session.Serve)
	switch served := reply; {
	case !awaited:
	case served.Receipt == nil && (!g.Draining() || r.Method != "tools/call"):
		g.End() // a receipt would slow every read
	default:
		reply.Receipt = func(received bool) {
			defer g.End()
			served.GiveReceipt(received)
		}
	}
	return reply
}
