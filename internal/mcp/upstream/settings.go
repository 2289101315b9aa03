package upstream

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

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
