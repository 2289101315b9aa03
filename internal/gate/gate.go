// Package gate is the one door between hosts and servers.
//
// The path of a call is four files, in this order:
//
//	path.go     the checks before any rule, and the verdict
//	enter.go    twins, and the one transaction that decides and records
//	follow.go   waiting for a person
//	recheck.go  the last look before a held call leaves
//
// The rest hangs off those:
//
//	link.go, route.go               which instance a call goes to
//	read.go, preview.go, methods.go what passes without a claim
//	grant.go, exception.go          an ask or a deny that people answered in advance
//	reserve.go, spare.go, freeze.go limits and once_per; caps on asking; the stop on all acts
//	label.go, guard.go              what a run has read; the guardrails
//	wait.go, stage.go, submit.go    writehold's own tools
//	intent*.go                      a call that its requester makes itself
//	reconcile.go, probe.go, late.go settling an uncertain call without a person
//	refuse.go, answer.go            what the model is told
//	tend.go, drain.go               work that belongs to no request; stopping
package gate

import (
	"context"
	"io"
	"sync"
	"sync/atomic"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/sandbox/mode"
	"github.com/writehold/writehold/internal/secret/credential"
	"github.com/writehold/writehold/internal/secret/lease"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/writer"
)

// Options are what a Gate is made of.
type Options struct {
	Store     *store.Store
	Authority *authority.Authority
	Config    string // the path of the policy file, which sandboxes must not reach
	// Serving is set under `serve`, where children get only the variables that
	// their entries name, and every server of the policy is within reach.
	Serving   bool
	Anonymous bool         // under `serve`, requests without a token are let in
	Stderr    io.Writer    // takes what servers print there; nil discards it
	Warn      func(string) // takes alerts for the operator, which hold no payloads
}

// A Gate decides on, records and sends the calls of one process.
type Gate struct {
	options   Options
	store     *store.Store
	authority *authority.Authority
	approvals approval.Service
	grants    grant.Finder
	writer    *writer.Writer
	leases    *lease.Keeper
	reach     *mode.Process
	hostRoots atomic.Pointer[hostRoots]
	runs      runs
	drain     drain
	held      credential.Held
	heldOf    atomic.Pointer[config.File] // the latest policy whose credentials are held

	// Every request holds busy for reading, so that Close can wait for their records.
	busy     sync.RWMutex
	stop     context.CancelFunc
	workers  sync.WaitGroup
	retiring sync.WaitGroup // instances that no link leads to any more

	mu       sync.Mutex
	links    map[*Link]bool
	watchers map[*func()]bool
}

// New returns a running Gate.
func New(options Options) (*Gate, error) {
	w, err := writer.New(options.Store)
	if err != nil {
		return nil, err
	}
	g := &Gate{
		options: options, store: options.Store, authority: options.Authority, writer: w,
		approvals: approval.Service{Store: options.Store, Authority: options.Authority},
		links:     map[*Link]bool{}, watchers: map[*func()]bool{},
	}
	g.drain.begun = make(chan struct{})
	g.runs.current = map[call.Requester]servedRun{}
	g.leases = lease.NewKeeper(g.store, w.Name(), &g.held, options.Warn)
	g.reach = mode.NewProcess(g.store, w.Name(), options.Serving, options.Anonymous)
	g.store.Watch()
	ctx, stop := context.WithCancel(context.Background())
	g.stop = stop
	g.workers.Go(func() { g.tend(ctx) })
	return g, nil
}

// Close stops every server, and returns when each request has left its record.
// The requests' contexts must have ended.
func (g *Gate) Close() {
	g.stop()
	var closing sync.WaitGroup
	for _, l := range g.openLinks() {
		closing.Go(l.shut)
	}
	closing.Wait()
	g.workers.Wait()
	g.busy.Lock()
	defer g.busy.Unlock()
	g.retiring.Wait()
	g.leases.Close()
}

// Servers returns the names of the servers in the policy in force, sorted.
func (g *Gate) Servers() (names []string) {
	snapshot, err := g.authority.Current()
	if err != nil {
		return nil
	}
	for _, name := range snapshot.Servers() {
		if entry := snapshot.File.Servers[name]; len(entry.Command) > 0 || entry.URL != "" {
			names = append(names, name)
		}
	}
	return names
}

// Server returns a server's entry in the policy in force.
func (g *Gate) Server(name string) (config.Server, bool) {
	snapshot, err := g.authority.Current()
	if err != nil {
		return config.Server{}, false
	}
	server, ok := snapshot.File.Servers[name]
	return server, ok
}

// MayServe reports whether the policy in force has a server. While that cannot be
// read it says yes, so that a host hears of the outage and not that the server has gone.
func (g *Gate) MayServe(name string) bool {
	snapshot, err := g.authority.Current()
	if err != nil {
		return true
	}
	_, ok := snapshot.File.Servers[name]
	return ok
}

// OnChange has f called after each change of policy, trust or pins.
func (g *Gate) OnChange(f func()) (stop func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.watchers[&f] = true
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.watchers, &f)
	}
}
