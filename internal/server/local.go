package server

import (
	"context"
	"fmt"

	"github.com/writehold/writehold/internal/auth/agents"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/intent"
	"github.com/writehold/writehold/internal/mcp/front"
	"github.com/writehold/writehold/internal/policy"
)

// Stdio says what a gateway on standard input and output offers, and to whom.
type Stdio struct {
	Agent  string
	Server string         // empty for every server of the policy
	Launch *config.Launch // nil to launch the server as the policy says
}

// ServeStdio is the gateway of the host that started this process.
func ServeStdio(ctx context.Context, options Options, s Stdio) error {
	g := &gateway{Options: options, launch: s.Launch}
	return g.run(ctx, func(ctx context.Context) error {
		g.warnIfUnstartable(s.Server)
		stopInbox, err := g.serveInbox(ctx)
		if err != nil {
			return err
		}
		defer stopInbox()
		run, err := g.store.RunOfHost(ancestors())
		if err != nil {
			g.Warn("gateways that this host starts through other programs may not share its run: " + err.Error())
		}
		return front.ServeStdio(ctx, g.relay, front.StdioOptions{
			Server: s.Server, Requester: agents.Requester(g.authority, s.Agent), RunID: run, Draining: g.gate.Draining,
		})
	})
}

// warnIfUnstartable tells whoever reads the host's log what a server that will not start needs.
func (g *gateway) warnIfUnstartable(name string) {
	snapshot, err := g.authority.Current()
	if err != nil || name == "" || snapshot.Anchor == "" {
		return
	}
	shape := snapshot.Shape(name, g.launch)
	if _, trusted := snapshot.Trusted(name, shape, "."); shape.Empty() {
		hint := config.DidYouMean(name, snapshot.Servers(), "add one, or give it after --")
		g.Warn(fmt.Sprintf("the policy in force has no command or URL for %q; %s", name, hint))
	} else if !trusted {
		g.Warn(name + " is not trusted in this folder; an admin can review it in `writehold inbox`, " +
			"or by running this same command with `trust` in place of `run`")
	}
}

// OpenIntents makes this process a gateway for an agent's intents, in the run of the host that started it.
func OpenIntents(ctx context.Context, options Options, agent string) (_ intent.Local, stop func(), err error) {
	hosts := make(chan []string, 1)
	go func() { // beside the opening of the store
		hosts <- ancestors()
		policy.Prepare()
	}()
	g := &gateway{Options: options, brief: true}
	if err := g.openGate(ctx); err != nil {
		return intent.Local{}, nil, err
	}
	run, err := g.store.RunOfHost(<-hosts)
	if err != nil {
		g.gate.Close()
		return intent.Local{}, nil, err
	}
	stopNotifying := g.startNotifying()
	stop = func() {
		stopNotifying()
		g.gate.Close()
	}
	return intent.Local{Gate: g.gate, From: call.Origin{Requester: agents.Requester(g.authority, agent), RunID: run}}, stop, nil
}
