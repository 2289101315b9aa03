package gated

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/mcp/upstream"
	"github.com/writehold/writehold/internal/secret/lease"
	"github.com/writehold/writehold/internal/store"
)

// A route is where a link leads under one snapshot.
type route struct {
	snapshot *authority.Snapshot
	trust    authority.Trust
	launch   string // for approvers
	*running
}

// running is one instance, with the session that keeps it up.
type running struct {
	instance *launch.Instance
	timeout  time.Duration
	terms    loginTerms
	login    *login
	session  *lease.Session
	catalog  *catalog.Catalog
	start    *startWatch
	writes   sync.RWMutex // read-held by each write in flight
}

// resolve returns the route under what is in force now.
func (l *Link) resolve() (*route, *call.Refusal) {
	snapshot, refusal := l.gate.InForce()
	if refusal != nil {
		return nil, refusal
	}
	r, refusal := l.routeUnder(snapshot)
	if refusal == gate.Superseded {
		return l.resolve()
	}
	if frozen := check.ReadsFrozen(snapshot, l.options.Requester, l.options.Server); frozen != nil {
		return nil, frozen
	}
	return r, refusal
}

// routeUnder returns where the link leads under a snapshot. It starts nothing.
func (l *Link) routeUnder(snapshot *authority.Snapshot) (*route, *call.Refusal) {
	if r := l.route.Load(); r != nil && r.snapshot == snapshot {
		return r, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	// Going back to an earlier route would stop the server in use, or start one whose trust has been revoked.
	if l.gate.Authority.Superseded(snapshot) {
		return nil, gate.Superseded
	}
	r, refusal := l.plan(snapshot)
	if l.running != nil && (r == nil || r.running != l.running) {
		l.servers.working.Go(l.running.retire)
	}
	l.running = nil
	if r != nil {
		l.running, l.instances[r.instance.ID] = r.running, true
	}
	l.route.Store(r)
	return r, refusal
}

func (l *Link) plan(snapshot *authority.Snapshot) (*route, *call.Refusal) {
	g, name := l.gate, l.options.Server
	server := snapshot.File.Servers[name]
	shape := launch.ShapeOf(server.Launch, l.options.Launch)
	trust, trusted := snapshot.Trusted(name, shape, cmp.Or(l.options.workdir, "."))
	if l.options.Relayed.Hearsay && (snapshot.TrustConfig || trust.Shape.Fingerprint() != shape.Fingerprint()) {
		trusted = false
	}
	switch {
	case l.closed:
		return nil, call.Refuse(call.CodeUpstreamUnavailable, "the connection to the server was closed")
	case snapshot.Anchor == "":
		return nil, call.Refuse(call.CodeServerUntrusted, authority.ErrNoPolicy.Error())
	case server.Intents:
		return nil, call.Refuse(call.CodeServerUntrusted, "this server takes only intents, and is never started")
	case !snapshot.File.IsMCP(name):
		return nil, call.Refuse(call.CodeServerUntrusted, "this server is a site, which agents reach over HTTP")
	case shape.Empty():
		return nil, call.Refuse(call.CodeServerUntrusted, "the policy has no command or URL for this server")
	case !trusted:
		if !snapshot.TrustConfig && l.refusedAt != snapshot {
			l.refusedAt = snapshot
			catalog.NoteRefused(g.Store, name, shape)
		}
		return nil, call.Refuse(call.CodeServerUntrusted,
			"the server was not started, because nobody has trusted its command or address in this folder")
	}
	person := snapshot.File.PersonBehind(l.options.Requester)
	instance, err := launch.Resolve(g.Store, launch.Request{
		Name: name, Server: server, Given: l.options.Launch, Isolate: g.Serving, Held: &g.Credentials,
		Box: cmp.Or(l.options.box, l.servers.options.Box), Dir: l.options.Relayed.Dir, Workdir: l.options.workdir,
		Personal: g.Serving, Person: person,
		Policy: snapshot.File, Keeper: l.servers.leases, Private: launch.Private(snapshot.File, name, l.servers.options.Config),
	})
	if err != nil && l.failedAt != snapshot {
		l.failedAt = snapshot
		catalog.NoteStart(g.Store, name, trust.Shape, err.Error())
	}
	if errors.Is(err, config.ErrExposed) {
		if l.refusedAt != snapshot { // the remedy is for the operator, and not for the model
			l.refusedAt = snapshot
			g.Warn(name + ": " + err.Error())
		}
		return nil, call.Refuse(call.CodeUpstreamUnavailable, "the server was not contacted, since "+config.Exposure)
	}
	if errors.Is(err, launch.ErrWouldLeak) {
		if l.refusedAt != snapshot {
			l.refusedAt = snapshot
			g.Warn(name + " was not started: " + err.Error())
		}
		return nil, call.Refuse(call.CodeServerUntrusted, "the server was not started: "+err.Error())
	}
	if err != nil {
		return nil, call.Refuse(call.CodeUpstreamUnavailable,
			"a variable or file that the server's entry refers to cannot be read").Because(err)
	}
	if instance.Unconfined {
		l.servers.reach.Weaken(call.CauseUnsandboxedChild)
	}
	described := trust.Shape.String()
	if dir := instance.Endpoint.Dir; dir != "" {
		described += " (in " + dir + ")"
	}
	timeout := cmp.Or(time.Duration(server.Timeout), config.DefaultTimeout)
	terms := termsOf(instance, server, person)
	if r := l.running; r != nil && r.instance.ID == instance.ID && r.timeout == timeout && r.terms == terms {
		l.running.session.ReviewSecret()
		return &route{snapshot, trust, described, l.running}, nil
	}
	login := l.newLogin(instance, terms)
	return &route{snapshot, trust, described, &running{
		instance: instance, timeout: timeout, start: &startWatch{store: g.Store, server: name, shape: trust.Shape},
		terms: terms, login: login,
		session: lease.Open(upstream.Options{
			Endpoint: instance.Endpoint, Client: l.options.Client, Host: l.options.Host, Shared: l.options.Requester == call.Requester{},
			Timeout: timeout, Stderr: l.servers.options.Stderr, OnToolsChanged: l.announce, MayAnswer: l.mayAnswer,
			Roots: g.Roots,
		}, instance.Credentials.Read, l.options.Requester),
		catalog: (&catalog.Catalog{
			Store: g.Store, Authority: g.Authority, Server: name, Instance: instance.ID, Client: l.options.Client, Warn: g.Warn,
			Timeout:  instance.Timeout,
			Personal: func() bool { return server.Credentials.PerRequester() || login.exists() },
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
	if refusal := r.checkLogin(ctx, false); refusal != nil {
		return nil, refusal
	}
	conn, err := r.session.Connect(ctx)
	if err == nil {
		return conn, nil
	}
	if refusal := r.login.refusalFor(err); refusal != nil {
		return nil, refusal // which is no failure of the server's, for admins to hear of
	}
	refusal, ok := errors.AsType[*call.Refusal](err)
	if !ok {
		refusal = call.Refuse(call.CodeUpstreamUnavailable, "the server is unavailable").Because(err)
	}
	r.start.note(ctx, refusal)
	return nil, refusal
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
			r.start.note(ctx, nil)
			return conn, inventory, nil
		}
		if errors.Is(err, store.ErrUnavailable) {
			return nil, nil, gate.StoreFailure(err)
		}
		if refusal := r.login.refusalFor(err); refusal != nil {
			return nil, nil, refusal
		}
		if !again || !turnedAway(err) {
			refusal = call.Refuse(call.CodeUpstreamUnavailable, "the server did not list its tools").Because(err)
			r.start.note(ctx, refusal)
			return nil, nil, refusal
		}
	}
}

// turnedAway reports a request that found its connection dead or its session
// expired. If the request changes nothing, it is worth one try on a new connection.
func turnedAway(err error) bool {
	failure, ok := errors.AsType[*upstream.Error](err)
	return ok && failure.Delivery != upstream.Unknown
}

// mayAnswer says whether the host's answer may reach a server that has asked outside any call.
// The question may be for a write that has been given up on, so none does while acts are frozen.
func (l *Link) mayAnswer() error {
	snapshot, err := l.gate.Authority.Refresh()
	if err == nil && snapshot.Frozen(l.options.Requester, l.options.Server) {
		return call.Frozen(false)
	}
	return err
}
