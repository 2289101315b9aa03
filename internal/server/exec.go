package server

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/internal/auth/agents"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/sandbox"
	"github.com/writehold/writehold/internal/sandbox/layout"
	"github.com/writehold/writehold/internal/sandbox/network"
	"github.com/writehold/writehold/internal/setup/hosts"
	"github.com/writehold/writehold/internal/store"
)

// Exec says what runs in a sandbox whose only way out is the gate, and as whom.
type Exec struct {
	Agent   string
	Run     string
	Command []string
	Machine hosts.Machine // as exec was started
	// Policies are files that a person may apply. One in the project is guarded, and a change to it is told.
	Policies []string
	Private  []string // writehold's other files, besides the store's and those that the policy names
	// Again, with the variables in Environ, starts another exec on the same store, as this agent and run.
	Again, Environ []string
}

// An execution is the gateway of one sandbox.
type execution struct {
	gateway
	Exec
	box    *sandbox.Box
	file   *config.File // the policy at the start, whose terms last as long as the box
	layout *layout.Layout
	from   call.Origin
	report *report
	ready  atomic.Pointer[egress.Proxy] // set before the command runs

	// These wait for work that runs beside the rest of the start.
	launches func() []hostLaunch
	network  func() (*network.Network, error)
}

// RunExec runs a command in a sandbox, and is its gateway until it ends. Options.Open must
// refuse a store with no policy. Options.Warn also takes the report at the end.
func RunExec(ctx context.Context, options Options, e Exec) (status sandbox.Status, err error) {
	box, err := sandbox.Start(os.Stdin, os.Stdout, os.Stderr) // first, since it starts while the store opens
	if err != nil {
		return status, err
	}
	defer box.Close()
	x := &execution{gateway: gateway{Options: options}, Exec: e, box: box, report: newReport(options.Warn)}
	x.Warn = x.report.warn
	defer x.report.finish()
	tuneRuntime()

	s, inForce, err := options.Open(ctx)
	if err != nil {
		return status, err
	}
	x.Open = func(context.Context) (*store.Store, *authority.Authority, error) { return s, inForce, nil }
	snapshot, err := inForce.Current()
	if err != nil {
		return status, err
	}
	x.file, x.from = snapshot.File, call.Origin{Requester: agents.Requester(inForce, e.Agent), RunID: e.Run}
	x.launches, x.network = x.readLaunches(), x.startNetwork(ctx)
	defer x.stopNetwork()
	if err := x.layOut(s); err != nil {
		return status, err
	}
	defer func() { x.report.add(x.layout.Finish()...) }()
	if err := x.keepApart(snapshot.TrustConfig); err != nil {
		return status, err
	}

	s.Observe(store.Observer{Moved: x.report.moved, Joins: true, Committed: func(time.Duration, error) {}})
	x.sites = &egress.Options{Stopped: x.report.stopped}
	err = x.runParts(ctx, new(atomic.Pointer[gate.Gate]), func(ctx context.Context) (err error) {
		status, err = x.serve(ctx)
		return err
	})
	x.report.addCalls(s)
	x.report.addPaths(x.layout.Explain)
	return status, err
}

// serve runs the command, and returns when all that it has begun is on the record.
func (x *execution) serve(ctx context.Context) (status sandbox.Status, err error) {
	stopInbox, err := x.serveInbox(ctx)
	if err != nil {
		return status, err
	}
	defer stopInbox()
	plan := network.Plan{Policy: x.file, Environ: x.Machine.Env, Remotes: x.layout.Remotes}
	plan.CA, err = x.proxy.Certificate()
	if err != nil {
		return status, fmt.Errorf("cannot make the gate's certificate: %w", err)
	}
	x.ready.Store(x.proxy)
	command := x.command(plan) // while the network is being set up
	if _, err := x.network(); err != nil {
		return status, err
	}
	stopRelaying, err := x.serveRelay(ctx)
	if err != nil {
		return status, err
	}
	defer stopRelaying()

	x.launches() // they are read before the agent can change anything
	for _, note := range x.layout.Notes {
		x.Warn(note)
	}
	if err := x.box.Run(command); err != nil {
		return status, err
	}
	stopTelling := Background(ctx, func(ctx context.Context) { x.report.tell(ctx, x.box) })
	for name := range x.file.Servers {
		x.servers.Mode(x.file, name) // so that status hears of an exposed credential before any call is made
	}
	status, err = x.box.Wait()
	stopTelling()
	x.box.Close()
	x.drain(ctx)
	x.store.StopWatching()
	return status, err
}

// drain lets the writes that are being sent end, until the time is up or the person interrupts.
func (x *execution) drain(ctx context.Context) {
	ctx, stop := UntilSignal(ctx)
	defer stop()
	ctx, giveUp := context.WithTimeout(ctx, x.Drain)
	defer giveUp()
	if left := x.gate.Drain(ctx); left > 0 {
		x.report.add(unfinished(left))
	}
}

// startNetwork needs no gate yet, since nothing connects before the command runs.
func (x *execution) startNetwork(ctx context.Context) func() (*network.Network, error) {
	plan := network.Plan{Policy: x.file, Environ: x.Machine.Env}
	started := sync.OnceValues(func() (*network.Network, error) {
		return plan.Start(ctx, x.box, network.Gate{
			Dialled: func(conn net.Conn, to string) { x.ready.Load().ServeConn(conn, to, x.from) },
			Proxy:   func(conn net.Conn) { x.ready.Load().ServeProxyConn(conn, x.from) },
		})
	})
	go started()
	return started
}

func (x *execution) stopNetwork() {
	if running, err := x.network(); err == nil {
		x.report.add(running.Close()...)
	}
}

// ownFolder returns a folder in the state folder that is for exec alone.
func ownFolder(s *store.Store, name string) string {
	dir, _ := filepath.Abs(filepath.Join(s.Dir, name)) // the working directory has been read already
	return dir
}
