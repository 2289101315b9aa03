// Package admin is what the administering commands ask of a store, each as one operation that
// runs on this machine's store or at a gateway. The roles are those of the inbox.
package admin

import (
	"context"
	"slices"

	"github.com/writehold/writehold/internal/approval/remote"
	"github.com/writehold/writehold/internal/setup"
	"github.com/writehold/writehold/internal/store"
)

// Keys says which store it is, and what signs its record.
type Keys struct {
	Public      string   `json:"public_key"` // the first, which names the store
	InForce     string   `json:"key_in_force"`
	Generations []string `json:"generations"`
	Anchor      string   `json:"anchor"` // empty if the statements were not read
}

// Identify returns the store's Keys.
var Identify = remote.Operation[struct{}, Keys]{Name: "identify", For: remote.Members, Run: identify}

func identify(_ context.Context, a remote.Asker, _ struct{}) (Keys, error) {
	key := a.Service.Store.Key
	keys := Keys{Public: key.Public(), InForce: key.InForce().Public()}
	for _, generation := range key.Generations() {
		keys.Generations = append(keys.Generations, generation.Public())
	}
	if a.Snapshot != nil {
		keys.Anchor = a.Snapshot.Anchor
	}
	return keys, nil
}

// Status says what is in force, and how the store stands. What it says of a machine's own files is left to the command.
var Status = remote.Operation[struct{}, *setup.Status]{Name: "status", For: remote.Overseers, Run: status}

func status(_ context.Context, a remote.Asker, _ struct{}) (*setup.Status, error) {
	s, err := setup.StatusOf(a.Service.Store, a.Snapshot)
	if err != nil {
		return nil, err
	}
	if a.Snapshot.File.SSO != nil {
		s.Inbox = a.Origin
	}
	if !a.SeesAll() {
		s.Labelled = slices.DeleteFunc(s.Labelled, func(run *store.LabelledRun) bool {
			return !a.Snapshot.File.Is(a.Member, run.For)
		})
	}
	if !a.Admin {
		for i := range s.Servers {
			s.Servers[i].Trusts = nil // a launch may hold a secret
		}
	}
	return s, nil
}

// Secrets returns the stored secrets without their values.
var Secrets = remote.Operation[struct{}, []store.Secret]{Name: "secrets", For: remote.Admins, Run: secrets}

func secrets(_ context.Context, a remote.Asker, _ struct{}) ([]store.Secret, error) {
	all, err := a.Service.Store.Secrets()
	for i := range all {
		all[i].Value = ""
	}
	return all, err
}
