package upstream

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// hostSettings holds the log level and the subscriptions that a host has asked for. It outlives a
// Conn, because the host does not know that the server was restarted.
type hostSettings struct {
	mu         sync.Mutex
	logLevel   string
	subscribed map[string]bool
}

func (s *hostSettings) level() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logLevel
}

func (s *hostSettings) uris() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.subscribed))
}

// remember notes a request that has succeeded, if it changes a setting.
func (c *Conn) remember(method string, params wire.Object) {
	if method != "logging/setLevel" && method != "resources/subscribe" && method != "resources/unsubscribe" {
		return
	}
	s := &c.session.settings
	s.mu.Lock()
	defer s.mu.Unlock()
	switch method {
	case "logging/setLevel":
		s.logLevel = params.Text("level")
		c.swapLevel(s.logLevel)
	case "resources/subscribe":
		if s.subscribed == nil {
			s.subscribed = map[string]bool{}
		}
		s.subscribed[params.Text("uri")] = true
	default:
		delete(s.subscribed, params.Text("uri"))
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
	for _, uri := range c.session.settings.uris() {
		if params := single("uri", wire.String(uri)); c.modern() {
			c.subscribe(ctx, params)
		} else {
			c.ownRequest(ctx, nil, nil, "resources/subscribe", params)
		}
	}
}

// setLegacyLevel tries once for each change of level: logs are not worth a failed call.
func (c *Conn) setLegacyLevel(ctx context.Context, level string) {
	if c.Greeting().Capabilities.Get("logging") != nil && c.swapLevel(level) != level {
		c.ownRequest(ctx, nil, nil, "logging/setLevel", single("level", wire.String(level)))
	}
}

func (c *Conn) swapLevel(level string) (before string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, c.logLevel = c.logLevel, level
	return before
}

// emulations stand in for the methods that the modern revision removed.
var emulations = map[string]func(*Conn, context.Context, wire.Object) (protocol.Reply, error){
	"ping":                  (*Conn).ping,
	"logging/setLevel":      (*Conn).setDefaultLevel,
	"resources/subscribe":   (*Conn).subscribe,
	"resources/unsubscribe": (*Conn).unsubscribe,
}

var emptyReply = protocol.Reply{Result: wire.Object{}}

func (c *Conn) ping(ctx context.Context, _ wire.Object) (protocol.Reply, error) {
	if _, err := c.ownRequest(ctx, nil, nil, "server/discover", nil); err != nil {
		return protocol.Reply{}, err
	}
	return emptyReply, nil
}

var logLevels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

func (c *Conn) setDefaultLevel(_ context.Context, params wire.Object) (protocol.Reply, error) {
	// A level that the server does not know would make it refuse every later request.
	if !slices.Contains(logLevels, params.Text("level")) {
		return protocol.Failure(wire.CodeInvalidParams, `"level" must be a syslog severity, from "debug" to "emergency"`), nil
	}
	c.remember("logging/setLevel", params)
	return emptyReply, nil
}
