package lease

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/backoff"
	"github.com/writehold/writehold/internal/mcp/upstream"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/secret/credential"
	"github.com/writehold/writehold/internal/store"
)

// The events of a credential that can be revoked.
const (
	Issued  = "credential_issued"
	Revoked = "credential_revoked"
	Lapsed  = "credential_lapsed" // it could not be revoked, and has long expired
)

const (
	// unownedFor is how long a process that is no gateway may use a lease.
	unownedFor = 5 * time.Minute
	// knownWithin is how long all of an issuer's servers may take to learn of a new credential.
	knownWithin = time.Minute
	// lapseAfter is how long past its expiry a credential is still worth revoking.
	lapseAfter  = 24 * time.Hour
	maxRetryGap = time.Minute
	maxRevoking = 8 // at once, in a sweep
)

// A Keeper sees to it that every credential is revoked: this process's when
// they are released, and those that anybody has left behind.
type Keeper struct {
	store    *store.Store
	owner    string
	held     *credential.Held
	warn     func(string)
	provider func(config.Credential, string, *store.Store) (Provider, string, error) // New, except in tests

	inUse       sync.Map // id of a stored lease -> its *Credential, until that is released
	outstanding atomic.Bool
	sweeping    atomic.Bool
	sweeps      sync.WaitGroup
	ctx         context.Context // of sweeps
	stop        context.CancelFunc
}

// NewKeeper returns a Keeper for the process enlisted as owner, or with "" for one that is not.
func NewKeeper(s *store.Store, owner string, held *credential.Held, warn func(string)) *Keeper {
	k := &Keeper{store: s, owner: owner, held: held, warn: warn, provider: New}
	k.ctx, k.stop = context.WithCancel(context.Background())
	return k
}

// A revocation is all that revoking a lease takes, so that it depends on no policy. It is stored sealed.
type revocation struct {
	Settings   config.Credential `json:"settings"`
	Handle     string            `json:"handle"`
	Server     string            `json:"server"`
	Requester  call.Requester    `json:"requester"`
	CallID     string            `json:"call_id"`
	Credential call.Credential   `json:"credential"`
}

func (t *revocation) record(event string) *audit.Record {
	return &audit.Record{Event: event, ForCall: t.CallID, Call: call.Call{Origin: call.Origin{Requester: t.Requester}, Server: t.Server, Credential: t.Credential}}
}

// A Credential is one that is in use, and must be released.
type Credential struct {
	Record      call.Credential // what the record says of it
	Pass        *upstream.Pass
	ChangeToken func(round int) (string, error) // if set, Pass is empty
	Lease       *Lease                          // as it was issued

	release func()
	invalid atomic.Bool // it was revoked or replaced while it was in use
}

// Release revokes the credential, or has that tried again until it works. It may
// be called again, and on nil.
func (l *Credential) Release() {
	if l != nil {
		l.release()
	}
}

// Refused notes that the server did not take the credential, so that one which is Renewed is replaced.
func (l *Credential) Refused() { l.invalid.Store(true) }

// track stores a new lease, so that it will be revoked. Even with an error the credential must be released.
//
// A crash before this commits leaves a credential that no process has seen, and
// that lasts until it expires.
func (k *Keeper) track(s *Source, need Need, lease *Lease, issuedAt time.Time) (*Credential, error) {
	release := k.held.Hold(lease.Secrets()...)
	cred := &Credential{release: release, Lease: lease, ChangeToken: lease.ChangeToken}
	cred.Record = call.Credential{
		Use: s.use, Kind: s.kind, ID: k.held.Hide(lease.ID),
		IssuedAt: issuedAt, ExpiresAt: lease.ExpiresAt.UTC().Truncate(time.Microsecond),
	}
	if lease.Handle == "" {
		return cred, nil
	}
	t := &revocation{
		Settings: s.settings.Provider(), Handle: string(lease.Handle),
		Server: s.server, Requester: need.Requester, Credential: cred.Record,
	}
	if need.Call != nil {
		t.CallID = need.Call.ID
	}
	row := store.Lease{ID: call.NewID(), Owner: k.owner}
	if k.owner == "" {
		row.DueAt = issuedAt.Add(unownedFor)
	}
	cred.release = sync.OnceFunc(func() {
		k.inUse.Delete(row.ID)
		k.revoke(context.Background(), s.provider, row, t)
		release()
	})
	text, err := json.Marshal(t, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return cred, err
	}
	err = k.store.Update(func(tx *store.Tx) error {
		if err := tx.AddLease(row, text); err != nil {
			return err
		}
		return tx.Record(t.record(Issued))
	})
	k.inUse.Store(row.ID, cred)
	return cred, err
}

// revoke ends a lease that this process owns, or leaves it for a later sweep.
// A crash before the outcome is stored only has it revoked again.
func (k *Keeper) revoke(ctx context.Context, provider Provider, row store.Lease, t *revocation) {
	ctx, cancel := context.WithTimeout(ctx, issuerTimeout)
	defer cancel()
	k.recordRevocation(row, t, provider.Revoke(ctx, Secret(t.Handle)))
}

// recordRevocation ends a lease that was revoked or has long expired, and schedules another try for any other.
func (k *Keeper) recordRevocation(row store.Lease, t *revocation, failure error) {
	event, expiry := Revoked, t.Credential.ExpiresAt
	if errors.Is(failure, ErrUnknown) && time.Since(t.Credential.IssuedAt) > knownWithin {
		failure = nil
	}
	if failure != nil {
		event = Lapsed
	}
	if failure == nil || !expiry.IsZero() && time.Since(expiry) > lapseAfter {
		k.store.Later(func(tx *store.Tx) error {
			if ended, err := tx.EndLease(row.ID); !ended {
				return err
			}
			return tx.Record(t.record(event))
		})
		return
	}
	if row.Failures == 0 {
		k.warn(fmt.Sprintf("a %s credential of %s could not be revoked, and that will be tried until it works: %s", t.Credential.Use, t.Server, k.held.Hide(failure.Error())))
	}
	k.outstanding.Store(true)
	k.store.Later(func(tx *store.Tx) error {
		gap := backoff.Doubled(time.Second, row.Failures, maxRetryGap)
		_, err := tx.ChangeLease(row, store.Lease{DueAt: tx.Now.Add(gap), Failures: row.Failures + 1})
		return err
	})
}

// Outstanding reports whether the store held any lease at the last look.
func (k *Keeper) Outstanding() bool { return k.outstanding.Load() }

// Sweep revokes, in the background, the leases that no live process answers for.
func (k *Keeper) Sweep() {
	if !k.sweeping.CompareAndSwap(false, true) {
		return
	}
	k.sweeps.Go(func() {
		defer k.sweeping.Store(false)
		k.outstanding.Store(false)
		rows, err := k.leases()
		if err != nil || len(rows) > 0 {
			k.outstanding.Store(true)
		}
		var group errgroup.Group
		group.SetLimit(maxRevoking)
		for _, row := range rows {
			if !call.Now().Before(row.DueAt) && !k.store.Alive(row.Owner) {
				group.Go(func() error { return k.revokeAbandoned(row) })
			}
		}
		if err := group.Wait(); err != nil && k.ctx.Err() == nil {
			k.warn("a credential that was left behind cannot be revoked: " + err.Error())
		}
	})
}

// leases returns all that are stored. A replica that was cut off for long enough
// was taken for dead, and learns here which of its credentials others have revoked.
func (k *Keeper) leases() ([]store.Lease, error) {
	missing := maps.Collect(k.inUse.Range) // first, so that each was stored before the look
	rows, err := k.store.Leases()
	if err != nil {
		return nil, err
	}
	for _, row := range rows {
		if row.Owner == k.owner {
			delete(missing, row.ID)
		}
	}
	for _, cred := range missing {
		cred.(*Credential).invalid.Store(true)
	}
	return rows, nil
}

// revokeAbandoned revokes a lease, unless another process is quicker.
func (k *Keeper) revokeAbandoned(left store.Lease) error {
	text, err := k.store.LeaseTerms(left.ID)
	if err != nil || text == nil || k.ctx.Err() != nil {
		return err
	}
	t := new(revocation)
	if err := json.Unmarshal(text, t); err != nil {
		return err
	}
	row, taken := left, false
	row.Owner = k.owner
	if err := k.store.Update(func(tx *store.Tx) (err error) {
		taken, err = tx.ChangeLease(left, row)
		return err
	}); err != nil {
		k.recordRevocation(row, t, err) // the commit may have persisted, and nobody else would take it from a live owner
		return nil
	}
	if !taken {
		return nil
	}
	if provider, _, err := k.provider(t.Settings, t.Server, k.store); err != nil {
		k.recordRevocation(row, t, err)
	} else {
		k.revoke(k.ctx, provider, row, t)
	}
	return nil
}

// Close gives a sweep a moment to finish. Sweep must not be called any more.
func (k *Keeper) Close() {
	defer time.AfterFunc(issuerGrace, k.stop).Stop()
	k.sweeps.Wait()
	k.stop()
}
