package upstream

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/internal/lib/backoff"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// hostSettings holds the log level and the subscriptions that a host has asked for. It outlives a
// Conn, because the host does not know that the server was restarted.
type hostSettings struct {
	logLevel   atomic.Value // a string
	subscribed sync.Map     // whose keys are URIs
}

func (s *hostSettings) level() string {
	level, _ := s.logLevel.Load().(string)
	return level
}

// remember notes a request that has succeeded, if it changes a setting.
func (c *Conn) remember(method string, params wire.Object) {
	switch s := &c.session.settings; method {
	case "logging/setLevel":
		s.logLevel.Store(params.Text("level"))
		c.logLevel.Store(params.Text("level"))
	case "resources/subscribe":
		s.subscribed.Store(params.Text("uri"), nil)
	case "resources/unsubscribe":
		s.subscribed.Delete(params.Text("uri"))
	}
}

// restoreSettings repeats the host's settings to a new connection. One that
// fails must not keep the server's tools from being used.
func (c *Conn) restoreSettings(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, ownRequestLimit)
	defer cancel()
	if level := c.session.settings.level(); level != "" && !c.modern() {
		c.setLegacyLevel(ctx, level)
	}
	for uri := range c.session.settings.subscribed.Range {
		if params := wire.Single("uri", wire.String(uri.(string))); c.modern() {
			c.subscribe(ctx, params)
		} else {
			c.ownRequest(ctx, nil, nil, "resources/subscribe", params)
		}
	}
}

// setLegacyLevel tries once for each change of level: logs are not worth a failed call.
func (c *Conn) setLegacyLevel(ctx context.Context, level string) {
	if c.Greeting().Capabilities.Get("logging") != nil && c.logLevel.Swap(level) != level {
		c.ownRequest(ctx, nil, nil, "logging/setLevel", wire.Single("level", wire.String(level)))
	}
}

// emulations stand in for the methods that the modern revision removed.
var emulations = map[string]func(*Conn, context.Context, wire.Object) (protocol.Reply, error){
	"ping":                  (*Conn).ping,
	"logging/setLevel":      (*Conn).setDefaultLevel,
	"resources/subscribe":   (*Conn).subscribe,
	"resources/unsubscribe": (*Conn).unsubscribe,
}

func (c *Conn) ping(ctx context.Context, _ wire.Object) (protocol.Reply, error) {
	if _, err := c.ownRequest(ctx, nil, nil, "server/discover", nil); err != nil {
		return protocol.Reply{}, err
	}
	return protocol.Empty, nil
}

func (c *Conn) setDefaultLevel(_ context.Context, params wire.Object) (protocol.Reply, error) {
	// A level that the server does not know would make it refuse every later request.
	if !slices.Contains(protocol.LogLevels, params.Text("level")) {
		return protocol.Failure(wire.CodeInvalidParams, `"level" must be a syslog severity, from "debug" to "emergency"`), nil
	}
	c.remember("logging/setLevel", params)
	return protocol.Empty, nil
}

const (
	// streamWait is how long a new connection waits for its notification stream.
	// One that opens later makes up for it by growing the Epoch.
	streamWait       = 250 * time.Millisecond
	maxStreamGap     = 30 * time.Second
	maxSubscriptions = 1000
)

// listenForChanges subscribes to the list changes that a modern server offers.
func (c *Conn) listenForChanges(ctx context.Context) {
	var filter wire.Object
	for _, list := range []string{"tools", "prompts", "resources"} {
		if c.Greeting().Capabilities.Object(list).True("listChanged") {
			filter = filter.With(list+"ListChanged", wire.Bool(true))
		}
	}
	if filter != nil {
		ctx, cancel := context.WithTimeout(ctx, streamWait)
		defer cancel()
		c.listen(c.ctx, filter).wait(ctx)
	}
}

// listen keeps a subscriptions/listen request open until ctx ends or the server
// declines it. The exchange that it returns is never sent: it is completed with the
// first filter that the server agrees to, or with the first failure.
func (c *Conn) listen(ctx context.Context, filter wire.Object) *exchange {
	first := &exchange{done: make(chan outcome, 1)}
	acknowledged := func(agreed wire.Object) {
		if filter.True("toolsListChanged") {
			c.epoch.Add(1) // nobody was listening until now
		}
		first.complete(protocol.Reply{Result: agreed}, nil)
	}
	go KeepOpen(ctx, c.session.steadyAfter, func() bool {
		params := withMeta(wire.Single("notifications", filter.Value()), c.protocolMeta(nil))
		reply, err := c.roundTrip(ctx, &exchange{
			message: wire.Message{Method: "subscriptions/listen", Params: params},
			modern:  true, repeatable: true, acknowledged: acknowledged,
		})
		first.complete(protocol.Reply{Error: reply.Error}, err)
		return reply.Error == nil
	})
	return first
}

// KeepOpen runs stream again and again while it returns true. It backs off until a run lasts longer than steady.
func KeepOpen(ctx context.Context, steady time.Duration, stream func() (again bool)) {
	for failures := 1; ; failures++ {
		opened := time.Now()
		if !stream() {
			return
		}
		if time.Since(opened) > steady {
			failures = 1
		}
		if !backoff.Sleep(ctx, backOffDelay(failures, maxStreamGap)) {
			return
		}
	}
}

// subscribe gives each resource a stream of its own, so that no other's updates
// are lost or doubled when one comes or goes.
func (c *Conn) subscribe(ctx context.Context, params wire.Object) (protocol.Reply, error) {
	uri := params.Text("uri")
	if uri == "" {
		return protocol.Failure(wire.CodeInvalidParams, `"uri" must be a string`), nil
	}
	c.mu.Lock()
	if c.listens[uri] != nil {
		c.mu.Unlock()
		return protocol.Empty, nil
	}
	if len(c.listens) == maxSubscriptions {
		c.mu.Unlock()
		return protocol.Failure(wire.CodeInvalidRequest, fmt.Sprintf("over the limit of %d subscriptions; end one first", maxSubscriptions)), nil
	}
	listening, stop := context.WithCancel(c.ctx)
	c.listens[uri] = stop
	c.mu.Unlock()

	reply, err := c.listen(listening, wire.Single("resourceSubscriptions", wire.Array(wire.String(uri)))).wait(ctx)
	if len(reply.Result.Array("resourceSubscriptions")) > 0 {
		c.remember("resources/subscribe", params)
		return protocol.Empty, nil
	}
	c.stopListening(uri)
	switch {
	case err != nil:
		return protocol.Reply{}, failed(true, err)
	case reply.Error != nil:
		return reply, nil
	}
	return protocol.Failure(wire.CodeMethodNotFound, "the server does not offer updates of this resource"), nil
}

func (c *Conn) unsubscribe(_ context.Context, params wire.Object) (protocol.Reply, error) {
	c.stopListening(params.Text("uri"))
	c.remember("resources/unsubscribe", params)
	return protocol.Empty, nil
}

func (c *Conn) stopListening(uri string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if stop := c.listens[uri]; stop != nil {
		stop()
		delete(c.listens, uri)
	}
}
