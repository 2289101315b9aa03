package upstream

import (
	"context"

	"github.com/writehold/writehold/changetoken"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// sendRound sends one of k's requests, with a change token of its own if k has them.
func (c *Conn) sendRound(ctx context.Context, k *call, x *exchange, round int) (protocol.Reply, error) {
	if sign := k.request.ChangeToken; sign != nil {
		token, err := sign(round)
		if err != nil {
			return protocol.Reply{}, failed(false, err)
		}
		// A server that quotes its request must not hand the token to the host. Ctx ends with the call.
		context.AfterFunc(ctx, c.session.options.Held.Hold(token))
		if _, local := c.transport.(*stdio); local {
			x.message.Params = withMeta(x.message.Params, wire.Single(changetoken.MetaKey, wire.String(token)))
		} else {
			x.changeToken = token
		}
	}
	return c.roundTrip(ctx, x)
}
