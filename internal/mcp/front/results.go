package front

import (
	"slices"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

var (
	typeComplete = wire.String("complete")
	noCaching    = wire.Int(0)
	privateCache = wire.String("private")
)

func withDefault(object wire.Object, name string, value wire.Value) wire.Object {
	if value == nil || object.Get(name) != nil {
		return object
	}
	return object.With(name, value)
}

func withMeta(object wire.Object, name string, value wire.Value) wire.Object {
	return object.With("_meta", object.Object("_meta").With(name, value).Value())
}

// modernReply adds what the modern revision requires, where it is missing.
func modernReply(method string, reply protocol.Reply, info wire.Value) protocol.Reply {
	if reply.Error != nil {
		if wire.ErrorCode(reply.Error) == protocol.CodeNoResource && method == "resources/read" {
			reply.Error = wire.ObjectOf(reply.Error).With("code", wire.Int(wire.CodeInvalidParams)).Value()
		}
		return reply
	}
	result := withDefault(reply.Result, "resultType", typeComplete)
	if slices.Contains(cacheable, method) && result.Text("resultType") == "complete" {
		result = withDefault(withDefault(result, "ttlMs", noCaching), "cacheScope", privateCache)
	}
	if meta := result.Object("_meta"); info != nil && meta.Get(protocol.MetaServerInfo) == nil {
		result = result.With("_meta", meta.With(protocol.MetaServerInfo, info).Value())
	}
	reply.Result = result
	return reply
}

var cacheable = []string{
	"server/discover", "tools/list", "prompts/list", "resources/list", "resources/templates/list", "resources/read",
}

// initializeResult is a legacy server's own result, or one made from a modern greeting.
func initializeResult(g *protocol.Greeting, version string) wire.Object {
	result, offered := g.Result, g.Capabilities
	if g.IsModern() {
		result = nil
		// A legacy host is not offered a modern server's tasks: it waits for them.
		if extensions := offered.Object("extensions"); extensions.Get(protocol.TasksExtension) != nil {
			offered = offered.With("extensions", extensions.Without(protocol.TasksExtension).Value())
		}
	}
	result = result.With("protocolVersion", wire.String(version)).With("capabilities", offered.Value())
	return withInstructions(withDefault(result, "serverInfo", g.Info), g)
}

// discoverResult is a modern server's own result, or one made from a legacy greeting.
func discoverResult(g *protocol.Greeting) wire.Object {
	result, offered := g.Result, g.Capabilities
	if !g.IsModern() {
		result = nil
		if offered.Get("tasks") != nil {
			extensions := withDefault(offered.Object("extensions"), protocol.TasksExtension, wire.Value("{}"))
			offered = offered.Without("tasks").With("extensions", extensions.Value())
		}
	}
	result = withDefault(result, "supportedVersions", supportedVersions()).With("capabilities", offered.Value())
	return withInstructions(result, g)
}

func withInstructions(result wire.Object, g *protocol.Greeting) wire.Object {
	if g.Instructions == "" {
		return result
	}
	return withDefault(result, "instructions", wire.String(g.Instructions))
}
