package catalog

import (
	"errors"
	"slices"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/store"
)

// maxFailure is the most bytes kept of why a server did not start.
const maxFailure = 2000

func failureID(s *store.Store, server string, shape launch.Shape) string {
	return s.Key.Tag("failed launch", []byte(server), []byte(shape.Fingerprint()))
}

// NoteStart keeps for the admins why a trusted launch did not get as far as
// listing its tools. With no failure, it forgets an earlier one.
func NoteStart(s *store.Store, server string, shape launch.Shape, failure string) {
	r := &Refused{ID: failureID(s, server, shape), Server: server, Shape: shape, Folder: launch.Real(".")}
	r.Failure, r.SeenAt = phrase.Clip(failure, maxFailure), call.Now()
	if failure != "" {
		// If the store fails too, the host has still been told.
		s.Update(func(tx *store.Tx) error { return errors.Join(tx.DropLaunch(r.ID), r.put(tx)) })
		return
	}
	kept, _ := s.Launches() // most starts go well, and should write nothing
	if slices.ContainsFunc(kept, func(l store.Opened) bool { return l.ID == r.ID }) {
		s.Later(func(tx *store.Tx) error { return tx.DropLaunch(r.ID) })
	}
}

// Failed returns the trusted launches whose latest start failed, oldest first.
func Failed(s *store.Store, snapshot *authority.Snapshot) ([]*Refused, error) {
	return keptLaunches(s, func(r *Refused) bool { return r.Failure != "" && r.trusted(snapshot) })
}

// ForAdmins returns the launches that wait for trust, and those that have it but have never offered a tool.
// A server that has worked before and is down for a while is no task for an admin's queue.
func ForAdmins(s *store.Store, snapshot *authority.Snapshot) ([]*Refused, error) {
	return keptLaunches(s, func(r *Refused) bool {
		if r.Failure == "" {
			return !r.trusted(snapshot)
		}
		return r.trusted(snapshot) && len(snapshot.PinnedTools(r.Server)) == 0
	})
}
