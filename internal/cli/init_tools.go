package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/setup"
	"github.com/writehold/writehold/internal/ui/terminal"
)

// reviewOf returns what waits for an admin on a server that was behind the gate before this run.
func (r *initRun) reviewOf(server string) (*setup.Review, error) {
	snapshot, err := r.authority.Refresh()
	if err != nil {
		return nil, err
	}
	waiting, err := catalog.Waiting(r.store, snapshot, server)
	if err != nil {
		return nil, err
	}
	return setup.NewReview(r.store, snapshot, server, waiting)
}

// unsettledServers returns those of them that offer a new definition, or have a tool with no class.
func (r *initRun) unsettledServers() (names []string, err error) {
	for _, server := range r.InForce.Servers() {
		if slices.ContainsFunc(r.Servers, func(s *setup.Server) bool { return s.Name == server && !s.Pinned }) {
			continue // the person has just been through it
		}
		review, err := r.reviewOf(server)
		if err != nil {
			return nil, err
		}
		if len(review.Tools) > 0 {
			names = append(names, server)
		}
	}
	return names, nil
}

// reviewTools goes through those servers as pins accept does. A run that nobody
// reads only names them, since a changed definition may be a poisoned one.
func (r *initRun) reviewTools(ctx context.Context, servers []string) error {
	for _, server := range servers {
		review, err := r.reviewOf(server)
		if err != nil {
			return err
		}
		r.heading("%s has %s to review", escape.Line(server), phrase.Count(len(review.Tools), "tool"))
		r.say("")
		_, noKey := r.signing.keyPath(review.Admins(), review.Admins().AdminDemand().Approvers)
		asks := !r.signing.yes && !r.dryRun && noKey == nil
		if asks {
			err = r.signReview(ctx, review, r.signing)
		}
		if !asks || errors.Is(err, errDeclined) || errors.Is(err, terminal.ErrNone) {
			r.flow("  ", "A new tool is hidden, and one with no class asks for every call. "+
				"Review them with `writehold pins accept "+server+"`.")
		} else if err != nil {
			return err
		}
	}
	return nil
}
