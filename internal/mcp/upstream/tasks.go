package upstream

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

const (
	maxFailedPolls  = 8 // in a row
	taskCancelLimit = time.Second
)

// offersLegacyTasks reports whether a server has declared tasks for method, as
// tasks.requests.tools.call does for tools/call.
func offersLegacyTasks(greeting *protocol.Greeting, method string) bool {
	group, name, _ := strings.Cut(method, "/")
	return greeting.Capabilities.Object("tasks").Object("requests").Object(group).Get(name) != nil
}

// withModernTasks returns client as one that declares the tasks extension.
func withModernTasks(client *protocol.Client) *protocol.Client {
	declared := client.Declared()
	if declared.Object("extensions").Get(protocol.TasksExtension) != nil {
		return client
	}
	changed := *client
	changed.Capabilities = protocol.WithExtension(declared, protocol.TasksExtension, emptyObject).Value()
	return &changed
}

// A task is a call that the server has gone on with in the background.
type task struct {
	conn   *Conn
	call   *call
	id     string
	client *protocol.Client
	wake   chan struct{} // cuts short the wait for the next poll

	state       wire.Object // the task object as last seen
	failedPolls int
	answered    map[string]bool // modern: keys of the inputRequests already answered
	result      chan outcome    // legacy: gets the answer to the tasks/result in flight; nil if none is
}

// follow polls a task to its end. The work has begun, so every failure is Unknown.
func (c *Conn) follow(ctx context.Context, k *call, created wire.Object) (protocol.Reply, error) {
	t := &task{
		conn: c, call: k, id: created.Text("taskId"), wake: make(chan struct{}, 1), answered: map[string]bool{},
		client: withModernTasks(cmp.Or(k.request.Client, c.session.options.Client)),
	}
	c.mu.Lock()
	k.task = t
	c.mu.Unlock()
	t.observe(created)
	if t.status() != "working" {
		t.pollNow()
	}
	step := t.stepLegacy
	if c.modern() {
		step = t.stepModern
	}
	for {
		reply, err := step(ctx)
		if err != nil {
			t.abandon()
			return protocol.Reply{}, failed(true, err)
		}
		if reply != nil {
			return *reply, nil
		}
	}
}

// stepModern polls once. It returns a reply if the task has ended with one.
func (t *task) stepModern(ctx context.Context) (*protocol.Reply, error) {
	if err := t.conn.idle(ctx, t.call, t.interval(), t.wake); err != nil {
		return nil, err
	}
	if polled, err := t.poll(ctx); !polled {
		return nil, err
	}
	switch t.status() {
	case "completed":
		if result := t.state.Object("result"); result != nil {
			return &protocol.Reply{Result: result}, nil
		}
		return nil, errUnreadable
	case "failed":
		if rpcError := t.state.Get("error"); rpcError.Kind() == '{' {
			return &protocol.Reply{Error: rpcError}, nil
		}
		return nil, errUnreadable
	case "input_required":
		return nil, t.answerInputRequests(ctx)
	}
	return nil, nil
}

func (t *task) answerInputRequests(ctx context.Context) error {
	requests := slices.DeleteFunc(t.state.Object("inputRequests"), func(m wire.Member) bool { return t.answered[m.Name] })
	if len(requests) == 0 {
		return nil
	}
	responses, err := t.conn.gather(ctx, t.call, requests)
	if err != nil {
		return err
	}
	for _, request := range requests {
		t.answered[request.Name] = true
	}
	_, err = t.require(ctx, "tasks/update", wire.Member{Name: "inputResponses", Value: responses.Value()})
	t.pollNow()
	return err
}

// stepLegacy keeps a tasks/result in flight, since that carries the task's
// questions and its answer, and polls beside it for the status.
func (t *task) stepLegacy(ctx context.Context) (*protocol.Reply, error) {
	if t.result == nil {
		t.result = make(chan outcome, 1)
		go func(result chan<- outcome) {
			reply, err := t.request(ctx, "tasks/result")
			result <- outcome{reply, err}
			t.pollNow()
		}(t.result)
	}
	var answer outcome
	if t.over() {
		answer = <-t.result // no poll holds the clock now, so the call's timeout bounds this
	} else if err := t.conn.idle(ctx, t.call, t.interval(), t.wake); err != nil {
		return nil, err
	} else if len(t.result) > 0 {
		answer = <-t.result
	} else {
		_, err := t.poll(ctx)
		return nil, err
	}
	t.result = nil
	if answer.reply.Result != nil {
		return &protocol.Reply{Result: withoutMeta(answer.reply.Result, protocol.MetaRelatedTask)}, nil
	}
	// An error is the tool's own only if the task has failed.
	if _, err := t.poll(ctx); err != nil {
		return nil, err
	}
	switch {
	case t.status() == "failed" && answer.err == nil:
		return &answer.reply, nil
	case t.over():
		return nil, cmp.Or(answer.err, error(errTaskLost))
	}
	return nil, t.conn.idle(ctx, t.call, t.interval(), nil)
}

// poll fetches the task's state. It puts up with a few failures in a row.
func (t *task) poll(ctx context.Context) (polled bool, err error) {
	reply, err := t.require(ctx, "tasks/get")
	if err != nil {
		t.failedPolls++
		if t.failedPolls == maxFailedPolls || wire.ErrorCode(reply.Error) == wire.CodeInvalidParams || !t.conn.usable() {
			return false, err
		}
		return false, ended(ctx)
	}
	t.failedPolls = 0
	t.observe(reply.Result)
	if t.status() == "cancelled" {
		return false, errTaskCancelled
	}
	return true, nil
}

// observe takes in a new state, and tells the host of the first and of changes.
func (t *task) observe(state wire.Object) {
	before := t.state
	t.state = state
	changed := before.Text("status") != t.status() || before.Text("statusMessage") != state.Text("statusMessage")
	if caller := t.call.caller(); caller != nil && (before == nil || changed && !t.over()) {
		caller.Task(t.conn.Greeting().Version, state.Without("resultType", "_meta", "inputRequests", "result", "error"))
	}
}

// abandon cancels a task that nobody will collect.
func (t *task) abandon() {
	if t.over() {
		return
	}
	ctx, cancel := context.WithTimeout(t.conn.ctx, taskCancelLimit)
	defer cancel()
	t.request(ctx, "tasks/cancel")
}

func (t *task) request(ctx context.Context, method string, more ...wire.Member) (protocol.Reply, error) {
	return t.conn.ownRequest(ctx, t.call, t.client, method, append(wire.Single("taskId", wire.String(t.id)), more...))
}

// require is request where a JSON-RPC error means that the server has lost the task.
func (t *task) require(ctx context.Context, method string, more ...wire.Member) (protocol.Reply, error) {
	reply, err := t.request(ctx, method, more...)
	if err == nil && reply.Error != nil {
		err = t.conn.session.rejection(errTaskLost, reply.Error)
	}
	return reply, err
}

func (t *task) status() string { return t.state.Text("status") }

func (t *task) over() bool {
	return slices.Contains([]string{"completed", "failed", "cancelled"}, t.status())
}

func (t *task) pollNow() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

func (t *task) interval() time.Duration {
	for _, name := range []string{"pollIntervalMs", "pollInterval"} {
		if interval, ok := milliseconds(t.state.Get(name)); ok {
			return min(max(interval, 10*time.Millisecond), time.Minute)
		}
	}
	return 500 * time.Millisecond
}

// milliseconds reads a JSON number as a duration from zero to a year.
func milliseconds(value wire.Value) (time.Duration, bool) {
	n, err := strconv.ParseFloat(string(value), 64)
	const year = 365 * 24 * time.Hour
	return time.Duration(min(max(n, 0)*float64(time.Millisecond), float64(year))), err == nil
}
