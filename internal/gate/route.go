package gate

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/mcp/upstream"
	"github.com/writehold/writehold/internal/sandbox/mode"
	"github.com/writehold/writehold/internal/secret/lease"
	"github.com/writehold/writehold/internal/store"
)

// A route is where a link leads under one snapshot.
type route struct {
	snapshot *authority.Snapshot
	trust    authority.Trust
	inPolicy call.Cause // that makes it advisory
	reach    *mode.Process
	*running
}

// running is one instance, with the session that keeps it up.
type running struct {
	instance *launch.Instance
	timeout  time.Duration
	session  *lease.Session
	catalog  *catalog.Catalog
	writes   sync.RWMutex // read-held by each write in flight
}

// resolve returns the route under what is in force now. It starts nothing.
func (l *Link) resolve() (*route, *call.Refusal) {
	snapshot, err := l.gate.authority.Current()
	if errors.Is(err, authority.ErrOtherStore) {
		return nil, call.Refuse(call.CodeServerUntrusted, err.Error())
	}
	if err != nil {
		return nil, storeFailure(err)
	}
	if l.visit != nil {
		l.gate.holdCredentials(snapshot.File)
		return l.visit.route(snapshot, l.options.Server)
	}
	if r := l.route.Load(); r != nil && r.snapshot == snapshot {
		return r, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	r, refusal := l.plan(snapshot)
	if l.running != nil && (r == nil || r.running != l.running) {
		l.gate.retiring.Go(l.running.retire)
	}
	if l.running = nil; r != nil {
		l.running, l.instances[r.instance.ID] = r.running, true
	}
	l.route.Store(r)
	return r, refusal
}

func (l *Link) plan(snapshot *authority.Snapshot) (*route, *call.Refusal) {
	g, name := l.gate, l.options.Server
	server := snapshot.File.Servers[name]
	shape := launch.ShapeOf(server.Launch, l.options.Launch)
	trust, trusted := snapshot.Trusted(name, shape, ".")
	switch {
	case l.closed:
		return nil, call.Refuse(call.CodeUpstreamUnavailable, "the connection to the server was closed")
	case snapshot.Anchor == "":
		return nil, call.Refuse(call.CodeServerUntrusted, authority.ErrNoPolicy.Error())
	case server.Intents:
		return nil, call.Refuse(call.CodeServerUntrusted, "this server takes only intents, and is never started")
	case shape.Empty():
		return nil, call.Refuse(call.CodeServerUntrusted, "the policy has no command or URL for this server")
	case !trusted:
		if !snapshot.TrustConfig && l.refusedAt != snapshot {
			l.refusedAt = snapshot
			catalog.NoteRefused(g.store, name, shape)
		}
		return nil, call.Refuse(call.CodeServerUntrusted, "nobody has trusted this launch of the server in this folder, so it was not started")
	}
	g.holdCredentials(snapshot.File)
	instance, err := launch.Resolve(g.store, launch.Request{
		Name: name, Server: server, Given: l.options.Launch, Isolate: g.options.Serving, Held: &g.held,
		Policy: snapshot.File, Keeper: g.leases, Private: launch.Private(snapshot.File, name, g.options.Config),
	})
	if errors.Is(err, config.ErrExposed) {
		if l.refusedAt != snapshot { // the remedy is for the operator, and not for the model
			l.refusedAt = snapshot
			g.options.Warn(name + ": " + err.Error())
		}
		return nil, call.Refuse(call.CodeUpstreamUnavailable, "the server was not contacted, since "+config.Exposure)
	}
	if err != nil {
		return nil, call.Refuse(call.CodeUpstreamUnavailable, "the server's launch cannot be expanded").Because(err)
	}
	inPolicy := mode.InPolicy(snapshot.File, name)
	timeout := cmp.Or(time.Duration(server.Timeout), config.DefaultTimeout)
	if l.running != nil && l.running.instance.ID == instance.ID && l.running.timeout == timeout {
		l.running.session.ReviewSecret()
		return &route{snapshot, trust, inPolicy, g.reach, l.running}, nil
	}
	return &route{snapshot, trust, inPolicy, g.reach, &running{
		instance: instance, timeout: timeout,
		session: lease.Open(upstream.Options{
			Endpoint: instance.Endpoint, Client: l.options.Client, Host: l.options.Host, Shared: l.options.Requester == call.Requester{},
			Timeout: timeout, Stderr: g.options.Stderr, OnToolsChanged: l.announce,
		}, instance.Credentials.Read, l.options.Requester),
		catalog: (&catalog.Catalog{
			Store: g.store, Authority: g.authority, Server: name, Instance: instance.ID, Client: l.options.Client, Warn: g.options.Warn,
		}).Start(),
	}}, nil
}

// retire stops an instance that its link no longer leads to. Cutting off a
// write would only make it uncertain, so those in flight finish first.
func (r *running) retire() {
	r.writes.Lock()
	defer r.writes.Unlock()
	r.session.Close()
}

func (r *route) connect(ctx context.Context) (*upstream.Conn, *call.Refusal) {
	conn, err := r.session.Connect(ctx)
	if refusal, ok := errors.AsType[*call.Refusal](err); ok {
		return nil, refusal
	}
	if err != nil {
		return nil, call.Refuse(call.CodeUpstreamUnavailable, "the server is unavailable").Because(err)
	}
	return conn, nil
}

// look connects, and compares what the server offers on that very connection with the pins.
func (r *route) look(ctx context.Context, freshness catalog.Freshness) (*upstream.Conn, *catalog.Inventory, *call.Refusal) {
	for again := true; ; again = false {
		conn, refusal := r.connect(ctx)
		if refusal != nil {
			return nil, nil, refusal
		}
		inventory, err := r.catalog.Look(ctx, conn, r.snapshot, freshness)
		if err == nil {
			return conn, inventory, nil
		}
		if errors.Is(err, store.ErrUnavailable) {
			return nil, nil, storeFailure(err)
		}
		if !again || !turnedAway(err) {
			return nil, nil, call.Refuse(call.CodeUpstreamUnavailable, "the server did not list its tools").Because(err)
		}
	}
}

// turnedAway reports a request that found its connection dead or its session
// expired. If the request changes nothing, it is worth one try on a new connection.
func turnedAway(err error) bool {
	failure, ok := errors.AsType[*upstream.Error](err)
	return ok && failure.Delivery != upstream.Unknown
}

// describe notes on c where it is going, and under which policy.
func (r *route) describe(c *call.Call) {
	c.Fingerprint, c.Instance, c.Revision = r.trust.Fingerprint, r.instance.ID, r.snapshot.Revision
	c.ModeCause = r.cause()
	c.Mode = c.ModeCause.Mode()
}

// cause returns why the route is advisory now, if it is.
func (r *route) cause() call.Cause {
	if r.inPolicy != "" {
		return r.inPolicy
	}
	return r.reach.Cause()
}

// replayWindow is how long an outcome that may have been missed is kept for a twin.
func (r *route) replayWindow(server string) time.Duration {
	return time.Duration(r.snapshot.File.ApprovalFor(server, config.Approval{}).Expires)
}
