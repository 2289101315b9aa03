package lease

import (
	"context"
	"errors"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/store"
)

// Own is the credential of one call. A held call gets it just before its claim, and any other just after.
type Own struct {
	ahead *Credential
	used  bool // so the call's outcome names it
}

func needOf(c call.Call, params wire.Object) Need {
	return Need{Requester: c.Requester, Call: &c, Arguments: params.Get("arguments")}
}

// Ahead returns what obtains the credential before the claim. It is nil for a nil source,
// and for a change token, which vouches for the claim and has no provider to be down.
func (o *Own) Ahead(s *Source, c call.Call, params wire.Object) func(context.Context) (func(), *call.Refusal) {
	if s == nil || s.settings.ChangeToken != nil {
		return nil
	}
	return func(ctx context.Context) (release func(), refusal *call.Refusal) {
		cred, err := s.Obtain(ctx, needOf(c, params))
		if errors.As(err, &refusal) {
			return nil, refusal
		}
		*o = Own{ahead: cred}
		return func() {
			if !o.used {
				s.recordUnused(cred, c)
			}
			o.ahead = nil
			cred.Release()
		}, nil
	}
}

// recordUnused notes a credential that was made for a call which was then not claimed.
// One that can be revoked is on the record already.
func (s *Source) recordUnused(cred *Credential, c call.Call) {
	if cred.Lease.Handle == "" && s.settings.Secret == "" {
		t := revocation{Server: s.server, Requester: c.Requester, CallID: c.ID, Credential: cred.Record}
		s.keeper.store.Later(func(tx *store.Tx) error { return tx.Record(t.record(Issued)) })
	}
}

// Claimed returns the credential of a claimed call. The error is a *call.Refusal.
func (o *Own) Claimed(ctx context.Context, s *Source, c call.Call, params wire.Object) (*Credential, error) {
	if o.ahead != nil {
		o.used = true
		return o.ahead, nil
	}
	return s.Obtain(ctx, needOf(c, params))
}
