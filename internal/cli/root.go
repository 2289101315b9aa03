// Package cli parses flags and prints.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/server"
)

// oftenStarted are the commands that hosts start, and that do not wait for all the others to be defined.
var oftenStarted = []string{"hook", "run", "exec"}

// Main runs a command line and returns its exit status: 0 on success, 1 on a
// refusal or a failed check, 2 on wrong usage.
func Main(args []string) int {
	a := &app{out: os.Stdout, errOut: os.Stderr}
	a.takeSecrets()
	if len(args) > 0 && slices.Contains(oftenStarted, args[0]) {
		a.onlyCommand = args[0]
	}
	root := a.rootCommand()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(context.Background())
	err = errors.Join(err, a.close())
	if err == nil && a.status.Signal != 0 {
		a.status.Exit() // a shell tells a program that was interrupted by how it ends
	}
	if err == nil {
		return a.status.Code
	}
	_, misused := errors.AsType[usageError](err)
	if a.logsJSON && !misused {
		a.log.Error(err.Error())
		return 1
	}
	a.complain(err.Error())
	if _, blocks := errors.AsType[blocked](err); blocks {
		return 2
	}
	if misused || !a.started {
		if space := escape.OddSpace(strings.Join(args, "")); space != "" {
			a.complain("the command has " + space + ", which pasting can bring; type it again")
		}
		fmt.Fprintf(a.errOut, "See `%s --help`.\n", command.CommandPath())
		return 2
	}
	return 1
}

// A usageError is a mistake in the command line that only the command can see.
type usageError = server.FlagError

func (a *app) rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "writehold",
		Short: "A gateway between AI agents and what they can change",
		Long: `writehold sits between AI agents and what they can change. Reads pass. A write
runs only when a rule or a named person allows that exact call. It runs at most
once, and it is put on a tamper-evident record before it is sent.

Try it with "writehold demo", and set it up with "writehold init".`,
		Version:       ownVersion().Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	flags := root.PersistentFlags()
	flags.StringVar(&a.configFlag, "config", os.Getenv("WRITEHOLD_CONFIG"),
		"the policy `file` (default: writehold/writehold.yaml in your config folder)")
	flags.StringVar(&a.stateFlag, "state", os.Getenv("WRITEHOLD_STATE"),
		"the state `folder` (default: writehold in $XDG_STATE_HOME or ~/.local/state)")
	flags.StringVar(&a.keyFlag, "state-key", os.Getenv("WRITEHOLD_STATE_KEY_FILE"),
		"the `file` with the store's key (default: key in the state folder)")
	flags.BoolVar(&a.trustConfig, "trust-config", false,
		"take the policy file as it is, without signatures, as in a container or CI")
	flags.StringVar(&a.anchor, "anchor", "",
		"refuse a store unless its first policy has this `digest`, as the JSON status gives it")
	a.addCommands(root)
	describeOnDemand(root)
	return root
}

// warn prints to standard error. The text may quote a file or a server.
func (a *app) warn(text string) {
	if a.log != nil {
		a.log.Warn(text)
		return
	}
	a.complain(text)
}

func (a *app) complain(text string) { fmt.Fprintln(a.errOut, "writehold:", escape.Block(text)) }

// CheckLine reports whether a command line names only commands and flags that
// exist. It runs nothing. The manual is held to it.
func CheckLine(args []string) error {
	root := Commands()
	root.InitDefaultCompletionCmd()
	command, rest, err := root.Find(args)
	if err != nil {
		return err
	}
	command.InitDefaultHelpFlag()
	// Prose may name a flag without its value, and a value may be a placeholder.
	const filler = "VALUE"
	flags := command.Flags()
	if err := flags.ParseAll(append(rest, filler), func(*pflag.Flag, string) error { return nil }); err != nil {
		return err
	}
	if operands := flags.Args(); command.HasSubCommands() && len(operands) > 1 && command.Name() != "completion" {
		if command.ValidateArgs(operands[:len(operands)-1]) != nil {
			return fmt.Errorf("%s has no command %s", command.CommandPath(), operands[0])
		}
	}
	return nil
}

// interruptible runs work so that Ctrl-C ends what it has started.
func interruptible(ctx context.Context, work func(context.Context)) error {
	ctx, stop := server.UntilSignal(ctx)
	defer stop()
	work(ctx)
	if ctx.Err() != nil {
		return errStopped
	}
	return nil
}

// releaseVersion is set by scripts/release.
var releaseVersion string

type version struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitzero"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func ownVersion() version {
	v := version{Version: releaseVersion, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if build, ok := debug.ReadBuildInfo(); ok {
		v.Version = cmp.Or(v.Version, build.Main.Version)
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				v.Commit = setting.Value
			}
		}
	}
	return v
}

func (a *app) versionCommand(command *cobra.Command) runFunc {
	a.jsonFlag(command)
	return func(context.Context, []string) error {
		v := ownVersion()
		if a.asJSON {
			return a.printJSON(v)
		}
		a.say("writehold %s (%s, %s)", v.Version, v.Go, v.Platform)
		return nil
	}
}
