package connect

import (
	"context"
	"net/http"
	"sync"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// maxPages bounds the search for a tool in the gateway's list.
const maxPages = 1000

// headerParams holds, by tool, the arguments that a modern call must repeat in headers.
type headerParams struct{ byTool sync.Map }

func (k *headerParams) of(tool string) ([]protocol.HeaderParam, bool) {
	value, known := k.byTool.Load(tool)
	params, _ := value.([]protocol.HeaderParam)
	return params, known
}

func (k *headerParams) learn(request *message, reply wire.Message) {
	if request.Method == "tools/call" && reply.Error != nil && wire.ErrorCode(reply.Error) == protocol.CodeHeaderMismatch {
		k.byTool.Delete(request.Params.Text("name")) // its schema has changed
	}
	if request.Method != "tools/list" {
		return
	}
	tools, _ := wire.ParseArray(reply.Result.Get("tools"))
	for _, definition := range tools {
		tool, _ := wire.ParseObject(definition)
		params, _ := protocol.HeaderParams(tool.Get("inputSchema")) // the gateway expects none of invalid marks
		k.byTool.Store(tool.Text("name"), params)
	}
}

// mirror returns the headers in which a modern request repeats its body.
func (r *relay) mirror(ctx context.Context, m *message) http.Header {
	header := http.Header{protocol.HeaderVersion: {m.modern}, protocol.HeaderMethod: {m.Method}}
	name, named := protocol.RoutingName(m.Method, m.Params)
	if named {
		header.Set(protocol.HeaderName, protocol.EncodeHeader(name))
	}
	if m.Method != "tools/call" {
		return header
	}
	for _, param := range r.findHeaderParams(ctx, name, m.Params.Object("_meta")) {
		if text, ok := param.Text(m.Params.Object("arguments")); ok {
			header.Set(param.Header, protocol.EncodeHeader(text))
		}
	}
	return header
}

// findHeaderParams lists the tools itself if the host calls one that it has not listed through this relay.
// If that fails the call goes without them, and the gateway says what is wrong.
func (r *relay) findHeaderParams(ctx context.Context, tool string, hosts wire.Object) []protocol.HeaderParam {
	if params, known := r.headerParams.of(tool); known {
		return params
	}
	var own wire.Object
	for _, key := range []string{protocol.MetaVersion, protocol.MetaCapabilities, protocol.MetaClientInfo} {
		if value := hosts.Get(key); value != nil {
			own = own.With(key, value)
		}
	}
	request := wire.Message{ID: wire.Int(0), Method: "tools/list", Params: wire.Object{{Name: "_meta", Value: own.Value()}}}
	for range maxPages {
		var cursor wire.Value
		list := &message{request, request.Append(nil), hosts.Text(protocol.MetaVersion), []wire.Value{request.ID}}
		err := r.carry(ctx, list, func(text []byte) {
			if reply, _ := wire.Parse(text); reply.IsResponse() {
				cursor = reply.Result.Get("nextCursor")
			}
		})
		if params, known := r.headerParams.of(tool); known || err != nil || cursor.Kind() != '"' {
			return params
		}
		request.Params = request.Params.With("cursor", cursor)
	}
	return nil
}
