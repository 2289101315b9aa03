package admin

import (
	"context"
	"errors"
	"fmt"

	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/approval/remote"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/setup"
)

// FindPerson fails unless the policy or the record has a person of that name.
var FindPerson = remote.Operation[string, struct{}]{Name: "find-person", For: remote.Admins, Run: findPerson}

func findPerson(_ context.Context, a remote.Asker, name string) (struct{}, error) {
	err := checkName(a, personNames, name)
	if errors.Is(err, errUnknownName) {
		err = fmt.Errorf("%w %s", err, passUnseen)
	}
	return struct{}{}, err
}

// EndRemoved ends whatever is left of somebody whom the policy in force lists as removed.
var EndRemoved = remote.Operation[string, setup.Departure]{Name: "end-removed", For: remote.Admins, Run: endRemoved}

func endRemoved(_ context.Context, a remote.Asker, name string) (setup.Departure, error) {
	file := a.Snapshot.File
	if !file.IsRemoved(name) {
		return setup.Departure{}, fmt.Errorf("the policy in force does not list %q under removed", name)
	}
	grants, err := grant.Service(a.Service).List()
	if err != nil {
		return setup.Departure{}, err
	}
	return setup.EndLeaver(a.Service, config.Leaver{Names: file.NamesOf(name)}, a.Snapshot, file, grants), nil
}
