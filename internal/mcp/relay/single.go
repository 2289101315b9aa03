package relay

import (
	"cmp"
	"context"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// single is a session with one server, whose names are unchanged.
type single struct{ session }

func (s *single) greet(ctx context.Context) (*link, *protocol.Greeting, error) {
	s.enter()
	defer s.exit()
	l, err := s.link(s.peer.Server)
	if err = cmp.Or(err, s.frozen(s.peer.Server)); err != nil {
		return nil, nil, err
	}
	greeting, err := l.greet(ctx)
	return l, greeting, err
}

func (s *single) Greeting(ctx context.Context) *protocol.Greeting {
	_, own, err := s.greet(ctx)
	if err != nil {
		own = &protocol.Greeting{Version: s.peer.Client.Version, Instructions: err.Error()}
	}
	greeting := *own
	if greeting.Info == nil {
		greeting.Info = s.relay.ownInfo()
	}
	// Pins and policy change the list even if the server never does.
	tools := greeting.Capabilities.Object("tools").With("listChanged", wire.Bool(true))
	greeting.Capabilities = greeting.Capabilities.With("tools", tools.Value())
	return &greeting
}

func (s *single) LegacyOnly(ctx context.Context) bool {
	if settings, _ := s.relay.servers.Entry(s.peer.Server); settings.Bridge {
		return false
	}
	if s.relay.knownLegacy(s.peer.Server, s.peer.Requester) {
		return true
	}
	l, greeting, err := s.greet(ctx)
	if err != nil || greeting.IsModern() {
		return false
	}
	l.probed.Store(true)
	return true
}

func (s *single) Info() wire.Value {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.links {
		if greeting := l.greeting.Load(); greeting != nil && greeting.Info != nil {
			return greeting.Info
		}
	}
	return s.relay.ownInfo()
}

func (s *single) InputSchema(ctx context.Context, tool string) wire.Value {
	s.enter()
	defer s.exit()
	l, err := s.link(s.peer.Server)
	if err != nil || isOwnTool(tool) || s.frozen(l.server) != nil {
		return nil
	}
	return l.gated.Definition(ctx, tool).Get("inputSchema")
}

func (s *single) Serve(ctx context.Context, r *protocol.Request) protocol.Reply {
	s.enter()
	defer s.exit()
	tool := r.Params.Text("name")
	if r.Method == "tools/call" && isOwnTool(tool) {
		return s.callOwn(ctx, r, func(server string) bool { return server == s.peer.Server })
	}
	l, err := s.link(s.peer.Server)
	if isOverloaded(err) {
		return protocol.Overloaded(err.Error())
	}
	if err != nil {
		if r.Method == "tools/call" {
			s.relay.servers.Unrouted(s.origin(ctx, r), tool) // for the record
		}
		return protocol.Failure(wire.CodeInternal, err.Error())
	}
	if l.greeting.Load() == nil && s.frozen(l.server) == nil {
		l.noteGreeting(ctx)
	}
	switch r.Method {
	case "tools/call":
		return s.call(ctx, l, tool, r)
	case "tools/list":
		return s.listTools(ctx, l, r)
	}
	return s.forwardResource(ctx, l, r.Params.Text("uri"), r)
}

func (s *single) listTools(ctx context.Context, l *link, r *protocol.Request) protocol.Reply {
	if r.Params.Text("cursor") != "" {
		return unknownCursor
	}
	if l.shared && s.frozen(l.server) != nil {
		return toolsResult(nil, nil)
	}
	l.prepare(r)
	pinned, err := l.gated.Tools(ctx)
	if err != nil {
		return toolsResult(nil, nil)
	}
	if l.greeting.Load() == nil {
		_, _ = l.greet(ctx) // it is up now, so this only notes its arrival
	}
	return toolsResult(l.gated.ListResult(), pinned)
}

// Withheld makes single a front.Withholder.
func (s *single) Withheld() error { return s.frozen(s.peer.Server) }
