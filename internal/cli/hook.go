package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/writehold/writehold/internal/hook"
	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/intent"
	"github.com/writehold/writehold/internal/server"
	"github.com/writehold/writehold/internal/setup"
)

// A blocked error ends the process with 2, the one status at which a host does not run the tool.
type blocked struct{ error }

// notesInside is in the sandbox's own /tmp, since the state folder is not in there.
const notesInside = "/tmp/.writehold/claims"

// A hookRun is one start of the hook.
type hookRun struct {
	app                      // its own, so that Main does not wait for a store that hangs
	host                     *hostdef.Host
	server, agent            string
	url, tokenEnv, tokenFile string
	gateways                 []string
	timeout                  time.Duration

	place  setup.Paths
	event  atomic.Pointer[hook.Event]
	answer atomic.Pointer[hook.Answer]
}

// hookRows returns the hook's command for each host.
func (a *app) hookRows() (rows []commandRow) {
	for _, host := range hostdef.All() {
		define := func(command *cobra.Command) runFunc { return a.hookCommand(command, host) }
		short := "Check the built-in tools of " + host.Title
		rows = append(rows, commandRow{"hook " + host.Name, cobra.NoArgs, define, short})
	}
	return rows
}

func (a *app) hookCommand(command *cobra.Command, host *hostdef.Host) runFunc {
	r, flags := &hookRun{host: host}, command.Flags()
	settings := flags.Bool("settings", false,
		"print the host's settings for running this hook with the other flags that you give")
	flags.StringVar(&r.server, "server", host.Name,
		"the `name` of the entry under servers in the policy that describes these tools")
	flags.StringVar(&r.agent, "agent", host.Name,
		"the agent's `name`, as rules and the record see it; with --url, the token decides it")
	flags.StringVar(&r.url, "url", "", "ask the gateway at this `URL`, in place of the store on this machine")
	flags.StringVar(&r.tokenEnv, "token-env", "WRITEHOLD_TOKEN",
		"the `variable` that holds the agent's token for --url")
	flags.StringVar(&r.tokenFile, "token-file", "", "the `file` that holds the agent's token for --url")
	flags.StringArrayVar(&r.gateways, "gateway", nil,
		"treat the host's MCP server with this `name` as writehold, if its settings do not show that (repeatable)")
	flags.DurationVar(&r.timeout, "timeout", hostdef.DefaultTimeout,
		"block the call if there is no answer in this `time`; the host's own timeout must be longer")
	command.MarkFlagsMutuallyExclusive("token-env", "token-file")
	command.MarkFlagsMutuallyExclusive("agent", "url")
	return func(ctx context.Context, _ []string) error {
		r.app = *a
		if err := checkName("--agent", r.agent); err != nil {
			return err
		}
		switch {
		case r.timeout < time.Second:
			return usageError("--timeout must be a second or more")
		case r.url == "" && (flags.Changed("url") || flags.Changed("token-env") || flags.Changed("token-file")):
			return usageError("give the gateway's address with --url, or leave out --url and the token")
		case *settings:
			return r.printSettings(flags)
		}
		return r.reply(r.supervise(ctx))
	}
}

// reply tells the host how the work ended, in the host's own way.
func (r *hookRun) reply(cause error) error {
	event := r.event.Load()
	switch {
	case event == nil:
		r.out.Write(hook.Denial(cause).Encode(r.host, hostdef.Before))
		return blocked{cause}
	case cause == nil:
		_, err := r.out.Write(r.answer.Load().Encode(event.Host, event.Stage))
		return err
	case event.Reports():
		return cause
	}
	_, err := r.out.Write(hook.Denial(cause).Encode(event.Host, event.Stage))
	if err == nil && event.Stage != 0 && (event.Host.StatusHidesAnswer || event.Stage == hostdef.Permission) {
		return nil
	}
	return blocked{cause}
}

// supervise returns in time, and with an error unless all went well, whatever becomes of the work.
func (r *hookRun) supervise(ctx context.Context) error {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := server.UntilSignal(ctx)
	defer stop()
	ctx, cancel := context.WithTimeoutCause(ctx, r.timeout, fmt.Errorf("there was no answer within %s", r.timeout))
	defer cancel()
	return hook.Supervise(ctx, func() error {
		err := r.handle(ctx)
		joined := r.authority != nil && r.member().Owes(ctx)
		defer r.syncAfter(joined)
		if r.store != nil {
			err = errors.Join(err, r.store.CloseForExit()) // a read's record is written now, or it does not run
		}
		return err
	})
}

func (r *hookRun) handle(ctx context.Context) error {
	event, err := hook.ReadEvent(os.Stdin, r.host)
	if err != nil {
		return err
	}
	r.event.Store(event)
	if err := r.fixPaths(); err != nil {
		return err
	}
	r.place.Machine.Dir = cmp.Or(event.Project(), r.place.Machine.Dir)
	if r.agent == r.host.Name {
		r.agent = event.Host.Name
	}
	h := hook.Hook{
		Settings: r.host, Server: r.server, Agent: r.agent, Machine: r.place.Machine,
		Wait:     max(r.timeout-10*time.Second, r.timeout/2), // so that a held call is answered as held
		Notes:    hook.Notes{Folder: filepath.Join(r.place.State, "claims"), Gateway: r.url},
		Gateways: hook.Gateways{URL: r.url, Named: r.gateways},
		Gate:     remoteGate{r},
	}
	if server.Inside() {
		h.Gate, h.Notes = server.Outside{}, hook.Notes{Folder: notesInside}
	} else if r.url == "" {
		gate := r.localGate(ctx)
		defer gate.close()
		defer r.syncWhileHeld(ctx)()
		h.Gate, h.Gateways.Company = gate, gate.company
	}
	answer, err := h.Handle(ctx, event)
	r.answer.Store(&answer)
	return err
}

// fixPaths makes every path absolute, so that it means the same from any directory.
func (r *hookRun) fixPaths() (err error) {
	r.place, err = r.app.setupPaths(nil)
	r.configFlag, r.stateFlag = r.place.Config, r.place.State
	for _, path := range []*string{&r.keyFlag, &r.tokenFile} {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	return err
}

// printSettings spells out all that the command depends on, since a host has its own directory and variables.
func (r *hookRun) printSettings(flags *pflag.FlagSet) error {
	program, err := os.Executable()
	if err := cmp.Or(err, r.fixPaths()); err != nil {
		return err
	}
	if r.url != "" {
		_, err = intent.NewClient(r.url, "")
	} else {
		r.anchor, err = r.hookAnchor()
	}
	if err != nil {
		return err
	}
	installed := setup.FindProgram(program, r.place.State)
	if err := installed.Install(); err != nil {
		return err
	}
	if r.url != "" {
		r.place.Config = "" // the policy is the gateway's
	}
	words := r.place.HookFlags(r.anchor)
	for _, name := range r.gateways {
		words = append(words, "--gateway="+name)
	}
	flags.Visit(func(f *pflag.Flag) {
		if f.Name != "settings" && f.Name != "gateway" && !slices.Contains(setup.StoreFlags, "--"+f.Name) {
			words = append(words, "--"+f.Name+"="+f.Value.String())
		}
	})
	command := hostdef.Command{Program: installed.Path, Flags: words}
	_, err = r.out.Write(r.host.Settings(command, r.timeout, runtime.GOOS))
	where := "merge this into "
	if r.host.OwnFile {
		where = "save this as "
	}
	r.complain(strings.TrimSpace(where + r.host.SettingsPath(r.place.Machine.Home, os.Getenv) + "\n" + r.host.Note))
	return err
}

// hookAnchor makes sure that the settings would not block every tool, and returns the store's anchor if it is signed.
func (r *hookRun) hookAnchor() (string, error) {
	defer r.close()
	snapshot, err := r.inForce(context.Background())
	switch {
	case err != nil:
		return "", err
	case !snapshot.File.Servers[r.server].Intents:
		return "", fmt.Errorf("the policy in force has no server %q with `intents: true`, "+
			"so every tool would be blocked; `writehold init --hook %s` adds it", r.server, r.host.Name)
	case snapshot.TrustConfig:
		return "", snapshot.RequireKind(r.trustConfig)
	}
	return snapshot.Anchor, nil
}
