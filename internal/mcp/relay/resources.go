package relay

import (
	"context"
	"slices"
	"strings"

	"github.com/yosida95/uritemplate/v3"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// listResources lists resources or templates under their own URIs, which tool
// results refer to, unless two servers have the same one.
func (s *merged) listResources(ctx context.Context, kind listKind) protocol.Reply {
	answers := askAll(s, func(l *link) ([]wire.Object, error) { return s.list(ctx, l, kind, true) })
	owners := map[string]int{}
	for _, a := range answers {
		for _, item := range a.value {
			owners[item.Text(kind.key)]++
		}
	}
	var items []wire.Value
	for _, a := range answers {
		for _, item := range a.value {
			if uri := item.Text(kind.key); owners[uri] > 1 || mustQualify(uri) {
				item = withText(item, kind.key, qualify(a.server, uri))
			}
			items = append(items, item.Value())
		}
	}
	return protocol.Reply{Result: wire.Single(kind.member, wire.Array(items...))}
}

// A claim is how strongly a server's lists suggest that a URI is its own.
type claim int

const (
	noClaim claim = iota
	hasResources
	matchesTemplate
	listsIt
)

func (s *merged) claim(ctx context.Context, l *link, uri string) claim {
	resources, _ := s.list(ctx, l, resourceList, false)
	templates, _ := s.list(ctx, l, templateList, false)
	has := func(items []wire.Object, key string, match func(string) bool) bool {
		return slices.ContainsFunc(items, func(item wire.Object) bool { return match(item.Text(key)) })
	}
	same := func(listed string) bool { return listed == uri }
	expands := func(listed string) bool {
		template, err := uritemplate.New(listed)
		return err == nil && template.Regexp().MatchString(uri)
	}
	switch greeting := l.greeting.Load(); {
	case has(resources, resourceList.key, same), has(templates, templateList.key, same):
		return listsIt
	case has(templates, templateList.key, expands):
		return matchesTemplate
	case greeting == nil || greeting.Capabilities.Get("resources") != nil:
		return hasResources // as far as anybody knows
	}
	return noClaim
}

// routeURI finds the one server with the strongest claim. It never guesses
// between two: the refusal gives the URIs that would say which is meant.
func (s *merged) routeURI(ctx context.Context, uri string) (_ *link, own string, refusal protocol.Reply) {
	notFound := protocol.Failure(protocol.CodeNoResource, "Resource not found: no server has it")
	if prefix, own, ok := unqualify(uri); ok {
		return s.linkFor(prefix), own, notFound
	}
	strongest, servers := hasResources, []string(nil)
	for _, a := range askAll(s, func(l *link) (claim, error) { return s.claim(ctx, l, uri), nil }) {
		if a.value > strongest {
			strongest, servers = a.value, nil
		}
		if a.value == strongest {
			servers = append(servers, a.server)
		}
	}
	switch len(servers) {
	case 0:
		return nil, "", notFound
	case 1:
		return s.linkFor(prefix(servers[0])), uri, notFound
	}
	for i, server := range servers {
		servers[i] = qualify(server, uri)
	}
	code := wire.CodeInvalidParams
	if strongest == hasResources {
		code = protocol.CodeNoResource
	}
	return nil, "", protocol.Failure(code, "this URI does not say which server it belongs to; use one of "+strings.Join(servers, ", "))
}

func (s *merged) serveResource(ctx context.Context, r *protocol.Request) protocol.Reply {
	uri := r.Params.Text("uri")
	l, own, refusal := s.routeURI(ctx, uri)
	if l == nil {
		return refusal
	}
	if own != uri {
		r = withParam(r, "uri", wire.String(own))
	}
	reply := s.forwardResource(ctx, l, uri, r)
	if contents := reply.Result.Array("contents"); own != uri && contents != nil {
		for i, value := range contents {
			if content := wire.ObjectOf(value); content.Text("uri") != "" {
				contents[i] = withText(content, "uri", qualify(l.server, content.Text("uri"))).Value()
			}
		}
		reply.Result = reply.Result.With("contents", wire.Array(contents...))
	}
	return reply
}

// qualifyApp points a tool's MCP Apps link, in either spelling, at its own server.
func qualifyApp(server string, tool wire.Object) wire.Object {
	meta := tool.Object("_meta")
	ui := meta.Object("ui")
	nested, flat := ui.Text("resourceUri"), meta.Text("ui/resourceUri")
	if nested == "" && flat == "" {
		return tool
	}
	if nested != "" {
		meta = meta.With("ui", withText(ui, "resourceUri", qualify(server, nested)).Value())
	}
	if flat != "" {
		meta = withText(meta, "ui/resourceUri", qualify(server, flat))
	}
	return tool.With("_meta", meta.Value())
}
