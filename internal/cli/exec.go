package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/sandbox"
	"github.com/writehold/writehold/internal/sandbox/layout"
	"github.com/writehold/writehold/internal/server"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/store/statekey"
)

func (a *app) execCommand(command *cobra.Command) runFunc {
	var e server.Exec
	flags := command.Flags()
	flags.SetInterspersed(false) // what follows the command's name is the command's
	flags.StringVar(&e.Agent, "agent", defaultAgent, "the agent's `name`, as rules and the record see it")
	flags.StringVar(&e.Run, "run", "", "the `id` of the run that it is a part of")
	flags.MarkHidden("run")
	options := a.gatewayFlags(command, server.InboxAuto)
	flags.Lookup("drain").Usage = "once the command has ended, the longest `time` to wait for calls that are being sent"
	return func(ctx context.Context, args []string) error {
		if len(args) == 0 {
			return usageError("give the command to run, as in `writehold exec -- claude`")
		}
		layout.Warm()
		a.ownsJobControl = true
		place, err := a.setupPaths(nil)
		if err := cmp.Or(err, options.Inbox.Check(), checkName("--agent", e.Agent)); err != nil {
			return err
		}
		a.exposed, options.Config, options.Open = true, place.Config, a.openForExec
		e.Command, e.Machine, e.Run = args, place.Machine, cmp.Or(e.Run, call.NewID())
		e.Policies, e.Private = a.ownFiles(place.Config)
		e.Again, e.Environ = a.execAgain(e, place.Config, place.State)
		status, err := server.RunExec(ctx, *options, e)
		if failure, ok := errors.AsType[*sandbox.StartError](err); ok {
			a.complain(failure.Error())
			status, err = sandbox.Status{Code: failure.ExitCode()}, nil
		}
		a.status = status
		return err
	}
}

func (a *app) openForExec(ctx context.Context) (*store.Store, *authority.Authority, error) {
	snapshot, err := a.inForce(ctx)
	if err != nil {
		return nil, nil, fmt.Errorf("exec needs a policy, which says what the agent may reach: %w", err)
	}
	a.warnOfObserving(snapshot)
	return a.store, a.authority, snapshot.RequireKind(a.trustConfig)
}

// ownFiles returns the policy and what lies beside it, and also those that a later command without flags would use.
func (a *app) ownFiles(policy string) (policies, paths []string) {
	policies, usual := []string{policy}, &app{errOut: a.errOut}
	if path, err := usual.configPath(); err == nil {
		policies = append(policies, path)
	}
	if dir, err := usual.stateDir(); err == nil {
		paths = append(paths, dir)
	}
	for _, path := range policies {
		if _, err := os.Lstat(config.KeyFolder(path)); err == nil {
			paths = append(paths, config.KeyFolder(path))
		}
	}
	if a.trustConfig {
		paths = append(paths, authority.LockPath(policy))
	}
	return policies, paths
}

// execAgain returns how to start another exec on this store, as the same agent and run.
func (a *app) execAgain(e server.Exec, policy, state string) (words, environ []string) {
	words = []string{
		"/proc/self/exe", "exec", "--config=" + policy, "--state=" + state, "--state-key=" + a.keyFlag,
		"--anchor=" + a.anchor, fmt.Sprint("--trust-config=", a.trustConfig),
		"--agent=" + e.Agent, "--run=" + e.Run, "--inbox=off", "--",
	}
	return words, slices.Concat(os.Environ(), []string{storeVariable + "=" + a.storeURL, statekey.Variable + "=" + a.keyText})
}

// worksInside are the commands that need neither the store nor a key, or that ask the gateway outside.
var worksInside = []string{"run", "hook", "wait", "version", "classify", "connect", "schema", "ledger"}

// refuseInside says why a command cannot work in the sandbox of an exec, if this process is in one.
func refuseInside(command *cobra.Command) error {
	works := slices.Contains(worksInside, command.Name()) || command.Parent().Name() == "hook"
	switch {
	case works || !server.Inside():
		return nil
	case command.Name() == "exec":
		return errors.New("this is already inside `writehold exec`; run the command by itself")
	}
	return fmt.Errorf("`%s` does not work inside `writehold exec`, which keeps the store and the policy from the agent; "+
		"a person runs it in another terminal. In here, `writehold wait ID` waits for their decision", command.CommandPath())
}
