package relay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/gated"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// merged is a session with every server in the policy.
type merged struct{ session }

// An answer is one server's part of a merged answer.
type answer[T any] struct {
	server string
	value  T
	err    error
}

// askAll asks every server at once, and returns the answers in the order of their names.
func askAll[T any](s *merged, ask func(*link) (T, error)) []answer[T] {
	servers := s.relay.servers.Names()
	if s.peer.Host != nil {
		s.relay.merged.Store(&s.session, servers)
	}
	answers := make([]answer[T], len(servers))
	var asking sync.WaitGroup
	for i, server := range servers {
		asking.Go(func() {
			a := &answers[i]
			l, err := s.link(server)
			a.server, a.err = server, cmp.Or(err, s.frozen(server))
			if a.err == nil {
				a.value, a.err = ask(l)
			}
		})
	}
	asking.Wait()
	return answers
}

// announceServers tells merged sessions when the policy gains or loses a server.
func (r *Relay) announceServers() {
	servers := r.servers.Names()
	for key, known := range r.merged.Range {
		if slices.Equal(known.([]string), servers) {
			continue
		}
		s := key.(*session)
		s.enter()
		r.merged.Store(s, servers)
		for _, server := range servers {
			_, _ = s.link(server) // to hear from it; a failure shows when the host lists
		}
		s.announce()
		s.exit()
	}
}

// mergedCapabilities has everything, since any server may yet arrive.
var mergedCapabilities = wire.Object{
	{Name: "tools", Value: wire.Value(`{"listChanged":true}`)},
	{Name: "prompts", Value: wire.Value(`{"listChanged":true}`)},
	{Name: "resources", Value: wire.Value(`{"listChanged":true,"subscribe":true}`)},
	{Name: "completions", Value: wire.Value(`{}`)},
	{Name: "logging", Value: wire.Value(`{}`)},
}

// awaitedCapabilities stand in for those of a server that has not answered. Its
// tools may need tasks, and capabilities cannot be announced later.
var awaitedCapabilities = wire.Single("tasks", wire.Value(`{"list":{},"cancel":{},"requests":{"tools":{"call":{}}}}`))

// mergedExtensions are those that need no method of their own routed.
var mergedExtensions = []string{"io.modelcontextprotocol/ui", protocol.TasksExtension}

func (s *merged) Greeting(ctx context.Context) *protocol.Greeting {
	s.enter()
	defer s.exit()
	offered := mergedCapabilities
	var sections []string
	for _, a := range askAll(s, func(l *link) (*protocol.Greeting, error) { return l.awaitGreeting(ctx) }) {
		if a.err == errSlow {
			a.err = fmt.Errorf("the server %q has not answered yet; its tools will be announced when it does", a.server)
		}
		if a.err != nil {
			sections = append(sections, a.err.Error())
			offered = s.withOptional(offered, awaitedCapabilities)
			continue
		}
		if a.value.Instructions != "" {
			label := fmt.Sprintf("# Server %q (names that begin %s)", a.server, prefix(a.server)+separator)
			sections = append(sections, label+"\n\n"+a.value.Instructions)
		}
		offered = s.withOptional(offered, a.value.Capabilities)
	}
	return &protocol.Greeting{Version: s.peer.Client.Version, Capabilities: offered, Info: s.relay.ownInfo(), Instructions: strings.Join(sections, "\n\n")}
}

// withOptional adds the tasks and extensions that one server has.
func (s *merged) withOptional(offered, server wire.Object) wire.Object {
	if tasks := server.Get("tasks"); tasks != nil && !s.peer.Client.IsModern() {
		offered = offered.With("tasks", tasks)
	} else if tasks != nil {
		offered = protocol.WithExtension(offered, protocol.TasksExtension, wire.Value("{}"))
	}
	for _, name := range mergedExtensions {
		if settings := server.Object("extensions").Get(name); settings != nil {
			offered = protocol.WithExtension(offered, name, settings)
		}
	}
	return offered
}

func (s *merged) LegacyOnly(context.Context) bool { return false }

func (s *merged) Info() wire.Value { return s.relay.ownInfo() }

func (s *merged) InputSchema(ctx context.Context, name string) wire.Value {
	s.enter()
	defer s.exit()
	if l, tool := s.routeTool(ctx, name); l != nil && s.frozen(l.server) == nil {
		return l.gated.Definition(ctx, tool).Get("inputSchema")
	}
	return nil
}

func (s *merged) Serve(ctx context.Context, r *protocol.Request) protocol.Reply {
	s.enter()
	defer s.exit()
	if strings.HasSuffix(r.Method, "/list") && r.Params.Text("cursor") != "" {
		return unknownCursor
	}
	switch r.Method {
	case "tools/call":
		return s.callTool(ctx, r)
	case "tools/list":
		return s.listTools(ctx)
	case "prompts/list":
		return s.listPrompts(ctx)
	case "prompts/get":
		return s.getPrompt(ctx, r)
	case "resources/list":
		return s.listResources(ctx, resourceList)
	case "resources/templates/list":
		return s.listResources(ctx, templateList)
	case "resources/read", "resources/subscribe", "resources/unsubscribe":
		return s.serveResource(ctx, r)
	case "completion/complete":
		return s.complete(ctx, r)
	case "logging/setLevel":
		return s.setLevel(ctx, r)
	}
	return protocol.Failure(wire.CodeMethodNotFound, "Method not found: the merged endpoint cannot tell which server it is for; use the server's own endpoint")
}

// linkFor returns the link to the server that has the prefix, or nil.
func (s *merged) linkFor(wanted string) (l *link) {
	if server, ok := ownerOf(wanted, s.relay.servers.Names()); ok {
		l, _ = s.link(server)
	}
	return l
}

// route finds a merged name in its server's table. A name that is not there,
// but is what the server would call it, is passed on too: the gate can say
// whether it is untrusted, changed, hidden or unknown.
func (s *merged) route(name string, table func(*link) map[string]string) (_ *link, own string) {
	prefix, rest, _ := strings.Cut(name, separator)
	l := s.linkFor(prefix)
	if l == nil {
		return nil, ""
	}
	if s.frozen(l.server) != nil {
		return l, rest // for the gate to refuse
	}
	if own, listed := table(l)[name]; listed {
		return l, own
	}
	if _, plain := mergedName(prefix, rest); plain {
		return l, rest
	}
	return nil, ""
}

func (s *merged) routeTool(ctx context.Context, name string) (_ *link, tool string) {
	return s.route(name, func(l *link) map[string]string { return l.toolNames(ctx) })
}

func (s *merged) callTool(ctx context.Context, r *protocol.Request) protocol.Reply {
	name := r.Params.Text("name")
	if isOwnTool(name) {
		return s.callOwn(ctx, r, s.relay.Serves)
	}
	if l, tool := s.routeTool(ctx, name); l != nil {
		return s.call(ctx, l, tool, r)
	}
	prefix, _, _ := strings.Cut(name, separator)
	if server, ok := ownerOf(prefix, s.relay.servers.Names()); ok {
		if _, err := s.link(server); isOverloaded(err) {
			return protocol.Overloaded(err.Error())
		}
	}
	return s.relay.servers.Unrouted(s.origin(ctx, r), name)
}

func (s *merged) listTools(ctx context.Context) protocol.Reply {
	var tools []gated.Tool
	for _, a := range askAll(s, func(l *link) (*toolTable, error) { return l.awaitTools(ctx) }) {
		if a.err != nil {
			continue
		}
		prefix := prefix(a.server)
		for _, tool := range a.value.tools {
			if name, _ := mergedName(prefix, tool.Name); a.value.own[name] == tool.Name {
				tool.Definition = qualifyApp(a.server, tool.Definition).With("name", wire.String(name))
				tools = append(tools, tool)
			}
		}
	}
	return toolsResult(nil, tools)
}

// setLevel succeeds whatever the servers say: the host cannot act on one's refusal.
func (s *merged) setLevel(ctx context.Context, r *protocol.Request) protocol.Reply {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	askAll(s, func(l *link) (protocol.Reply, error) {
		greeting, err := l.awaitGreeting(ctx)
		if err != nil || greeting.Capabilities.Get("logging") == nil {
			return protocol.Reply{}, err
		}
		own := *r
		s.forward(ctx, l, &own).GiveReceipt(true)
		return protocol.Empty, nil
	})
	return protocol.Empty
}

// withParam leaves r alone, since front knows a parked request by its params.
func withParam(r *protocol.Request, name string, value wire.Value) *protocol.Request {
	changed := *r
	changed.Params = r.Params.With(name, value)
	return &changed
}

// Withheld makes merged a front.Withholder. It is not told which server a result came from, so any will do.
func (s *merged) Withheld() error {
	for _, server := range s.relay.servers.Names() {
		if err := s.frozen(server); err != nil {
			return err
		}
	}
	return nil
}
