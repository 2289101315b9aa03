package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/setup"
)

func (a *app) checkPolicy(ctx context.Context, args []string) error {
	if len(args) == 1 {
		a.configFlag = args[0]
	}
	a.trustConfig = false // checking a file must not put it in force
	source, err := a.checkedSource(ctx)
	if err != nil {
		return err
	}
	a.say("%s is valid: %s, %s, %s. Revision %s.", source.Path, phrase.Count(len(source.Servers), "server"), phrase.Count(len(source.Rules), "rule"),
		phrase.Count(len(source.Approvers), "approver"), phrase.Short(config.Revision(source.Canonical())))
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

// checkedSource loads the file and makes every check that can be made.
func (a *app) checkedSource(ctx context.Context) (*config.Source, error) {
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
	snapshot, err := a.inForceIfAny(ctx)
	if err != nil || a.store == nil {
		return source, err
	}
	var problems config.Problems
	for _, server := range slices.Sorted(maps.Keys(source.Servers)) {
		found, err := setup.CheckTools(a.store, snapshot, source, server)
		if err != nil {
			return nil, err
		}
		problems = append(problems, found...)
	}
	if len(problems) > 0 {
		return nil, problems.Sorted()
	}
	return source, nil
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
