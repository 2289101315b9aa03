package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/user"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/writehold/writehold/internal/admin"
	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/job"
	"github.com/writehold/writehold/internal/sandbox"
	"github.com/writehold/writehold/internal/setup"
	"github.com/writehold/writehold/internal/setup/hosts"
	"github.com/writehold/writehold/internal/store"
)

// An app is what the commands share: the global flags, and the store once it is open.
type app struct {
	out, errOut io.Writer
	started     bool   // the command line was accepted, so an error is the command's own
	onlyCommand string // if set, the others are not defined
	asJSON      bool
	status      sandbox.Status // how to end if there is no error

	configFlag, stateFlag, anchor string
	settledState                  string // on Windows, the state folder after any move out of AppData
	trustConfig                   bool
	keyFlag, keyText, storeURL    string
	exposed                       bool // this is a gateway that runs as the agent's own user
	ownsJobControl                bool // the command itself sees to Ctrl-Z

	store     *store.Store
	authority *authority.Authority

	remote    *callSource    // set if an administering command is for a gateway. There is then no store
	mirrored  *admin.Gateway // what authority then mirrors
	storeOnly bool           // the command needs no statements
	bypassed  string         // the gateway that the environment names, until it has been said that it is not used
	noGateway bool           // the command has no such flag

	log      *slog.Logger // nil except under serve
	logsJSON bool         // a program reads standard error, so even the last error must be a line of the log
}

// configPath is never found in the working directory: a cloned repository must
// not bring its own policy.
func (a *app) configPath() (string, error) {
	if a.configFlag != "" {
		return a.configFlag, nil
	}
	if appData, ok := onWindows(); ok {
		return filepath.Join(appData.Config(), "writehold.yaml"), nil
	}
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", fmt.Errorf("cannot find your config folder (%w); pass --config", err)
	}
	return filepath.Join(dir, "writehold", "writehold.yaml"), nil
}

func (a *app) stateDir() (dir string, err error) {
	dir = a.stateFlag
	if xdg := os.Getenv("XDG_STATE_HOME"); dir == "" && filepath.IsAbs(xdg) {
		dir = filepath.Join(xdg, "writehold")
	}
	if appData, ok := onWindows(); ok {
		if a.settledState == "" {
			dir, err = appData.State(context.Background(), dir, a.warn)
			if err != nil {
				return "", err
			}
			a.settledState = dir
		}
		return a.settledState, nil
	}
	if dir != "" {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("cannot find your state folder (%w); pass --state", err)
	}
	return filepath.Join(home, ".local", "state", "writehold"), nil
}

func onWindows() (_ setup.AppData, ok bool) {
	if runtime.GOOS != "windows" {
		return setup.AppData{}, false
	}
	home, err := os.UserHomeDir()
	if err != nil { // a host may pass on hardly any variables, and must still reach a store that has moved
		if me, userErr := user.Current(); userErr == nil {
			home, err = me.HomeDir, nil
		}
	}
	return setup.AppData{Home: home, OS: runtime.GOOS, Env: os.Environ()}, err == nil
}

// openStore opens the store for a command that needs no policy. It reads the statements only to check --anchor.
func (a *app) openStore(ctx context.Context, create bool) error {
	if err := a.openAnyStore(ctx, create); err != nil || a.anchor == "" {
		return err
	}
	anchored, err := authority.Open(a.store, authority.Options{Anchor: a.anchor})
	if err == nil {
		_, err = anchored.Current()
	}
	return err
}

func (a *app) openExisting(ctx context.Context) error { return a.openStore(ctx, false) }

// openAnyStore opens the store whatever its anchor, making it only if create is set.
func (a *app) openAnyStore(ctx context.Context, create bool) error {
	if a.store != nil {
		return nil
	}
	if a.remote != nil {
		return errors.New("this needs the store itself, and cannot be done with --gateway")
	}
	a.tellOfBypass()
	place, note, err := a.locate()
	if err != nil {
		return err
	}
	a.store, err = place.Open(ctx, create)
	if errors.Is(err, store.ErrNoStore) {
		how := "`writehold init` or `writehold apply`"
		if a.trustConfig {
			how = "`writehold status --trust-config`"
		}
		return fmt.Errorf("%w; make one with %s, or name another with --state", err, how)
	}
	if err != nil {
		return err
	}
	if !a.ownsJobControl {
		job.SuspendThrough(a.store.Still)
	}
	a.noteStore(place.Dir, note)
	config.ReadSecretsWith(a.store.SecretValue)
	return nil
}

// openAuthority opens the store and reads its statements.
func (a *app) openAuthority(ctx context.Context, create bool) (err error) {
	options := authority.Options{Anchor: a.anchor, Exposed: a.exposed, Warn: a.warn}
	options.File, _ = a.configPath() // most commands need none
	if a.remote != nil {
		return a.openMirror(ctx, options)
	}
	if a.trustConfig {
		options.TrustedFile, err = a.configPath()
		if err != nil {
			return err
		}
	}
	if err := a.openAnyStore(ctx, create || a.trustConfig); err != nil {
		return err
	}
	a.authority, err = authority.Open(a.store, options)
	return err
}

// inForce opens a store that has a policy, and returns what is in force.
func (a *app) inForce(ctx context.Context) (*authority.Snapshot, error) {
	if err := a.openAuthority(ctx, false); err != nil {
		return nil, err
	}
	snapshot, err := a.authority.Current()
	if err == nil && snapshot.Anchor == "" {
		return nil, errors.New("no policy is in force; put the file in force with `writehold apply`")
	}
	return snapshot, err
}

// inForceIfAny returns what is in force, which is nothing while there is no store.
func (a *app) inForceIfAny(ctx context.Context) (*authority.Snapshot, error) {
	if err := a.openAuthority(ctx, false); errors.Is(err, store.ErrNoStore) {
		return &authority.Snapshot{File: &config.File{}}, nil
	} else if err != nil {
		return nil, err
	}
	return a.authority.Current()
}

// withPolicy returns the body of a command that needs a policy in force.
func (a *app) withPolicy(run func(context.Context, *authority.Snapshot, []string) error) runFunc {
	return func(ctx context.Context, args []string) error {
		snapshot, err := a.inForce(ctx)
		if err != nil {
			return err
		}
		return run(ctx, snapshot, args)
	}
}

// openCurrent opens the store and brings its calls up to date, as no gateway may be running.
func (a *app) openCurrent(ctx context.Context) error {
	if err := a.openAuthority(ctx, false); err != nil {
		return err
	}
	if _, err := a.authority.Current(); errors.Is(err, authority.ErrOtherStore) {
		return err
	}
	a.sweep()
	return nil
}

// sweep only warns, since a store that cannot be written can still be read.
func (a *app) sweep() {
	if err := a.tidy(); err != nil {
		a.warn(err.Error())
	}
}

func (a *app) tidy() error {
	if a.authority == nil {
		return a.store.Sweep()
	}
	snapshot, err := a.authority.Current()
	if err == nil && len(snapshot.Unrecorded()) > 0 {
		err = a.store.Hindrance() // which is quicker than waiting for the store in vain
	}
	if err == nil {
		err = a.authority.RecordFreezes(snapshot)
	}
	if err == nil {
		err = a.store.Settle()
	}
	if err != nil {
		return err
	}
	return a.approvals().Tidy(context.Background(), snapshot)
}

// viewCall returns the call whose id begins with prefix, brought up to date.
func (a *app) viewCall(ctx context.Context, prefix string) (*approval.View, error) {
	if err := a.openCurrent(ctx); err != nil {
		return nil, err
	}
	return a.openView(prefix)
}

func (a *app) approvals() approval.Service {
	return approval.Service{Store: a.store, Authority: a.authority}
}

func (a *app) close() error {
	if a.store == nil {
		return nil
	}
	return a.store.Close()
}

// setupPaths describes this machine. Its InForce is empty until the caller sets it.
func (a *app) setupPaths(from []string) (p setup.Paths, err error) {
	p = setup.Paths{From: from, Machine: hosts.Machine{OS: runtime.GOOS, Env: os.Environ()}, InForce: &authority.Snapshot{File: &config.File{}}}
	absolute := func(path string, pathErr error) string {
		path, absErr := filepath.Abs(path)
		err = errors.Join(err, pathErr, absErr)
		return path
	}
	p.Machine.Dir, p.Config, p.State = absolute(os.Getwd()), absolute(a.configPath()), absolute(a.stateDir())
	if a.keyFlag != "" {
		p.KeyFile = absolute(a.keyFlag, nil)
	}
	p.Machine.Home = p.Machine.Dir // a container may have none
	if home, err := os.UserHomeDir(); err == nil {
		p.Machine.Home = absolute(home, nil)
	}
	// On Windows both are found through variables that a host may not pass on.
	p.Usual = a.configFlag == "" && a.stateFlag == "" && runtime.GOOS != "windows" &&
		!slices.ContainsFunc(setup.FolderVariables, func(name string) bool { return os.Getenv(name) != "" })
	return p, err
}

func (a *app) grants() grant.Service { return grant.Service(a.approvals()) }
