// Package server wires a gateway together: the gate, what feeds it, and the work that runs beside it.
package server

import (
	"context"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/fleet"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/budget"
	"github.com/writehold/writehold/internal/lib/collector"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/mcp/gated"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/mcp/relay"
	"github.com/writehold/writehold/internal/mcp/tracing"
	"github.com/writehold/writehold/internal/record/evidence"
	"github.com/writehold/writehold/internal/sandbox/mode"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/ui/inbox"
	"github.com/writehold/writehold/internal/ui/notify"
	"github.com/writehold/writehold/internal/undo/files"
)

// Options are what every kind of gateway is made of.
type Options struct {
	// Open opens the store and reads its statements. The caller closes the store.
	Open    func(context.Context) (*store.Store, *authority.Authority, error)
	Config  string // the path of the policy file; without it, no sandboxed server starts
	Version string
	Inbox   Inbox
	Drain   time.Duration // after a signal, the longest wait for calls that are being sent
	Stderr  io.Writer     // takes what servers print there; nil discards it
	Warn    func(string)

	Describe func() fleet.Report // this machine, for a company that it has joined

	// SendsNoUndos leaves it to other gateways to send the undos that this one holds.
	SendsNoUndos bool
}

// A FlagError says that the command line is wrong, and how to correct it.
type FlagError string

func (e FlagError) Error() string { return string(e) }

// A gateway is the parts of one process.
type gateway struct {
	Options
	launch    *config.Launch // given on the command line, in place of the policy's
	serving   bool           // agents come over HTTP, so they need not be this process's user
	anonymous bool
	room      relay.Room // zero unless serving
	lasting   bool       // it does not end with one command
	brief     bool       // it ends with one tool use
	confined  confinement
	sites     *egress.Options // nil unless agents reach sites through it
	log       *slog.Logger    // nil unless serving

	origin atomic.Pointer[string] // its public address; nil until it listens

	store     *store.Store
	authority *authority.Authority
	gate      *gate.Gate
	servers   *gated.Servers
	proxy     *egress.Proxy
	relay     *relay.Relay
	tracer    *tracing.Tracer // nil unless tracing is on
}

// openGate opens the store and starts the gate, which the caller must close.
func (g *gateway) openGate(ctx context.Context) (err error) {
	g.store, g.authority, err = g.Open(ctx)
	if err != nil {
		return err
	}
	g.gate, err = gate.New(gate.Options{
		Store: g.store, Authority: g.authority, Serving: g.serving, Secrets: launch.Credentials, Warn: g.Warn,
		Sandbox: g.confined.sandbox, Roots: g.confined.roots, Named: g.confined.named, Shares: g.confined.shares,
		Lasting: g.lasting, Brief: g.brief,
	})
	if err != nil {
		return err
	}
	options := gated.Options{
		Config: g.Config, Anonymous: g.anonymous, Stderr: g.Stderr, Box: g.confined.servers, HowToConnect: g.howToConnect,
	}
	if g.confined.reach != nil {
		options.Reach = mode.NewExec(g.store, g.store.Self(), *g.confined.reach)
	}
	g.servers = gated.New(g.gate, options)
	g.proxy = g.newProxy()
	if !g.SendsNoUndos {
		g.gate.SendUndos(files.Sender, files.Reach(g.gate))
		g.gate.SendUndos(gated.UndoSender, g.servers.ReachUndo)
		g.gate.SendUndos(egress.UndoSender, g.proxy.ReachUndo)
	}
	g.gate.Start(g.proxy, g.servers) // in this order, since the servers close the keeper of credentials
	return nil
}

// run starts every part, calls serve, and then stops them. The context given to
// serve ends after a signal, once the gate has drained.
func (g *gateway) run(ctx context.Context, serve func(context.Context) error) (err error) {
	var running atomic.Pointer[gate.Gate]
	ctx, stop := g.untilDrained(ctx, &running)
	defer stop()
	tuneRuntime()
	return g.runParts(ctx, &running, serve)
}

// runParts is run for a caller that looks after signals. Running gets the gate once there is one.
func (g *gateway) runParts(
	ctx context.Context, running *atomic.Pointer[gate.Gate], serve func(context.Context) error,
) (err error) {
	// A host that closes our output must not end the process before its records are written.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	g.lasting = true
	if err := g.openGate(ctx); err != nil {
		return err
	}
	running.Store(g.gate)
	g.tracer, err = tracing.FromEnvironment(tracing.Options{Version: g.Version, MetaKey: gated.MetaKey, Warn: g.Warn})
	if err != nil {
		g.Warn("tracing is off: " + err.Error()) // the variables may be meant for the host
	}
	defer g.tracer.Close()
	stopEvidence := evidence.Sender{Store: g.store, Authority: g.authority, Warn: g.Warn}.Start()
	defer stopEvidence() // it stops after the gate, and so sends its last records
	stopSyncing := fleet.Member{Store: g.store, Authority: g.authority, Describe: g.Describe}.KeepInTouch(g.Warn)
	defer stopSyncing()
	defer g.gate.Close()
	stopNotifying := g.startNotifying()
	defer stopNotifying()
	g.relay = relay.New(g.servers, relay.Options{Launch: g.launch, Tracer: g.tracer, Version: g.Version, Room: g.room})
	defer g.relay.Close()
	return serve(ctx)
}

func (g *gateway) approvals() approval.Service {
	return approval.Service{Store: g.store, Authority: g.authority}
}

func (g *gateway) startNotifying() (stop func()) {
	return notify.Start(notify.Options{
		Approvals: g.approvals(), Serving: g.serving, Warn: g.Warn,
		Inbox: func() string { return inbox.Address(g.store) },
	})
}

// tuneRuntime suits Go's runtime to a gateway, unless the usual variables say otherwise.
func tuneRuntime() {
	collector.StayRelaxed() // nearly all that a gateway allocates is dead within the call
	budget.LimitHeap()
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1) // the store's writer keeps its processor through a short sync
	}
}

// Background runs job until stop is called, which waits for it.
func Background(ctx context.Context, job func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { job(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

// stopSignals are those that ask a command to stop. Listening for SIGHUP would
// undo nohup, which has it ignored.
func stopSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

// untilDrained returns a context that ends once a signal has come and the gate
// has drained, or a second signal has come. While there is no gate, one is enough.
func (g *gateway) untilDrained(ctx context.Context, running *atomic.Pointer[gate.Gate]) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, stopSignals()...)
	signalled := func() bool {
		select {
		case <-signals:
			return true
		case <-ctx.Done():
			return false
		}
	}
	go func() {
		defer cancel()
		if !signalled() || running.Load() == nil {
			return
		}
		draining, giveUp := context.WithTimeout(ctx, g.Drain)
		defer giveUp()
		go func() {
			signalled()
			giveUp()
		}()
		if g.log != nil {
			promptly(func() { g.log.Info("draining", "at_most", g.Drain.String()) })
		}
		if left := running.Load().Drain(draining); left > 0 {
			promptly(func() { g.Warn(unfinished(left)) })
		}
	}()
	return ctx, func() {
		cancel()
		signal.Stop(signals)
	}
}

func unfinished(requests int) string {
	return "stopping with " + phrase.Count(requests, "request") + " unfinished; " +
		"a write among them is now uncertain, and `writehold pending` lists it"
}

// UntilSignal returns a context that ends at one of stopSignals.
func UntilSignal(ctx context.Context) (_ context.Context, stop func()) {
	return signal.NotifyContext(ctx, stopSignals()...)
}

// promptly keeps a log that nobody reads from holding the end of the process up.
func promptly(write func()) {
	written := make(chan struct{})
	go func() {
		defer close(written)
		write()
	}()
	select {
	case <-written:
	case <-time.After(time.Second):
	}
}
