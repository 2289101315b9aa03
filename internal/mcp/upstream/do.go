package upstream

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/mcp/tracing"
)

const maxRounds = 32

// Do carries out one logical request, through any rounds of input and any task,
// and returns the server's final answer. It never reconnects and never sends a
// request twice. If sendBy is not zero, the request leaves by then or not at all.
// The error is an *Error.
func (c *Conn) Do(ctx context.Context, r *protocol.Request, sendBy time.Time) (protocol.Reply, error) {
	return c.DoWith(ctx, nil, r, sendBy)
}

// DoWith is Do with the headers of pass on this request's rounds and polls, and on no other's.
func (c *Conn) DoWith(ctx context.Context, pass *Pass, r *protocol.Request, sendBy time.Time) (protocol.Reply, error) {
	if tracing.Active(ctx) {
		return tracing.Send(ctx, r, func(r *protocol.Request) (protocol.Reply, error) { return c.do(ctx, pass, r, sendBy) })
	}
	return c.do(ctx, pass, r, sendBy)
}

func (c *Conn) do(ctx context.Context, pass *Pass, r *protocol.Request, sendBy time.Time) (protocol.Reply, error) {
	if t, ok := c.transport.(*streamable); ok && protocol.MayAsk(r.Method) {
		t.awaitStandalone(ctx)
	}
	ctx, k, err := c.begin(ctx, r, pass)
	if err != nil {
		return protocol.Reply{}, err
	}
	defer c.finish(k)
	if c.modern() {
		return c.doModern(ctx, k, sendBy)
	}
	reply, err := c.doLegacy(ctx, k, sendBy)
	if err != nil && r.MayAnswer != nil {
		c.gaveUp.Store(true)
	}
	return reply, err
}

// Notify sends a host's notification. The error is an *Error.
func (c *Conn) Notify(ctx context.Context, method string, params wire.Object) error {
	if c.modern() && method == "notifications/roots/list_changed" {
		return nil // a modern server asks for the roots each time
	}
	ctx, k, err := c.begin(ctx, nil, nil)
	if err != nil {
		return err
	}
	defer c.finish(k)
	return c.send(ctx, wire.Message{Method: method, Params: params})
}

// exchange returns k's request with the given params and _meta members.
func (k *call) exchange(params, meta wire.Object, sendBy time.Time) *exchange {
	r := k.request
	if r.WantsProgress {
		meta = append(meta, wire.Member{Name: "progressToken", Value: wire.Int(int64(k.id))})
	}
	return &exchange{
		message: wire.Message{Method: r.Method, Params: withMeta(params, meta)},
		call:    k, sendBy: sendBy, schema: r.InputSchema, late: r.Late, repeatable: strings.HasSuffix(r.Method, "/list"),
	}
}

func (c *Conn) doLegacy(ctx context.Context, k *call, sendBy time.Time) (protocol.Reply, error) {
	r, params := k.request, k.request.Params
	if r.Client != nil && r.Client.LogLevel != "" {
		c.setLegacyLevel(ctx, r.Client.LogLevel)
	}
	if r.NeedsTask && r.Client != nil && r.Client.IsModern() && params.Get("task") == nil {
		params = params.With("task", emptyObject) // a modern host has no way to ask for one
	}
	asTask := params.Get("task") != nil
	if asTask && !offersLegacyTasks(c.Greeting(), r.Method) {
		params, asTask = params.Without("task"), false
	}
	reply, err := c.sendRound(ctx, k, k.exchange(params, nil, sendBy), 1)
	if err != nil || reply.Error != nil {
		return reply, err
	}
	if asTask {
		if created := reply.Result.Object("task"); created.Text("taskId") != "" {
			return c.follow(ctx, k, created)
		}
	}
	c.remember(r.Method, params)
	return reply, nil
}

func (c *Conn) doModern(ctx context.Context, k *call, sendBy time.Time) (protocol.Reply, error) {
	r := k.request
	if emulate := emulations[r.Method]; emulate != nil {
		return emulate(c, ctx, r.Params)
	}
	params, client := r.Params, cmp.Or(r.Client, c.session.options.Client)
	relay := r.RelayRounds && client.IsModern()
	if params.Get("task") != nil {
		params, client = params.Without("task"), withModernTasks(client)
	}
	for round := 1; ; round++ {
		x := k.exchange(params, c.protocolMeta(client), sendBy)
		x.modern = true
		reply, err := c.sendRound(ctx, k, x, round)
		if err != nil && round > 1 {
			err = failed(true, err) // the server may have acted in an earlier round
		}
		switch kind := reply.Result.Text("resultType"); {
		case kind == "task":
			return c.follow(ctx, k, reply.Result)
		case kind != "input_required" || relay:
			return reply, err
		case round == maxRounds:
			return protocol.Reply{}, failed(true, errRounds)
		}
		if params, err = c.nextRound(ctx, k, round, params, reply.Result); err != nil {
			return protocol.Reply{}, failed(true, err)
		}
		sendBy = time.Time{}
	}
}

// nextRound returns the params that answer an input_required result.
func (c *Conn) nextRound(ctx context.Context, k *call, round int, params, result wire.Object) (wire.Object, error) {
	params = params.Without("inputResponses", "requestState")
	if state := result.Get("requestState"); state.Kind() == '"' {
		params = params.With("requestState", state)
	}
	requests := result.Object("inputRequests")
	if len(requests) == 0 { // the server only wants to be called again
		if err := c.idle(ctx, k, backOffDelay(round-1, 250*time.Millisecond), nil); err != nil {
			return nil, err
		}
		return params, mayAnswer(k)
	}
	responses, err := c.gather(ctx, k, requests)
	return params.With("inputResponses", responses.Value()), err
}

// gather puts a modern server's inputRequests to the host, and returns the
// inputResponses. Those cannot carry an error, so one from the host ends the call.
func (c *Conn) gather(ctx context.Context, k *call, requests wire.Object) (wire.Object, error) {
	if k.caller() == nil {
		return nil, errNoInput
	}
	inputs := make([]protocol.Input, len(requests))
	for i, member := range requests {
		request, _ := wire.ParseObject(member.Value)
		inputs[i] = protocol.Input{Key: member.Name, Method: request.Text("method"), Params: request.Object("params")}
	}
	defer c.pause(k)()
	replies, err := c.ask(ctx, k.caller(), inputs...)
	if err != nil {
		return nil, cmp.Or(ended(ctx), errNoInput.because(err))
	}
	responses := make(wire.Object, len(inputs))
	for i, reply := range replies {
		if reply.Error != nil {
			return nil, c.session.rejection(errNoInput, reply.Error)
		}
		responses[i] = wire.Member{Name: inputs[i].Key, Value: reply.Result.Value()}
	}
	return responses, mayAnswer(k)
}

// mayAnswer returns why the server must get nothing more for one of the calls, if it must not.
func mayAnswer(calls ...*call) error {
	for _, k := range calls {
		if k.request == nil || k.request.MayAnswer == nil {
			continue
		}
		if err := k.request.MayAnswer(); err != nil {
			return errWithheld.because(err)
		}
	}
	return nil
}

// ask returns one reply for each input, or an error.
func (c *Conn) ask(ctx context.Context, caller protocol.Caller, inputs ...protocol.Input) ([]protocol.Reply, error) {
	replies, err := caller.Ask(ctx, inputs...)
	if err == nil && len(replies) != len(inputs) {
		err = errors.New("the host left a question unanswered")
	}
	for i, input := range inputs {
		if err != nil || input.Method != "roots/list" {
			continue
		}
		if roots := c.session.options.Roots; roots != nil {
			replies[i] = rootsReply(roots)
		} else if replies[i].Error == nil {
			c.gotRoots.Store(true)
		}
	}
	return replies, err
}

// HasHostsRoots reports whether the server has asked a host for its roots, and been given them.
func (c *Conn) HasHostsRoots() bool { return c.gotRoots.Load() }

func rootsReply(folders []string) protocol.Reply {
	var roots []wire.Value
	for _, folder := range folders {
		uri := url.URL{Scheme: "file", Path: folder}
		roots = append(roots, wire.Object{{Name: "uri", Value: wire.String(uri.String())}}.Value())
	}
	return protocol.Reply{Result: wire.Object{{Name: "roots", Value: wire.Array(roots...)}}}
}
