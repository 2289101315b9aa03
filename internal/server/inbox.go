package server

import (
	"context"
	"fmt"

	"github.com/writehold/writehold/internal/ui/inbox"
)

// The values of --inbox that are not addresses.
const InboxOff, InboxAuto = "off", "auto"

// Inbox says where a gateway serves the web inbox.
type Inbox struct{ inbox.Endpoint }

// Check refuses an address at which the inbox would not be safe, and normalizes Origin.
func (i *Inbox) Check() error {
	endpoint := i.Endpoint
	switch i.Address {
	case InboxOff:
		return nil
	case InboxAuto:
		endpoint.Address = "localhost:0"
	}
	if err := endpoint.Check(); err != nil {
		return FlagError("--inbox: " + err.Error())
	}
	i.Origin = endpoint.Origin
	return nil
}

// serveInbox serves the inbox until stop is called. Gateways that hosts start
// take turns at one address; under `serve` the address has to be free now.
func (g *gateway) serveInbox(ctx context.Context) (stop func(), err error) {
	endpoint := g.Inbox.Endpoint
	if _, unusable := g.authority.Current(); endpoint.Address == InboxOff || unusable != nil {
		return func() {}, nil
	}
	if endpoint.Address == InboxAuto {
		endpoint.Address = inbox.Home(g.store).Address
	}
	if !g.serving {
		return Background(ctx, func(ctx context.Context) { inbox.TakeTurn(ctx, g.approvals(), endpoint, g.Warn) }), nil
	}
	site, err := inbox.Listen(endpoint)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --inbox", err)
	}
	g.Warn("the inbox is at " + site.Origin)
	return Background(ctx, func(ctx context.Context) { inbox.Host(ctx, g.approvals(), site, g.Warn) }), nil
}
