package relay

import (
	"context"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

func promptNames(server string, prompts []wire.Object) map[string]string {
	return mergedNames(server, prompts, func(prompt wire.Object) string { return prompt.Text("name") })
}

func (s *merged) listPrompts(ctx context.Context) protocol.Reply {
	var prompts []wire.Value
	for _, a := range askAll(s, func(l *link) ([]wire.Object, error) { return s.list(ctx, l, promptList, true) }) {
		table := promptNames(a.server, a.value)
		for _, prompt := range a.value {
			if name, _ := mergedName(prefix(a.server), prompt.Text("name")); table[name] == prompt.Text("name") {
				prompts = append(prompts, prompt.With("name", wire.String(name)).Value())
			}
		}
	}
	return protocol.Reply{Result: wire.Single("prompts", wire.Array(prompts...))}
}

func (s *merged) routePrompt(ctx context.Context, name string) (_ *link, prompt string) {
	return s.route(name, func(l *link) map[string]string {
		prompts, _ := s.list(ctx, l, promptList, false)
		return promptNames(l.server, prompts)
	})
}

var unknownPrompt = protocol.Failure(wire.CodeInvalidParams, "no server has this prompt; use a name from prompts/list")

func (s *merged) getPrompt(ctx context.Context, r *protocol.Request) protocol.Reply {
	l, prompt := s.routePrompt(ctx, r.Params.Text("name"))
	if l == nil {
		return unknownPrompt
	}
	return s.forward(ctx, l, withParam(r, "name", wire.String(prompt)))
}

func (s *merged) complete(ctx context.Context, r *protocol.Request) protocol.Reply {
	ref := r.Params.Object("ref")
	var l *link
	var key, own string
	refusal := unknownPrompt
	if ref.Text("type") == "ref/prompt" {
		key = "name"
		l, own = s.routePrompt(ctx, ref.Text(key))
	} else {
		key = "uri"
		l, own, refusal = s.routeURI(ctx, ref.Text(key))
	}
	if l == nil {
		return refusal
	}
	if greeting := l.greeting.Load(); greeting != nil && greeting.Capabilities.Get("completions") == nil && greeting.Version > "2024-11-05" {
		return protocol.Reply{Result: wire.Single("completion", wire.Value(`{"values":[]}`))}
	}
	return s.forward(ctx, l, withParam(r, "ref", withText(ref, key, own).Value()))
}
