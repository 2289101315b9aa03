package gated

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/policy"
)

// A Tool is a definition that may be shown to a model.
type Tool struct {
	Name       string
	Definition wire.Object
	Stages     string // the tool whose calls it stages, if it is writehold's own
	digest     string
}

// shown is what hosts were last told of a link, so that they hear when it changes.
type shown struct {
	mu    sync.Mutex
	asked bool
	tools []Tool
	rest  wire.Object
}

// Greeting returns what the server says of itself, with its pinned instructions.
func (l *Link) Greeting(ctx context.Context) (*protocol.Greeting, error) {
	greeting, refusal := l.greeting(ctx)
	if refusal != nil {
		l.shown.note(nil, nil)
		return nil, l.explain(refusal)
	}
	return greeting, nil
}

func (l *Link) greeting(ctx context.Context) (*protocol.Greeting, *call.Refusal) {
	r, refusal := l.resolve()
	if refusal != nil {
		return nil, refusal
	}
	conn, refusal := r.connect(ctx)
	if refusal != nil {
		return nil, refusal
	}
	greeting := *conn.Greeting()
	pinned, err := r.catalog.Instructions(r.snapshot, greeting.Instructions)
	if err != nil {
		return nil, gate.StoreFailure(err)
	}
	greeting.Instructions, greeting.Result = pinned, withoutLookalikes(greeting.Result, "instructions")
	if pinned != "" {
		greeting.Result = greeting.Result.With("instructions", wire.String(pinned))
	} else if string(greeting.Result.Get("instructions")) != `""` {
		greeting.Result = greeting.Result.Without("instructions")
	}
	return &greeting, nil
}

// explain tells a host why it gets nothing of the server.
func (l *Link) explain(refusal *call.Refusal) error { return Unoffered(l.options.Server, refusal) }

// Unoffered is explain for any server.
func Unoffered(server string, refusal *call.Refusal) error {
	return fmt.Errorf("writehold cannot offer the server %q (%s): %w", server, refusal.Code, refusal)
}

// Tools returns the pinned definitions of the tools that may ever be called, in the server's order.
func (l *Link) Tools(ctx context.Context) ([]Tool, error) {
	tools, rest, refusal := l.visible(ctx, catalog.Now)
	l.shown.note(tools, rest)
	if refusal != nil {
		return nil, l.explain(refusal)
	}
	return tools, nil
}

// Definition returns one tool's pinned definition, or nil, without listing again if it can.
func (l *Link) Definition(ctx context.Context, name string) wire.Object {
	if staging, ok := l.stagingTool(ctx, name); ok {
		return staging.Definition
	}
	r, refusal := l.resolve()
	if refusal != nil {
		return nil
	}
	_, inventory, refusal := r.look(ctx, catalog.ForRead)
	if refusal != nil || inventory.Tool(name) == nil || inventory.Tool(name).Pin == nil {
		return nil
	}
	return inventory.Tool(name).Pin.Object
}

// ListResult returns the other members of the server's last tools/list result.
func (l *Link) ListResult() wire.Object {
	l.shown.mu.Lock()
	defer l.shown.mu.Unlock()
	return withoutLookalikes(l.shown.rest, "tools")
}

func (l *Link) visible(ctx context.Context, freshness catalog.Freshness) (tools []Tool, rest wire.Object, refusal *call.Refusal) {
	r, refusal := l.resolve()
	if refusal != nil {
		return nil, nil, refusal
	}
	_, inventory, refusal := r.look(ctx, freshness)
	// A model that sees the tools will call one, and hear how its person connects. But
	// pins that follow the server are whatever somebody else was offered, unreviewed.
	if LacksLogin(asError(refusal)) && !r.snapshot.Follows(l.options.Server) {
		if pinned, err := catalog.OfPins(l.gate.Store, r.snapshot, l.options.Server); err == nil {
			inventory, refusal = pinned, nil
		}
	}
	if refusal != nil {
		return nil, nil, refusal
	}
	for _, t := range inventory.Tools {
		if t.Pin == nil {
			continue
		}
		if governed := r.snapshot.Policy.Tool(l.options.Server, t.Pin.Name); l.offers(governed) {
			definition := withoutArgument(t.Pin.Object, governed.CallID)
			tools = append(tools, Tool{Name: t.Pin.Name, Definition: definition, digest: t.Pin.Digest + governed.CallID})
			if staging, ok := r.staging(l.options.Server, inventory, t.Pin.Name); ok {
				tools = append(tools, staging)
			}
		}
	}
	return tools, inventory.Rest, nil
}

// offers reports whether a call to the tool could ever pass on this link. One
// that all requesters share cannot go by anybody's autonomy.
func (l *Link) offers(tool *policy.Tool) bool {
	agent := l.options.Requester.Agent
	return !tool.NeverAllowed && (agent == "" || !tool.Beyond(agent))
}

// note remembers a listing and reports whether it differs from the one before.
func (s *shown) note(tools []Tool, rest wire.Object) (changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	changed = !slices.EqualFunc(s.tools, tools, func(a, b Tool) bool { return a.digest == b.digest })
	s.asked, s.tools, s.rest = true, tools, rest
	return changed
}

// review follows a change of policy, trust or pins: it stops a server that has
// lost its trust, and tells hosts if their tools are no longer the same.
func (l *Link) review(ctx context.Context) {
	l.shown.mu.Lock()
	asked := l.shown.asked
	l.shown.mu.Unlock()
	l.resolve()
	if !asked {
		return
	}
	if tools, rest, _ := l.visible(ctx, catalog.ForRead); l.shown.note(tools, rest) {
		l.notifyToolsChanged()
	}
}

// announce passes on a server's own word that its tools changed. It also looks
// at them, so that the alert does not wait for a host to ask.
func (l *Link) announce() {
	l.notifyToolsChanged()
	if l.looking.CompareAndSwap(false, true) {
		go func() {
			defer l.looking.Store(false)
			l.visible(context.Background(), catalog.ForRead)
		}()
	}
}

func (l *Link) notifyToolsChanged() {
	if l.options.Host != nil {
		l.options.Host.Notify("notifications/tools/list_changed", nil)
	}
}

// withoutArgument returns a tool's definition as a model is shown it, when
// writehold fills in the named argument. Its name may be empty.
func withoutArgument(definition wire.Object, name string) wire.Object {
	if name == "" {
		return definition
	}
	schema := definition.Object("inputSchema")
	if properties := schema.Object("properties"); properties != nil {
		schema = schema.With("properties", properties.Without(name).Value())
	}
	if required, err := wire.ParseArray(schema.Get("required")); err == nil {
		schema = schema.With("required", wire.Array(slices.DeleteFunc(required, func(v wire.Value) bool {
			text, _ := wire.Unquote(v)
			return text == name
		})...))
	}
	return definition.With("inputSchema", schema.Value())
}
