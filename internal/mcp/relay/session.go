package relay

import (
	"cmp"
	"context"
	"os"
	"slices"
	"sync"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/front"
	"github.com/writehold/writehold/internal/mcp/gated"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// A session is what the single and the merged endpoint have in common: one
// host's hold on its links.
type session struct {
	relay   *Relay
	peer    front.Peer
	closing sync.Once

	hostOnce              sync.Once
	hostName, hostVersion string

	mu    sync.Mutex
	links []*link
	holds int // one until Close, and one for each request being served
}

// link returns the session's link to a server. Call it between enter and exit.
func (s *session) link(server string) (*link, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.links, func(l *link) bool { return l.server == server }); i >= 0 {
		return s.links[i], nil
	}
	l, err := s.relay.acquire(server, &s.peer)
	if err != nil {
		return nil, err
	}
	s.links = append(s.links, l)
	if s.peer.Host != nil {
		l.join(s)
	}
	return l, nil
}

// frozen says why the session gets nothing of a server, if its reads are frozen. A link
// of its own would refuse by itself, but one that all requesters share cannot tell who asks.
func (s *session) frozen(server string) error {
	refusal := s.relay.servers.Gate.ReadsFrozen(s.peer.Requester, server)
	if refusal != nil && refusal.Code == call.CodeFrozen {
		return gated.Unoffered(server, refusal)
	}
	return nil
}

// enter keeps the links open until exit, even if the session is closed.
func (s *session) enter() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.holds++
}

// Close lets go of the links once no request is being served.
func (s *session) Close() { s.closing.Do(s.exit) }

func (s *session) exit() {
	s.mu.Lock()
	s.holds--
	if s.holds > 0 {
		s.mu.Unlock()
		return
	}
	links := s.links
	s.links = nil
	s.mu.Unlock()
	for _, l := range links {
		if s.peer.Host != nil {
			l.leave(s)
		}
		s.relay.release(l)
	}
	if s.peer.Host != nil {
		s.relay.merged.Delete(s)
	}
}

// Notify passes a host's notification to the servers that the session uses.
func (s *session) Notify(ctx context.Context, method string, params wire.Object) {
	s.enter()
	defer s.exit()
	s.mu.Lock()
	links := slices.Clone(s.links)
	s.mu.Unlock()
	for _, l := range links {
		if method == protocol.RootsChanged {
			if l.shared {
				continue
			}
			l.preferRoots(s)
		}
		switch {
		case s.peer.Server == "" && l.greeting.Load() == nil: // one that never answered would hold up the rest
		case method == protocol.RootsChanged:
			l.gated.NotifyRootsChanged(ctx, params)
		default:
			l.gated.Notify(ctx, s.origin(ctx, &protocol.Request{Params: params}), method, params)
		}
	}
}

// announce tells the host to list again whatever its endpoint offered.
func (s *session) announce() {
	s.peer.Host.Notify(toolsChanged, nil)
	if s.peer.Server == "" {
		s.peer.Host.Notify(promptsChanged, nil)
		s.peer.Host.Notify(resourcesChanged, nil)
	}
}

func (s *session) call(ctx context.Context, l *link, tool string, r *protocol.Request) protocol.Reply {
	l.fetchRoots(ctx, r)
	return l.gated.Call(ctx, s.origin(ctx, r), tool, l.prepare(r))
}

func (s *session) forward(ctx context.Context, l *link, r *protocol.Request) protocol.Reply {
	return l.gated.Forward(ctx, s.origin(ctx, r), l.prepare(r))
}

// forwardResource is forward for a request that may start or end a subscription to what the host calls uri.
func (s *session) forwardResource(ctx context.Context, l *link, uri string, r *protocol.Request) protocol.Reply {
	switch r.Method {
	case "resources/subscribe":
		return l.subscribe(ctx, subscriber{s, uri}, r)
	case "resources/unsubscribe":
		return l.unsubscribe(ctx, subscriber{s, uri}, r)
	}
	return s.forward(ctx, l, r)
}

// isOwnTool reports whether the name is one that no server's tool may have.
func isOwnTool(name string) bool { return name == gated.WaitToolName || name == gated.SubmitToolName }

// callOwn serves writehold's own tools, for calls to the servers that this endpoint serves.
func (s *session) callOwn(ctx context.Context, r *protocol.Request, serves func(server string) bool) protocol.Reply {
	serve, submits := s.relay.servers.Wait, r.Params.Text("name") == gated.SubmitToolName
	if submits {
		serve = s.relay.servers.Submit
	}
	return serve(ctx, s.origin(ctx, r), r, func(server string) *gated.Link {
		if !serves(server) {
			return nil
		}
		l, err := s.link(server)
		if err != nil {
			return nil
		}
		if submits {
			l.fetchRoots(ctx, r)
		}
		l.prepare(r)
		return l.gated
	})
}

// prepare keeps a host's roots from a shared server.
func (l *link) prepare(r *protocol.Request) *protocol.Request {
	if !l.used.Load() {
		l.used.Store(true)
	}
	if l.shared && declaresRoots(r.Client) {
		client := *r.Client
		client.Capabilities = client.Declared().Without("roots").Value()
		r.Client = &client
	}
	return r
}

// toolsResult lists the tools, and writehold's own after them. What is listed
// depends on who asks, so no shared cache may keep it.
func toolsResult(rest wire.Object, offered []gated.Tool) protocol.Reply {
	var tools []wire.Value
	for _, tool := range offered {
		tools = append(tools, tool.Definition.Value())
	}
	if slices.ContainsFunc(offered, func(tool gated.Tool) bool { return tool.Stages != "" }) {
		tools = append(tools, gated.SubmitTool.Value())
	}
	if rest.Get("cacheScope") != nil {
		rest = rest.With("cacheScope", wire.String("private"))
	}
	list := wire.Array(append(tools, gated.WaitTool.Value())...)
	return protocol.Reply{Result: append(wire.Single("tools", list), rest.Without("tools", "nextCursor")...)}
}

var unknownCursor = protocol.Failure(wire.CodeInvalidParams, "unknown cursor: the whole list is on the first page")

// withText sets a string member, and leaves its bytes alone if it has that text.
func withText(object wire.Object, name, text string) wire.Object {
	if object.Text(name) == text {
		return object
	}
	return object.With(name, wire.String(text))
}

func (s *session) origin(ctx context.Context, r *protocol.Request) call.Origin {
	s.hostOnce.Do(func() {
		info := wire.ObjectOf(s.peer.Client.Info)
		s.hostName, s.hostVersion = info.Text("name"), info.Text("version")
	})
	onStdio := s.peer.RunID != ""
	from := call.Origin{Requester: s.peer.Requester, RunID: s.peer.RunID}
	if !onStdio {
		from = s.relay.servers.Gate.OriginOf(ctx, s.peer.Requester)
	}
	from.Host = hostIDs(r.Params.Object("_meta"), onStdio)
	from.Host.Name, from.Host.Version = s.hostName, s.hostVersion
	return from
}

// hostIDs finds the ids that Claude Code and Codex put in a request's _meta.
func hostIDs(meta wire.Object, onStdio bool) call.Host {
	if id := meta.Text("claudecode/toolUseId"); id != "" {
		host := call.Host{Call: id}
		// Claude Code names its conversation only to the processes that it starts. A
		// `serve`, or another host, started from its shell merely inherits the name.
		if onStdio {
			host.Conversation = os.Getenv("CLAUDE_CODE_SESSION_ID")
		}
		return host
	}
	turn := meta.Object("x-codex-turn-metadata")
	return call.Host{
		Conversation: cmp.Or(meta.Text("threadId"), turn.Text("thread_id"), meta.Text("sessionId"), turn.Text("session_id")),
		Call:         meta.Text("callId"),
		ParentRun:    turn.Text("parent_thread_id"),
	}
}
