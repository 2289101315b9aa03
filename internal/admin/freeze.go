package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/approval/remote"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/fleet"
)

// A FreezeRequest says what to stop. Its Aliases and Since are filled in.
type FreezeRequest struct {
	Freeze  authority.Freeze `json:"freeze"`
	Unseen  bool             `json:"unseen,omitzero"` // its names need not match anybody yet
	InInbox bool             `json:"-"`
}

// Frozen is a freeze that is in force.
type Frozen struct {
	Freeze authority.Freeze `json:"freeze"`
	// LastAdmin says that the person's key can still lift it, since every other admin is frozen or there is none.
	LastAdmin bool `json:"last_admin,omitzero"`

	Laptops       int `json:"laptops,omitzero"` // that will hear of it
	MissedLaptops int `json:"missed_laptops,omitzero"`

	// Unrecorded says why it is only beside the store so far, if it is. Shared then says that
	// the store may have gateways with other state folders, which it has not reached.
	Unrecorded string `json:"unrecorded,omitzero"`
	Shared     bool   `json:"shared,omitzero"`
}

// FrozenAside returns what came of a freeze that ended with err.
func FrozenAside(err error, shared bool) (Frozen, error) {
	u, tookHold := errors.AsType[*authority.Unrecorded](err)
	if !tookHold {
		return Frozen{}, err
	}
	return Frozen{Freeze: u.Freeze, Unrecorded: u.Cause.Error(), Shared: shared}, nil
}

// Reach says how far a freeze has got that is not on the record, and is empty for any other.
func (f Frozen) Reach() string {
	if f.Unrecorded == "" {
		return ""
	}
	text := "It is not on the record yet: " + f.Unrecorded + ". It has been left in the state folder. "
	if f.Shared {
		return text + "ONLY the gateways that use that folder, if there are any, obey it so far. " +
			"Freeze on each other replica too, or stop it, until `writehold status` here shows that it is on the record."
	}
	return text + "Every gateway looks there before it sends a call, and the first that can will record it."
}

// Freeze is for admins, as in the inbox, since it can also shut another person out.
var Freeze = remote.Operation[FreezeRequest, Frozen]{Name: "freeze", For: remote.Admins, Run: freeze}

func freeze(_ context.Context, a remote.Asker, r FreezeRequest) (Frozen, error) {
	f := r.Freeze
	if a.Snapshot.Anchor == "" {
		return Frozen{}, authority.ErrNoPolicy
	}
	if !r.Unseen {
		err := cmp.Or(
			checkName(a, serverNames, f.Server), checkName(a, agentNames, f.Agent), checkName(a, personNames, f.Person))
		if errors.Is(err, errUnknownName) && !r.InInbox {
			return Frozen{}, fmt.Errorf("nothing was frozen: %w %s", err, passUnseen)
		} else if err != nil {
			return Frozen{}, fmt.Errorf("nothing was frozen: %w", err)
		}
	}
	f.Aliases, f.Since = nil, call.Now()
	if f.Person != "" {
		names := a.Snapshot.File.NamesOf(f.Person)
		f.Person, f.Aliases = names[0], names[1:]
	}
	switch {
	case r.InInbox:
		f.Reason = a.Name + " froze it in the inbox"
	case !a.Local():
		f.Reason = strings.TrimSuffix(a.Name+" froze it: "+f.Reason, ": ")
	}
	if err := a.Service.Authority.Freeze(f); err != nil {
		return FrozenAside(err, a.Service.Store.Shared())
	}
	done := Frozen{Freeze: f}
	if now, err := a.Service.Authority.Refresh(); err == nil && f.OfWholePerson() {
		done.LastAdmin = slices.Contains(now.File.AdminDemand().Approvers, f.Person) &&
			now.LockedOut(now.Keyholder(f.Person)) == nil
	}
	done.Laptops, done.MissedLaptops, _ = fleet.Reach(a.Service.Store.Reader, a.Snapshot, f) // it is frozen in any case
	return done, nil
}
