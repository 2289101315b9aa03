package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// startHints are what earlier starts have shown about a server.
type startHints struct {
	sse    bool // it uses HTTP+SSE
	legacy bool // server/discover makes it exit
	slow   bool // it answers server/discover, given time
}

// start connects and shakes hands, and starts afresh each time that a failed
// handshake has shown a better way to start.
func (s *Session) start() (*Conn, error) {
	ctx, cancel := context.WithTimeoutCause(s.ctx, s.startLimit, errSlowStart)
	defer cancel()
	var streamableErr error
	for {
		tried := s.hints
		c, err := s.open(ctx)
		if err != nil {
			return nil, cmp.Or(streamableErr, err)
		}
		err = c.greet(ctx)
		if err == nil {
			return c, nil
		}
		c.end(err)
		if s.hints == tried {
			return nil, err
		}
		<-c.gone
		if s.hints.sse {
			streamableErr = fmt.Errorf("%w, and it offers no HTTP+SSE stream either; check the URL", err)
		}
	}
}

func (c *Conn) greet(limit context.Context) error {
	ctx, cancel := context.WithCancelCause(c.ctx)
	defer cancel(nil)
	defer context.AfterFunc(limit, func() { cancel(context.Cause(limit)) })()

	greeting, err := c.negotiate(ctx)
	if err == nil {
		c.greeting.Store(greeting)
		err = c.prepareForCalls(ctx)
	}
	if process, ok := c.transport.(*stdio); ok && err != nil && !errors.Is(err, errExited) {
		return process.withStderr(err)
	}
	return err
}

// prepareForCalls does what must precede the first call.
func (c *Conn) prepareForCalls(ctx context.Context) error {
	if c.modern() {
		c.listenForChanges(ctx)
	} else if err := c.send(ctx, wire.Message{Method: "notifications/initialized"}); err != nil {
		return err
	} else if t, ok := c.transport.(*streamable); ok {
		t.openStandalone(ctx)
	}
	c.restoreSettings(ctx)
	return nil
}

// negotiate opens in the era of the host, and falls to the other.
func (c *Conn) negotiate(ctx context.Context) (*protocol.Greeting, error) {
	s := c.session
	if _, sse := c.transport.(*httpSSE); sse {
		return c.initialize(ctx)
	}
	var greeting *protocol.Greeting
	var err error
	if s.options.Client.IsModern() && !s.hints.legacy {
		greeting, err = c.discoverFirst(ctx)
	} else {
		greeting, err = c.initializeFirst(ctx)
	}
	status, _ := errors.AsType[statusError](err)
	if status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusMethodNotAllowed {
		s.hints.sse = true
	}
	return greeting, err
}

func (c *Conn) initializeFirst(ctx context.Context) (*protocol.Greeting, error) {
	greeting, err := c.initialize(ctx)
	if err == nil || failsInBothEras(err) || !c.usable() {
		return greeting, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.session.discoverWait)
	defer cancel()
	if greeting, discoverErr := c.discover(ctx); discoverErr == nil {
		return greeting, nil
	}
	return nil, err
}

// A handshakeTry is one half of the handshake, running in the background.
type handshakeTry struct {
	done     chan struct{}
	greeting *protocol.Greeting
	err      error
}

func startTry(ctx context.Context, half func(context.Context) (*protocol.Greeting, error)) *handshakeTry {
	t := &handshakeTry{done: make(chan struct{})}
	go func() {
		defer close(t.done)
		t.greeting, t.err = half(ctx)
	}()
	return t
}

// discoverFirst cannot tell a legacy server that ignores server/discover from a
// modern one that is still starting. So after discoverWait it sends initialize
// as well, and goes by what is answered.
func (c *Conn) discoverFirst(ctx context.Context) (*protocol.Greeting, error) {
	s := c.session
	wait := s.discoverWait
	if s.hints.slow {
		wait = s.startLimit
	}
	modern := startTry(ctx, c.discover)
	if closesWithin(modern.done, wait) && (modern.err == nil || failsInBothEras(modern.err)) {
		return modern.greeting, modern.err
	}
	legacy := startTry(ctx, c.initialize)
	select {
	case <-modern.done:
	case <-legacy.done:
	}
	crossing := s.discoverWait / 10 // the two answers may overtake each other
	answered := closesWithin(modern.done, crossing) || legacy.err != nil && closesWithin(modern.done, s.discoverWait)
	if answered && modern.err == nil {
		if closesWithin(legacy.done, crossing) && legacy.err != nil && c.usable() {
			return modern.greeting, nil
		}
		s.hints.slow = true // initialize may have set this process's era for good
		return nil, errSlowStart
	}
	<-legacy.done
	if errors.Is(legacy.err, errExited) {
		s.hints.legacy = true
	}
	return legacy.greeting, legacy.err
}

// failsInBothEras reports a failure that the other era would meet too.
func failsInBothEras(err error) bool {
	status, _ := errors.AsType[statusError](err)
	return status == http.StatusUnauthorized || errors.Is(err, errUnreachable) || errors.Is(err, errCredential)
}

func (c *Conn) initialize(ctx context.Context) (*protocol.Greeting, error) {
	params := initializeParams(c.session.options.Client)
	result, err := c.handshake(ctx, "initialize", params)
	if err != nil {
		return nil, err
	}
	// Whatever a server claims, one that accepts initialize is spoken to as legacy.
	version := min(cmp.Or(result.Text("protocolVersion"), params.Text("protocolVersion")), protocol.LatestLegacy)
	return newGreeting(version, result, result.Get("serverInfo")), nil
}

func initializeParams(client *protocol.Client) wire.Object {
	if client.Initialize != nil {
		return client.Initialize
	}
	version, info := min(cmp.Or(client.Version, protocol.LatestLegacy), protocol.LatestLegacy), client.Info
	if info == nil {
		info = ownInfo()
	}
	return wire.Single("protocolVersion", wire.String(version)).
		With("capabilities", capabilitiesOf(client)).With("clientInfo", info)
}

func (c *Conn) discover(ctx context.Context) (*protocol.Greeting, error) {
	result, err := c.handshake(ctx, "server/discover", withMeta(nil, c.protocolMeta(nil)))
	if err != nil {
		return nil, err
	}
	if !listsModern(result.Array("supportedVersions")) {
		return nil, fmt.Errorf("%w: it does not offer revision %s", errHandshake, protocol.Modern)
	}
	return newGreeting(protocol.Modern, result, result.Object("_meta").Get(protocol.MetaServerInfo)), nil
}

func listsModern(versions []wire.Value) bool {
	return slices.ContainsFunc(versions, func(v wire.Value) bool {
		text, _ := wire.Unquote(v)
		return text == protocol.Modern
	})
}

func (c *Conn) handshake(ctx context.Context, method string, params wire.Object) (wire.Object, error) {
	modern := method == "server/discover"
	ask := func() (protocol.Reply, error) {
		return c.roundTrip(ctx, &exchange{message: wire.Message{Method: method, Params: params}, modern: modern, repeatable: true})
	}
	reply, err := ask()
	// A client tries again with a revision that the refusal lists, rather than change era.
	if modern && wire.ErrorCode(reply.Error) == protocol.CodeUnsupportedVersion &&
		listsModern(wire.ObjectOf(reply.Error).Object("data").Array("supported")) {
		reply, err = ask()
	}
	if err == nil && reply.Error != nil {
		err = c.session.rejection(errHandshake, reply.Error)
	}
	return reply.Result, err
}

func newGreeting(version string, result wire.Object, info wire.Value) *protocol.Greeting {
	return &protocol.Greeting{
		Version: version, Capabilities: result.Object("capabilities"), Info: info,
		Instructions: result.Text("instructions"), Result: result,
	}
}
