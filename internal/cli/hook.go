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
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/hook"
	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/intent"
	"github.com/writehold/writehold/internal/server"
	"github.com/writehold/writehold/internal/setup"
	"github.com/writehold/writehold/internal/setup/hosts"
	"github.com/writehold/writehold/internal/store"
)

// A blocked error ends the process with 2, the one status at which Claude Code does not run the tool.
type blocked struct{ error }

// A hookRun is one start of the hook.
type hookRun struct {
	app                      // its own, so that Main does not wait for a store that hangs
	server, agent            string
	url, tokenEnv, tokenFile string
	gateways                 []string
	timeout                  time.Duration

	place setup.Paths
	event atomic.Pointer[hook.Event]
	stop  func() // ends what open began
}

func (a *app) hookCommand(command *cobra.Command) runFunc {
	command.Long = `Claude Code runs this before and after each tool use. It submits the use as an
intent to a server of the policy that has "intents: true", and blocks it unless
it can claim it. Any error blocks too. Claude Code's own prompts still apply.

--settings prints what to add to Claude Code's settings.json.`
	command.Example = `  writehold hook claude-code --settings
  writehold hook claude-code --settings --url https://writehold.example.com --token-file ~/.writehold-token`
	r, flags := &hookRun{stop: func() {}}, command.Flags()
	settings := flags.Bool("settings", false, "print the settings that run this command with the other flags given")
	flags.StringVar(&r.server, "server", string(hosts.ClaudeCode), "the `name` of the policy's entry for these tools")
	flags.StringVar(&r.agent, "agent", string(hosts.ClaudeCode), "the agent's `name`, for rules and the record; with --url the token says it")
	flags.StringVar(&r.url, "url", "", "ask the gateway at this `address`, and not the store on this machine")
	flags.StringVar(&r.tokenEnv, "token-env", "WRITEHOLD_TOKEN", "the `variable` that holds the agent's token for --url")
	flags.StringVar(&r.tokenFile, "token-file", "", "the `file` that holds it")
	flags.StringArrayVar(&r.gateways, "gateway", nil, "the `name` of an MCP server of Claude Code that is writehold, if its files do not show that (repeatable)")
	flags.DurationVar(&r.timeout, "timeout", 55*time.Second, "block if there is no answer in this `time`; Claude Code must wait longer")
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
		err := r.supervise(ctx)
		if err == nil || r.event.Load().Reports() {
			return err
		}
		fmt.Fprintf(a.out, "%s\n", hook.Denial(err))
		return blocked{err}
	}
}

// supervise returns in time, and with an error unless all went well, whatever becomes of the work.
func (r *hookRun) supervise(ctx context.Context) error {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := untilSignal(ctx)
	defer stop()
	ctx, cancel := context.WithTimeoutCause(ctx, r.timeout, fmt.Errorf("there was no answer within %s", r.timeout))
	defer cancel()
	return hook.Supervise(ctx, func() error {
		err := r.answer(ctx)
		r.stop()
		return errors.Join(err, r.close()) // a read's record is written now, or it does not run
	})
}

func (r *hookRun) answer(ctx context.Context) error {
	event, err := hook.ReadEvent(os.Stdin)
	if err != nil {
		return err
	}
	r.event.Store(event)
	if err := r.fixPaths(); err != nil {
		return err
	}
	if project := os.Getenv("CLAUDE_PROJECT_DIR"); filepath.IsAbs(project) {
		r.place.Machine.Dir = project
	}
	h := hook.Hook{
		Server: r.server, Claims: hook.Claims(filepath.Join(r.place.State, "claims")),
		Wait:  max(r.timeout-10*time.Second, r.timeout/2), // so that a held call is answered as held
		Gated: hook.Gateways{Machine: r.place.Machine, URL: r.url, Named: r.gateways}.Gated,
		Open: func() (intent.Service, error) {
			if r.url != "" {
				return r.client()
			}
			return r.open(ctx)
		},
	}
	return h.Handle(ctx, event)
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

func (r *hookRun) client() (*intent.Client, error) {
	token := os.Getenv(r.tokenEnv)
	if r.tokenFile != "" {
		text, err := os.ReadFile(r.tokenFile)
		if err != nil {
			return nil, fmt.Errorf("--token-file: %w", err)
		}
		token = strings.TrimPrefix(string(text), "\ufeff")
	}
	return intent.NewClient(r.url, strings.TrimSpace(token))
}

// open makes this process a gateway for one event, in the run of the host that started it.
func (r *hookRun) open(ctx context.Context) (intent.Service, error) {
	// The working directory is the root for rules, and the model can move the one that hooks start in.
	if err := os.Chdir(r.place.Machine.Dir); err != nil {
		return nil, err
	}
	service, stop, err := server.OpenIntents(ctx, server.Options{Open: r.openInForce, Warn: r.warn}, r.agent)
	if err == nil {
		r.stop = stop
	}
	return service, err
}

func (r *hookRun) openInForce(ctx context.Context) (*store.Store, *authority.Authority, error) {
	snapshot, err := r.inForce(ctx)
	if err != nil {
		return nil, nil, err
	}
	return r.store, r.authority, snapshot.RequireKind(r.trustConfig)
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
	words := []string{installed.Path, "hook", string(hosts.ClaudeCode), "--state=" + r.place.State}
	if r.url == "" {
		words = append(words, "--config="+r.place.Config) // a signed store is found by its `store:` too
	}
	if r.keyFlag != "" {
		words = append(words, "--state-key="+r.keyFlag)
	}
	if r.anchor != "" {
		words = append(words, "--anchor="+r.anchor)
	}
	for _, name := range r.gateways {
		words = append(words, "--gateway="+name)
	}
	flags.Visit(func(f *pflag.Flag) {
		switch f.Name {
		case "settings", "state", "config", "state-key", "anchor", "gateway":
		default:
			words = append(words, "--"+f.Name+"="+f.Value.String())
		}
	})
	command := hostdef.Command{Program: words[0], Flags: words[3:]}
	_, err = r.out.Write(hostdef.Named(hostdef.ClaudeCode).Settings(command, r.timeout, runtime.GOOS))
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
		return "", fmt.Errorf("the policy in force has no server %q with `intents: true`, so every tool would be blocked; add it as docs/intents.md shows", r.server)
	case snapshot.TrustConfig:
		return "", snapshot.RequireKind(r.trustConfig)
	}
	return snapshot.Anchor, nil
}
