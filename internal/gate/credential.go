package gate

import (
	"context"
	"net/http"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/upstream"
	"github.com/writehold/writehold/internal/secret/lease"
)

// WatchAgents has an HTTP server tell the gate who its agents run as.
func (g *Gate) WatchAgents(server *http.Server) {
	g.reach.Watch(server, func() bool {
		snapshot, err := g.authority.Current()
		return err != nil || snapshot.File.HasCredentials()
	})
}

// credential returns where c gets a credential of its own, or nil if it goes
// with the read credential. A call whose class has changed since it was held
// gets the lesser of the two.
func (a *attempt) credential(c *call.Call) *lease.Source {
	sources := a.route.instance.Credentials
	if sources.Write == nil && sources.Stage == nil {
		return nil
	}
	switch today, _ := a.tool.ClassOf(a.arguments); {
	case c.Class == call.Read || today == call.Read:
		return nil
	case c.Class == call.Stage || today == call.Stage:
		return sources.Stage
	}
	return sources.Write
}

// checkPin makes sure that a connection which was opened for this call offers
// the definition that the call was judged under.
func (a *attempt) checkPin(ctx context.Context, conn *upstream.Conn) *call.Refusal {
	list, err := catalog.List(ctx, conn, a.link.options.Client)
	if err != nil {
		return call.Refuse(call.CodeUpstreamUnavailable, "the server did not list its tools").Because(err)
	}
	snapshot, err := a.link.gate.authority.Current() // the route's may be older than a pin made at first sight
	if err != nil {
		return storeFailure(err)
	}
	changed := call.Refuse(call.CodeDefinitionChanged, "with the call's own credential, the server does not offer the definition that was reviewed")
	refusal := changed
	definitions, _ := catalog.Parse(list.Tools) // one that cannot be pinned is not offered
	for _, offered := range definitions {
		if offered.Name != a.call.Tool {
			continue
		}
		t, err := catalog.Compare(a.link.gate.store, snapshot, a.call.Server, offered)
		if err != nil {
			return storeFailure(err)
		}
		if t.Status != catalog.Pinned || t.Pin.Digest != a.pinned.Pin.Digest {
			return changed
		}
		refusal = nil
	}
	return refusal
}
