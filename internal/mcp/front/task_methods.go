package front

import (
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// The tasks/* methods are answered from parked flights and never reach the
// Backend: a host cannot name a server's task that it did not start.

var unknownTask = invalidParams("there is no such task, or it has expired")

func missingTasksCapability() protocol.Reply {
	data := wire.Value(`{"requiredCapabilities":{"extensions":{"` + protocol.TasksExtension + `":{}}}}`)
	return protocol.Reply{Error: wire.NewError(protocol.CodeMissingCapability, "Missing required client capability", data)}
}

func (x *exchange) findTask(id wire.Value) *task {
	text, _ := wire.Unquote(id)
	return x.conn.core.parked.task(x.conn.Endpoint, text)
}

// A Withholder is a Session whose host may for now be given none of the results that are kept here.
type Withholder interface {
	Withheld() error
}

// unlessWithheld serves a method of tasks. A host may always cancel one.
func (x *exchange) unlessWithheld(session Session, serve func() protocol.Reply) protocol.Reply {
	if w, ok := session.(Withholder); ok && x.request.Method != "tasks/cancel" {
		if err := w.Withheld(); err != nil {
			return protocol.Failure(wire.CodeInternal, err.Error())
		}
	}
	return serve()
}

func (x *exchange) serveModernTask() protocol.Reply {
	method, params := x.request.Method, x.request.Params
	t := x.findTask(params.Get("taskId"))
	switch {
	case method != "tasks/get" && method != "tasks/update" && method != "tasks/cancel":
		return methodNotFound(method)
	case !takesTasks(x.request.Client):
		return missingTasksCapability()
	case t == nil:
		return unknownTask
	}
	f := t.flight
	f.mu.Lock()
	defer f.mu.Unlock()
	switch method {
	case "tasks/update":
		f.takeResponsesLocked(params.Object("inputResponses"))
		t.changedLocked()
	case "tasks/cancel":
		t.cancelLocked()
	default:
		reply := protocol.Reply{Result: t.detailedLocked()}
		if f.held != nil {
			reply.Receipt = f.held.Receipt
		}
		return reply
	}
	return protocol.Empty
}

func (x *exchange) serveLegacyTask() protocol.Reply {
	method := x.request.Method
	t := x.findTask(x.request.Params.Get("taskId"))
	switch {
	case method == "tasks/list":
		return x.listTasks()
	case method != "tasks/get" && method != "tasks/result" && method != "tasks/cancel":
		return methodNotFound(method)
	case t == nil:
		return unknownTask
	case method == "tasks/result":
		return x.awaitTask(t)
	case method == "tasks/cancel" && !t.cancel():
		return invalidParams("the task has already ended")
	}
	return protocol.Reply{Result: t.legacyView()}
}

func (t *task) cancel() bool {
	t.flight.mu.Lock()
	defer t.flight.mu.Unlock()
	return t.cancelLocked()
}

func (t *task) legacyView() wire.Object {
	t.flight.mu.Lock()
	defer t.flight.mu.Unlock()
	return t.viewLocked(false)
}

func (x *exchange) listTasks() protocol.Reply {
	if x.request.Params.Text("cursor") != "" {
		return invalidParams("unknown cursor: all tasks are on the first page")
	}
	tasks := x.conn.core.parked.list(x.conn.Endpoint, true)
	slices.SortFunc(tasks, func(a, b *parkedFlight) int { return strings.Compare(a.key, b.key) })
	var views []wire.Value
	for _, s := range tasks {
		views = append(views, s.task.legacyView().Value())
	}
	return protocol.Reply{Result: wire.Single("tasks", wire.Array(views...))}
}

// awaitTask serves tasks/result, whose stream also carries the task's questions.
func (x *exchange) awaitTask(t *task) protocol.Reply {
	defer x.session.attach(x.out)()
	select {
	case <-t.ended:
	case <-x.ctx.Done():
	}
	t.flight.mu.Lock()
	defer t.flight.mu.Unlock()
	if t.flight.held == nil {
		return invalidParams("the task was cancelled and has no result")
	}
	reply := *t.flight.held
	if reply.Error == nil {
		reply.Result = t.related(reply.Result)
	}
	return reply
}
