package admin

import (
	"context"
	"errors"
	"fmt"

	"github.com/writehold/writehold/internal/approval/remote"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy/trial"
	"github.com/writehold/writehold/internal/setup"
)

// Replay returns what a canonical policy would have done to the retained calls that the asker may see.
var Replay = remote.Operation[string, Replayed]{Name: "replay", For: remote.Admins, Run: replay}

// Replayed is the answer of Replay.
type Replayed struct {
	*trial.Replay `json:",embed"`
	OnlyTheirs    bool `json:"only_theirs,omitzero"`
}

func replay(ctx context.Context, a remote.Asker, canonical string) (r Replayed, err error) {
	file, err := config.Decode([]byte(canonical))
	if err != nil {
		return r, err
	}
	var sees func(*call.Call) bool
	if !a.SeesAll() {
		sees, r.OnlyTheirs = a.Sees, true
	}
	r.Replay, err = setup.ChangeTo(file, a.Snapshot).Replay(ctx, a.Service.Store.Reader, sees)
	return r, err
}

// Applied is what came of a signed policy.
type Applied struct {
	Already   bool                 `json:"already,omitzero"` // it was in force before
	Short     *authority.Shortfall `json:"short,omitzero"`   // it waits for further admins
	Ended     []Ended              `json:"ended,omitempty"`
	Left      []setup.Departure    `json:"left,omitempty"`
	Untrusted []string             `json:"untrusted,omitempty"`
}

// Ended is a grant or exception that a change of policy has ended. Its terms are not for every admin to see.
type Ended struct {
	ID        string `json:"id"`
	Exception bool   `json:"exception,omitzero"`
	UsesLeft  int    `json:"uses_left"`
}

// Apply takes one admin's signature of a policy, which comes into force with the last that the quorum needs.
var Apply = remote.Operation[authority.Proposal, Applied]{Name: "apply", For: remote.Admins, Run: apply}

func apply(_ context.Context, a remote.Asker, p authority.Proposal) (done Applied, err error) {
	file, err := config.Decode([]byte(p.Policy))
	if err != nil {
		return done, err
	}
	if err := RequireAdmin(file); err != nil {
		return done, err
	}
	change := setup.ChangeTo(file, a.Snapshot)
	err = change.Enact(a.Service, &p)
	if short, ok := errors.AsType[*authority.Shortfall](err); ok {
		return Applied{Short: short}, nil
	} else if err != nil {
		return done, err
	}
	done.Left = change.Left
	for _, g := range change.Ended {
		done.Ended = append(done.Ended, Ended{g.ID, g.Exception != nil, g.Uses - g.Used})
	}
	if after, err := a.Service.Authority.Refresh(); err == nil {
		done.Untrusted = after.Untrusted()
	}
	return done, nil
}

// RequireAdmin refuses a policy that nobody could ever replace.
func RequireAdmin(file *config.File) error {
	if len(file.AdminDemand().Approvers) == 0 {
		return errors.New("the file has no approver with a key, so nobody could ever sign again; " +
			"add one with `writehold approver add NAME`")
	}
	return nil
}

// A Delivery is a policy that the admins' quorum has signed beforehand.
type Delivery struct {
	Proposal  authority.Proposal `json:"proposal"`
	OnlyCheck bool               `json:"only_check,omitzero"`
}

// Deliver puts a Delivery in force. Its signatures are all the authority that it needs, so CI holds no key.
var Deliver = remote.Operation[Delivery, Applied]{Name: "deliver", For: remote.Anybody, Run: deliver}

// maxSignatures bounds the work that somebody with no key can cause.
const maxSignatures = 200

func deliver(ctx context.Context, a remote.Asker, d Delivery) (Applied, error) {
	p, due := &d.Proposal, a.Snapshot.NextPlace()
	if a.Snapshot.Holds(p) {
		return Applied{Already: true}, nil
	}
	if a.Snapshot.Anchor == "" && !a.Local() { // whoever writes the first policy chooses its admins
		return Applied{}, errors.New("a store's first policy is put in force on its own machine, without --gateway")
	}
	if len(p.Signatures) > maxSignatures {
		return Applied{}, errors.New("it has too many signatures")
	}
	const again = "; if it is wanted, the admins sign it with `writehold policy sign --gateway URL`"
	switch tally := a.Snapshot.Tally(p); {
	case p.Place.Store != due.Store:
		return Applied{}, errors.New("it was signed for another store" + again)
	case len(tally.Signed) == 0: // so the asker is told nothing of the policy in force
		return Applied{}, errors.New("it is not the policy in force, and no admin of that has signed it" + again)
	case p.Place.Restore != due.Restore:
		return Applied{}, errors.New("the store has been restored since it was signed" + again)
	case p.Place != due:
		return Applied{}, fmt.Errorf("it was signed to follow revision %s (number %d), and %s (number %d) is in force%s",
			phrase.Short(p.Place.Under), p.Place.Number-1, phrase.Short(due.Under), due.Number-1, again)
	case !tally.Met():
		return Applied{}, tally
	case d.OnlyCheck:
		return Applied{}, a.Snapshot.RequireKind(false)
	}
	return apply(ctx, a, *p)
}
