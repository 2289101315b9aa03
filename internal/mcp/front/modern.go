package front

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/writehold/writehold/internal/lib/wire"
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
	case method == "server/discover" && backend.LegacyOnly(x.ctx):
		x.status = http.StatusBadRequest // 404 is how a modern server says it
		x.answer(methodNotFound(method))
	case method == "server/discover":
		greeting := backend.Greeting(x.ctx)
		x.answer(modernReply(method, protocol.Reply{Result: discoverResult(greeting)}, greeting.Info))
	case slices.Contains(legacyOnly, method):
		x.answer(methodNotFound(method))
	case strings.HasPrefix(method, "tasks/"):
		x.answer(modernReply(method, x.unlessWithheld(backend, x.serveModernTask), backend.Info()))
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

// maxWatched is the most resources, and the most tasks, in one subscription.
const maxWatched = 1000

// A listener is one subscriptions/listen. To the Backend it is a session that
// subscribes to resources and gets notifications, as a legacy host's does.
type listener struct {
	x *exchange

	mu     sync.Mutex
	wanted map[string]bool // by method; empty until acknowledged, and after the end
}

func (x *exchange) listen() {
	filter := x.request.Params.Object("notifications")
	uris, taskIDs := filter.Array("resourceSubscriptions"), filter.Array("taskIds")
	switch {
	case filter == nil:
		x.answer(invalidParams(`subscriptions/listen needs a "notifications" object`))
		return
	case max(len(uris), len(taskIDs)) > maxWatched:
		x.answer(invalidParams(fmt.Sprintf("a subscription may name at most %d resources and as many tasks", maxWatched)))
		return
	case len(taskIDs) > 0 && !takesTasks(x.request.Client):
		x.answer(missingTasksCapability())
		return
	}
	l := &listener{x: x}
	backend := x.conn.open(x.request.Client, l)
	defer backend.Close()
	offered := backend.Greeting(x.ctx).Capabilities

	agreed, wanted := wire.Object{}, map[string]bool{}
	for _, list := range []string{"tools", "prompts", "resources"} {
		if filter.True(list+"ListChanged") && offered.Object(list).True("listChanged") {
			agreed = agreed.With(list+"ListChanged", wire.Bool(true))
			wanted["notifications/"+list+"/list_changed"] = true
		}
	}
	if len(uris) > 0 && offered.Object("resources").True("subscribe") {
		uris = slices.DeleteFunc(uris, func(uri wire.Value) (refused bool) {
			reply := backend.Serve(x.ctx, &protocol.Request{
				Method: "resources/subscribe", Params: wire.Single("uri", uri), Client: x.request.Client,
			})
			reply.GiveReceipt(false)
			return reply.Error != nil
		})
		agreed = agreed.With("resourceSubscriptions", wire.Array(uris...))
		wanted["notifications/resources/updated"] = true
	}
	if len(taskIDs) > 0 {
		var watched []wire.Value
		for _, id := range taskIDs {
			if t := x.findTask(id); t != nil {
				t.watchers.Store(l, nil)
				defer t.watchers.Delete(l)
				watched = append(watched, id)
			}
		}
		agreed = agreed.With("taskIds", wire.Array(watched...))
		wanted["notifications/tasks"] = true
	}
	l.mu.Lock()
	l.post("notifications/subscriptions/acknowledged", wire.Single("notifications", agreed.Value()))
	l.wanted = wanted
	l.mu.Unlock()

	select {
	case <-x.ctx.Done():
	case <-x.conn.core.ending:
	}
	l.mu.Lock()
	l.wanted = nil
	l.mu.Unlock()
	x.answer(modernReply(x.request.Method, protocol.Reply{Result: withMeta(nil, protocol.MetaSubscriptionID, x.id)}, backend.Info()))
}

func (l *listener) post(method string, params wire.Object) {
	l.x.out.post(wire.Message{Method: method, Params: withMeta(params, protocol.MetaSubscriptionID, l.x.id)})
}

func (l *listener) Notify(method string, params wire.Object) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.wanted[method] {
		l.post(method, params)
	}
}

func (l *listener) Ask(context.Context, ...protocol.Input) ([]protocol.Reply, error) {
	return nil, errors.New("a host of revision " + protocol.Modern + " can be asked only during a request")
}

func (l *listener) Task(string, wire.Object) {}

func (l *listener) HostID() string { return l.x.hostID }
