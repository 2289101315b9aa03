package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/mcp/front"
	"github.com/writehold/writehold/internal/mcp/relay"
	"github.com/writehold/writehold/internal/mcp/tracing"
)

const defaultAgent = "default"

func (a *app) runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run [NAME] [-- COMMAND…]",
		Short: "Be the gateway on standard input and output",
		Long: `Speaks MCP to the host that started it.

With NAME it stands in front of that one server, and tools keep their names. The
server is launched as the policy says, or as the command after -- or --url says.
Without NAME it offers every server of the policy, as server__tool.`,
		Example: `  writehold run ledger
  writehold run files -- npx -y @modelcontextprotocol/server-filesystem ~/notes
  writehold run tracker --url https://mcp.example.com/mcp`,
	}
	agent := command.Flags().String("agent", defaultAgent, "the agent's `name`, for rules and the record")
	flags := addLaunchFlags(command)
	web := addInboxFlags(command, inboxAuto)
	a.addDrainFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		name, given, err := flags.parse(command, args)
		if err = cmp.Or(err, web.check(), checkName("--agent", *agent)); err != nil {
			return err
		}
		return a.gateway(command.Context(), gate.Options{Stderr: a.errOut}, given, func(ctx context.Context, g *gate.Gate, r *relay.Relay) error {
			a.advise(name, given)
			stopInbox, err := a.serveInbox(ctx, web, true)
			if err != nil {
				return err
			}
			defer stopInbox()
			run, err := a.store.RunOfHost(ancestors())
			if err != nil {
				a.warn("gateways that this host starts through other programs may not share its run: " + err.Error())
			}
			return front.ServeStdio(ctx, r, front.StdioOptions{Server: name, Requester: g.Requester(*agent), RunID: run, Draining: g.Draining})
		})
	}
	return command
}

// advise tells whoever reads the host's log what a server that will not start needs.
func (a *app) advise(name string, given *config.Launch) {
	snapshot, err := a.authority.Current()
	if err != nil || name == "" || snapshot.Anchor == "" {
		return
	}
	shape := snapshot.Shape(name, given)
	if _, trusted := snapshot.Trusted(name, shape, "."); shape.Empty() {
		a.warn(fmt.Sprintf("the policy in force has no command or URL for %q; %s", name, config.DidYouMean(name, snapshot.Servers(), "add one, or give it after --")))
	} else if !trusted {
		a.warn(fmt.Sprintf("%s is not trusted in this folder; an admin can review it in `writehold inbox`, or by running this same command with `trust` in place of `run`", name))
	}
}

// gateway runs serve with a gate and a relay until it returns. Its context ends
// after a signal, once the gate has drained: until then everything goes on working.
func (a *app) gateway(ctx context.Context, options gate.Options, given *config.Launch, serve func(context.Context, *gate.Gate, *relay.Relay) error) error {
	// A host that closes our output must not end the process before its records are written.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	var running atomic.Pointer[gate.Gate]
	ctx, stop := a.untilDrained(ctx, &running)
	defer stop()
	tuneRuntime()

	a.exposed = !options.Serving
	if err := a.openAuthority(ctx, true); err != nil {
		return err
	}
	if snapshot, err := a.authority.Current(); err == nil {
		if err := snapshot.RequireKind(a.trustConfig); err != nil {
			return err
		}
		if snapshot.Anchor == "" {
			a.warn("no policy is in force, so no server is started; put one in force with `writehold apply`")
		}
	}
	options.Store, options.Authority, options.Warn = a.store, a.authority, a.warn
	options.Config, _ = a.configPath() // without it, no sandboxed server starts
	g, err := gate.New(options)
	if err != nil {
		return err
	}
	running.Store(g)
	a.tracer, err = tracing.FromEnvironment(tracing.Options{Version: ownVersion().Version, MetaKey: gate.MetaKey, Warn: a.warn})
	if err != nil {
		a.warn("tracing is off: " + err.Error()) // the variables may be meant for the host
	}
	defer a.tracer.Close()
	defer a.evidenceSender().Start()() // it stops after the gate, and so sends its last records
	defer g.Close()
	defer a.startNotifying(options.Serving)()
	r := relay.New(g, relay.Options{Launch: given, Tracer: a.tracer, Version: ownVersion().Version})
	defer r.Close()
	return serve(ctx, g, r)
}

// tuneRuntime suits Go's runtime to a gateway, unless the usual variables say otherwise.
func tuneRuntime() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400) // nearly all that a gateway allocates is dead within the call
	}
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1) // the store's writer keeps its processor through a short sync
	}
}
