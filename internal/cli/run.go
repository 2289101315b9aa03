package cli

import (
	"cmp"
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/server"
	"github.com/writehold/writehold/internal/store"
)

const defaultAgent = "default"

func (a *app) runCommand(command *cobra.Command) runFunc {
	command.Long = `Speaks MCP to the host that started it.

With NAME it stands in front of that one server, and tools keep their names. The
server is launched as the policy says, or as the command after -- or --url says.
Without NAME it offers every server of the policy, as server__tool.`
	command.Example = `  writehold run ledger
  writehold run files -- npx -y @modelcontextprotocol/server-filesystem ~/notes
  writehold run tracker --url https://mcp.example.com/mcp`
	agent := command.Flags().String("agent", defaultAgent, "the agent's `name`, for rules and the record")
	flags := addLaunchFlags(command)
	options := a.gatewayFlags(command, server.InboxAuto)
	return func(ctx context.Context, args []string) error {
		name, given, err := flags.parse(command, args)
		if err := cmp.Or(err, options.Inbox.Check(), checkName("--agent", *agent)); err != nil {
			return err
		}
		a.exposed = true
		options.Stderr = a.errOut
		options.Config, _ = a.configPath()
		return server.ServeStdio(ctx, *options, server.Stdio{Agent: *agent, Server: name, Launch: given})
	}
}

// defaultDrain leaves a few of the 30 seconds that Kubernetes gives a pod.
const defaultDrain = 25 * time.Second

// gatewayFlags adds the flags that `run` and `serve` share.
func (a *app) gatewayFlags(command *cobra.Command, defaultInbox string) *server.Options {
	options := &server.Options{Open: a.openForGateway, Version: ownVersion().Version, Warn: a.warn}
	flags := command.Flags()
	flags.StringVar(&options.Inbox.Address, "inbox", cmp.Or(os.Getenv("WRITEHOLD_INBOX"), defaultInbox),
		"serve the web inbox at this `address`: HOST:PORT, off, or auto for the store's own port on localhost")
	flags.StringVar(&options.Inbox.Origin, "inbox-url", os.Getenv("WRITEHOLD_INBOX_URL"),
		"the https `URL` at which a proxy offers the inbox")
	flags.DurationVar(&options.Drain, "drain", defaultDrain,
		"after SIGTERM, the longest `time` to wait for calls that are being sent")
	return options
}

// openForGateway succeeds even with no usable policy, since the gateway can tell its host why it refuses calls.
func (a *app) openForGateway(ctx context.Context) (*store.Store, *authority.Authority, error) {
	if err := a.openAuthority(ctx, true); err != nil {
		return nil, nil, err
	}
	if snapshot, err := a.authority.Current(); err == nil {
		if err := snapshot.RequireKind(a.trustConfig); err != nil {
			return nil, nil, err
		}
		if snapshot.Anchor == "" {
			a.warn("no policy is in force, so no server is started; put one in force with `writehold apply`")
		}
	}
	return a.store, a.authority, nil
}
