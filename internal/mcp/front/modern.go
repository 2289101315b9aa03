package front

import (
	"net/http"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/mcp/protocol"
)

func (x *exchange) serveModern() {
	method := x.request.Method
	if method == "subscriptions/listen" {
		x.listen()
		return
	}
	backend := x.conn.open(x.request.Client, nil)
	defer backend.Close()
	if x.header != nil && method == "tools/call" {
		schema := backend.InputSchema(x.ctx, x.request.Params.Text("name"))
		if refusal := checkParamHeaders(x.header, schema, x.request.Params); refusal.Error != nil {
			x.answer(refusal)
			return
		}
	}
	switch {
	case method == "server/discover":
		x.answer(x.discover(backend))
	case slices.Contains(legacyOnly, method):
		x.answer(methodNotFound(method))
	case strings.HasPrefix(method, "tasks/"):
		x.answer(modernReply(method, x.serveModernTask(), backend.Info()))
	case hasOurState(x.request.Params):
		x.resume()
	default:
		if f := x.takeDroppedRound(); f != nil {
			f.continueWith(x, nil)
		} else {
			serveFlight(x, backend)
		}
	}
}

var legacyOnly = []string{"initialize", "ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"}

func (x *exchange) discover(backend Session) protocol.Reply {
	if backend.LegacyOnly(x.ctx) {
		x.status = http.StatusBadRequest // 404 is how a modern server says it
		return methodNotFound(x.request.Method)
	}
	greeting := backend.Greeting(x.ctx)
	return modernReply(x.request.Method, protocol.Reply{Result: discoverResult(greeting)}, greeting.Info)
}
