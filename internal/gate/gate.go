// Package gate decides on, records and sends every call, of every kind.
//
//	Call ──▶ admit ▶ facts ▶ checks ▶ commit ▶ execute ▶ finish
//	                           ▲         │ wait for people
//	Follow ───────────────── collect ◀───┘
//
// It knows no protocol: kind.go is what a kind of call gives it and gets back.
// Read path.go first, then package check, commit.go and execute.go.
package gate

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/secret/credential"
	"github.com/writehold/writehold/internal/store"
)

// Options are what a Gate is made of.
type Options struct {
	Store     *store.Store
	Authority *authority.Authority
	// Serving is set under `serve`, where agents are other users and may be on other machines.
	Serving bool
	// Lasting is set in a process that stays, and so may take up the undos that others have asked for.
	Lasting bool
	// Brief is set in a process that is started for one tool use, and is mostly gone in milliseconds.
	Brief bool
	// Sandbox is set under `exec`, where every requester is in it. Roots are then the folders of its project.
	Sandbox call.Sandbox
	Roots   []string
	Named   func(path string) // hears of the files that calls which run in there name, since it may lack them
	// Shares, under `exec`, reports whether a file is the agent's to change, and the same inside as here.
	Shares func(path string) bool
	// Secrets returns the credentials that a policy names, for the guardrails to look out for.
	Secrets func(*config.File) []string
	Warn    func(string) // takes alerts for the operator, which hold no payloads
}

// A Gate is one process's door to everything that agents can change.
type Gate struct {
	Options
	Credentials credential.Held // that this process has

	self              string // the name under which this process claims calls
	approvals         approval.Service
	grants            grant.Finder
	backends          []Backend
	secretsOf         atomic.Pointer[config.File] // the latest policy whose secrets are in Credentials
	gettingCredential sync.Map                    // the ids of held calls whose credential a request is obtaining
	lines             lines
	runs              runs
	drain             drain
	floods            floods

	undoSenders map[string]UndoReach
	undoLines   undoLines

	// Every request holds busy for reading, so that Close can wait for their records.
	busy    sync.RWMutex
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// New enlists this process with the store. The caller must Start the gate, and then Close it.
func New(options Options) (*Gate, error) {
	self, err := options.Store.Enlist()
	if err != nil {
		return nil, err
	}
	g := &Gate{Options: options, self: self, approvals: approval.Service{Store: options.Store, Authority: options.Authority}}
	g.drain.begun = make(chan struct{})
	g.runs.current = map[call.Requester]servedRun{}
	g.undoSenders = map[string]UndoReach{}
	if !g.Brief {
		g.Store.Watch()
	}
	return g, nil
}

// Start begins the work that belongs to no request.
func (g *Gate) Start(backends ...Backend) {
	ctx, stop := context.WithCancel(context.Background())
	g.backends, g.stop = backends, stop
	if g.Brief {
		g.workers.Go(func() { g.tendBriefly(ctx) })
	} else {
		g.workers.Go(func() { g.tend(ctx) })
	}
}

// Close returns when each request has left its record. Their contexts must have ended.
func (g *Gate) Close() {
	g.stop()
	for _, backend := range g.backends {
		backend.Disconnect()
	}
	g.workers.Wait()
	g.busy.Lock()
	defer g.busy.Unlock()
	g.floods.record(g.Store, true)
	for _, backend := range g.backends {
		backend.Close()
	}
}

// Approvals returns the service by which people decide on this gate's calls.
func (g *Gate) Approvals() approval.Service { return g.approvals }

// InForce returns the policy, trust and pins that are in force.
func (g *Gate) InForce() (*authority.Snapshot, *call.Refusal) { return g.inForce(g.Authority.Current) }

func (g *Gate) inForce(look func() (*authority.Snapshot, error)) (*authority.Snapshot, *call.Refusal) {
	snapshot, err := look()
	if errors.Is(err, authority.ErrOtherStore) {
		return nil, call.Refuse(call.CodeServerUntrusted, err.Error())
	}
	if err != nil {
		return nil, StoreFailure(err)
	}
	if g.secretsOf.Load() != snapshot.File {
		g.Credentials.Add(g.Secrets(snapshot.File)...)
		g.Store.KeepAtMost(snapshot.File.Retention.Bytes(), snapshot.File.Retention.Usual())
		g.secretsOf.Store(snapshot.File)
	}
	return snapshot, nil
}

// StoreFailure is the refusal for an error of the store.
func StoreFailure(err error) *call.Refusal {
	return call.Refuse(call.CodeStoreUnavailable, "writehold cannot keep its record").Because(err)
}
