package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/admin"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/setup"
)

func (a *app) policyCheckCommand(command *cobra.Command) runFunc {
	a.overseeing(command, always)
	return a.checkPolicy
}

// storePatience is how long a check waits for a database that it can do without.
const storePatience = 3 * time.Second

func (a *app) checkPolicy(ctx context.Context, args []string) error {
	if len(args) == 1 {
		a.configFlag = args[0]
	}
	a.trustConfig, a.bypassed = false, "" // checking a file must not put it in force, and acts on no store
	source, err := a.checkedSource()
	if err != nil {
		return err
	}
	lock, err := authority.ReadLock(authority.LockPath(source.Path))
	if err != nil {
		return err
	}
	snapshot, err := a.inForceToCheck(ctx, source)
	if err == nil {
		err = a.checkTools(ctx, snapshot, source, lock)
	}
	if err != nil {
		return err
	}
	a.say("%s is valid: %s, %s, %s. Revision %s.", source.Path, phrase.Count(len(source.Servers), "server"), phrase.Count(len(source.Rules), "rule"),
		phrase.Count(len(source.Approvers), "approver"), phrase.Short(config.Revision(source.Canonical())))
	if rules, limits := len(source.Fleet.Rules), len(source.Fleet.Limits); rules+limits > 0 {
		a.say("Its baseline for laptops, %s, has %s and %s.", phrase.Short(source.Fleet.Digest()),
			phrase.Count(rules, "rule"), phrase.Count(limits, "limit"))
	}
	if observing := source.Observing(call.Now()); observing != nil {
		a.say("%s", observing)
	} else if source.Observing(time.Time{}) != nil {
		a.say("Nothing is observed: the date under observe has passed. You can remove it.")
	}
	return nil
}

func (a *app) printSchema(context.Context, []string) error {
	_, err := a.out.Write(config.Schema())
	return err
}

func (a *app) openDraft() (*config.Draft, error) {
	path, err := a.configPath()
	if err != nil {
		return nil, err
	}
	return config.OpenDraft(path)
}

func (a *app) loadSource() (*config.Source, error) {
	path, err := a.configPath()
	if err != nil {
		return nil, err
	}
	source, err := config.Load(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; start a policy with `writehold init` or `writehold approver add NAME`, or name one with --config", err)
	}
	return source, err
}

// checkedSource loads the file, and makes the checks that need nothing else.
func (a *app) checkedSource() (*config.Source, error) {
	source, err := a.loadSource()
	if err != nil {
		return nil, err
	}
	if _, err := policy.Check(source); err != nil {
		return nil, err
	}
	for _, warning := range source.Warnings {
		a.warn("warning: " + warning.String())
	}
	return source, nil
}

// inForceToCheck is inForceIfAny that does without a database which is not at hand.
func (a *app) inForceToCheck(ctx context.Context, source *config.Source) (*authority.Snapshot, error) {
	if a.remote != nil || source.Store+a.storeURL == "" {
		return a.inForceIfAny(ctx)
	}
	brief, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	if a.hasStore() && a.openAnyStore(brief, false) == nil {
		return a.inForceIfAny(ctx)
	}
	a.warn("the database is not at hand, so the file was not checked against its pins; --gateway URL does that")
	return &authority.Snapshot{File: &config.File{}}, nil
}

// checkTools checks a file against the tools of the lock, which may be nil, or else the pins of a snapshot.
func (a *app) checkTools(
	ctx context.Context, snapshot *authority.Snapshot, source *config.Source, lock authority.Lock,
) error {
	var problems config.Problems
	var pinned []string
	for _, server := range slices.Sorted(maps.Keys(source.Servers)) {
		relaunched := setup.Relaunched(snapshot, source.File, server)
		definitions, locked := lock[server]
		switch {
		case !locked && snapshot.Surveyed(server) && relaunched:
			a.warn(server + " gets another launch, so the names of its tools are checked when that is trusted")
		case !locked && snapshot.Surveyed(server):
			pinned = append(pinned, server)
		case locked && source.IsMCP(server):
			found := setup.CheckAgainst(source, server, definitions)
			if len(found) > 0 && snapshot.Surveyed(server) && !relaunched { // the lock may be behind the pins
				pinned = append(pinned, server)
			} else {
				problems = append(problems, found...)
			}
		}
	}
	found, err := a.toolProblems(ctx, snapshot, source, pinned...)
	problems = append(problems, found...)
	if err == nil && len(problems) > 0 {
		return problems.Sorted()
	}
	return err
}

// toolProblems checks what a file says of the servers against their pins.
func (a *app) toolProblems(
	ctx context.Context, snapshot *authority.Snapshot, source *config.Source, servers ...string,
) (problems config.Problems, err error) {
	if len(servers) == 0 {
		return nil, nil
	}
	known, err := ask(ctx, a.target(), admin.Tools, servers)
	if err != nil {
		return nil, err
	}
	for _, server := range servers {
		found, err := setup.CheckTools(known.Excerpt, snapshot, source, server)
		if err != nil {
			return nil, err
		}
		problems = append(problems, found...)
	}
	return problems, nil
}

// editedPolicy compiles the file as it stands. Trying a file must not put it in force.
func (a *app) editedPolicy() (*policy.Policy, error) {
	a.trustConfig = false
	source, err := a.loadSource()
	if err != nil {
		return nil, err
	}
	return policy.Check(source)
}
