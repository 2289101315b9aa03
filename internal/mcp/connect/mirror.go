package connect

import (
	"context"
	"net/http"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// maxPages bounds the search for a tool in the gateway's list.
const maxPages = 1000

func (r *relay) learnHeaderParams(request *message, reply wire.Message) {
	switch {
	case request.Method == "tools/call" && wire.ErrorCode(reply.Error) == protocol.CodeHeaderMismatch:
		r.headerParams.Delete(request.Params.Text("name")) // its schema has changed
	case request.Method == "tools/list":
		for _, definition := range reply.Result.Array("tools") {
			tool := wire.ObjectOf(definition)
			params, _ := protocol.HeaderParams(tool.Get("inputSchema")) // the gateway expects none of invalid marks
			r.headerParams.Store(tool.Text("name"), params)
		}
	}
}

// mirror returns the headers in which a modern request repeats its body.
func (r *relay) mirror(ctx context.Context, m *message) http.Header {
	var marks []protocol.HeaderParam
	if m.Method == "tools/call" {
		marks = r.findHeaderParams(ctx, m.Params.Text("name"), m.Params.Object("_meta"))
	}
	header := http.Header{}
	protocol.Mirror(m.modern, m.Message, marks, header.Set)
	return header
}

// findHeaderParams lists the tools itself if the host calls one that it has not listed through this relay.
// If that fails the call goes without them, and the gateway says what is wrong.
func (r *relay) findHeaderParams(ctx context.Context, tool string, hosts wire.Object) []protocol.HeaderParam {
	if params, known := r.headerParams.Load(tool); known {
		return params.([]protocol.HeaderParam)
	}
	var own wire.Object
	for _, key := range []string{protocol.MetaVersion, protocol.MetaCapabilities, protocol.MetaClientInfo} {
		if value := hosts.Get(key); value != nil {
			own = own.With(key, value)
		}
	}
	request := wire.Message{ID: wire.Int(0), Method: "tools/list", Params: wire.Single("_meta", own.Value())}
	for range maxPages {
		var cursor wire.Value
		list := &message{request, request.Append(nil), hosts.Text(protocol.MetaVersion), []wire.Value{request.ID}}
		err := r.carry(ctx, list, func(text []byte) {
			if reply, _ := wire.Parse(text); reply.IsResponse() {
				cursor = reply.Result.Get("nextCursor")
			}
		})
		if params, known := r.headerParams.Load(tool); known {
			return params.([]protocol.HeaderParam)
		}
		if err != nil || cursor.Kind() != '"' {
			break
		}
		request.Params = request.Params.With("cursor", cursor)
	}
	return nil
}
