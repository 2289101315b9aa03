package lease

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/mcp/upstream"
	"github.com/writehold/writehold/internal/secret/credential"
	"github.com/writehold/writehold/internal/store"
)

// A scriptedIssuer issues what next returns, and notes what it revokes.
type scriptedIssuer struct {
	next    func(context.Context) (*Lease, error)
	revoked chan Secret
}

func (i *scriptedIssuer) Issue(ctx context.Context, _ Need) (*Lease, error) { return i.next(ctx) }

func (i *scriptedIssuer) Revoke(_ context.Context, handle Secret) error {
	i.revoked <- handle
	return nil
}

func scriptedSource(t *testing.T, settings config.Credential) (*Source, *scriptedIssuer) {
	s, err := store.OpenOrCreate(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	issuer, keeper := &scriptedIssuer{revoked: make(chan Secret, 8)}, NewKeeper(s, "", new(credential.Held), func(string) {})
	keeper.provider = func(config.Credential, string, *store.Store) (Provider, string, error) {
		return issuer, "secret", nil
	}
	sources, err := keeper.Sources("s", config.Credentials{Read: &settings}, settings.Env == nil)
	if err != nil {
		t.Fatal(err)
	}
	return sources.Read, issuer
}

func TestFieldsStayInTheirPlace(t *testing.T) {
	source, issuer := scriptedSource(t, config.Credential{Env: map[string]string{"URL": "db://{username}:{password}@host/x", "RAW": "{password}"}})
	issuer.next = func(context.Context) (*Lease, error) {
		return &Lease{Fields: map[string]Secret{"username": "role-for-call", "password": "p@elsewhere/ {username}"}}, nil
	}
	cred, err := source.Obtain(t.Context(), Need{})
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"RAW=p@elsewhere/ {username}", "URL=db://role-for-call:p%40elsewhere%2F%20%7Busername%7D@host/x"}
	slices.Sort(cred.Pass.Env)
	if !slices.Equal(cred.Pass.Env, want) {
		t.Errorf("got %q", cred.Pass.Env)
	}
	if shown := source.keeper.held.Hide(strings.Join(want, " ")); strings.Contains(shown, "elsewhere") || !strings.Contains(shown, "role-for-call") {
		t.Errorf("a result would show %s", shown)
	}
}

func TestALeaseThatCannotBeUsedIsRevoked(t *testing.T) {
	source, issuer := scriptedSource(t, config.Credential{})
	for want, lease := range map[string]Lease{
		"no field {token}; it has password": {Fields: map[string]Secret{"password": "secret-value"}},
		"cannot carry":                      {Fields: map[string]Secret{Token: "secret-value\r\nX: y"}},
		"had expired":                       {Fields: map[string]Secret{Token: "secret-value"}, ExpiresAt: time.Unix(1, 0)},
	} {
		lease.Handle = "h"
		issuer.next = func(context.Context) (*Lease, error) { return &lease, nil }
		_, err := source.Obtain(t.Context(), Need{})
		if refusal, _ := errors.AsType[*call.Refusal](err); refusal == nil || !strings.Contains(refusal.Detail, want) || strings.Contains(refusal.Detail, "secret-value") || len(issuer.revoked) != 1 {
			t.Fatalf("want %q and a revocation, got %v", want, err)
		}
		<-issuer.revoked
	}
}

func TestReadCredentialIsRenewedAndReturned(t *testing.T) {
	source, issuer := scriptedSource(t, config.Credential{})
	issued := 0
	issue := func(context.Context) (*Lease, error) {
		issued++
		return &Lease{Fields: map[string]Secret{Token: "t"}, Handle: Secret(fmt.Sprint(issued)), ExpiresAt: time.Now().Add(time.Hour)}, nil
	}
	s := Open(upstream.Options{}, source, call.Requester{})
	renew := func(next func(context.Context) (*Lease, error), due bool, want int) {
		t.Helper()
		issuer.next = next
		if due {
			s.current.Load().renewAt = time.Unix(1, 0)
		}
		if err := s.renew(t.Context()); err != nil || issued != want || !s.current.Load().fresh() {
			t.Fatalf("%d were issued, want %d: %v", issued, want, err)
		}
	}
	renew(issue, false, 1)
	renew(issue, false, 1)
	renew(func(context.Context) (*Lease, error) { return nil, errors.New("down") }, true, 1) // the old one still serves
	renew(issue, true, 2)
	if len(issuer.revoked) != 0 {
		t.Error("a credential was revoked under the reads that may still use it")
	}
	s.Close()
	if len(issuer.revoked) != 2 || s.renew(t.Context()) == nil {
		t.Errorf("%d were revoked on closing", len(issuer.revoked))
	}
}

func TestOnePersonsCredentialServesNoSharedConnection(t *testing.T) {
	source, _ := scriptedSource(t, config.Credential{Exchange: new(config.Exchange)})
	s := Open(upstream.Options{Shared: true}, source, call.Requester{})
	defer s.Close()
	if _, err := s.Connect(t.Context()); !strings.Contains(fmt.Sprint(err), "is shared") {
		t.Error(err)
	}
}

func TestIdentityFollowsTheTargetAndNotTheSecret(t *testing.T) {
	identity := func(token, host string) []byte {
		t.Setenv("TOKEN", token)
		t.Setenv("HOST", host)
		write := &config.Credential{Secret: "${env:TOKEN}", Env: map[string]string{"URL": "db://{token}@${env:HOST}"}}
		sources, err := NewKeeper(nil, "", nil, nil).Sources("s", config.Credentials{Write: write}, false)
		if err != nil {
			t.Fatal(err)
		}
		return sources.Identity()
	}
	if first := identity("a", "staging"); !bytes.Equal(first, identity("b", "staging")) || bytes.Equal(first, identity("a", "production")) {
		t.Errorf("the identity is %s", first)
	}
}

func TestReadCredentialThatAnotherRevokedIsReplaced(t *testing.T) {
	source, issuer := scriptedSource(t, config.Credential{})
	issuer.next = func(context.Context) (*Lease, error) {
		return &Lease{Fields: map[string]Secret{Token: "t"}, Handle: "h"}, nil
	}
	s, k := Open(upstream.Options{}, source, call.Requester{}), source.keeper
	defer s.Close()
	current := func() *readCredential {
		k.Sweep()
		k.sweeps.Wait()
		if err := s.renew(t.Context()); err != nil {
			t.Fatal(err)
		}
		return s.current.Load()
	}
	first := current()
	rows, _ := k.store.Leases()
	if current() != first || len(rows) != 1 {
		t.Fatalf("it was replaced for no reason, or the leases are %v", rows)
	}
	if err := k.store.Update(func(tx *store.Tx) error { _, err := tx.EndLease(rows[0].ID); return err }); err != nil || current() == first {
		t.Errorf("it is still in use: %v", err)
	}
}

func TestAnIssuerThatDoesNotKnowANewCredentialHasNotRevokedIt(t *testing.T) {
	source, issuer := scriptedSource(t, config.Credential{})
	issuer.next = func(context.Context) (*Lease, error) {
		return &Lease{Fields: map[string]Secret{Token: "t"}, Handle: "h"}, nil
	}
	if _, err := source.Obtain(t.Context(), Need{}); err != nil {
		t.Fatal(err)
	}
	keeper := source.keeper
	rows, _ := keeper.store.Leases()
	for _, step := range []struct {
		age  time.Duration
		left int
	}{{0, 1}, {2 * knownWithin, 0}} {
		terms := &revocation{Credential: call.Credential{IssuedAt: time.Now().Add(-step.age)}}
		keeper.recordRevocation(rows[0], terms, ErrUnknown)
		keeper.store.Update(func(*store.Tx) error { return nil }) // which comes after what was put off
		if left, err := keeper.store.Leases(); err != nil || len(left) != step.left {
			t.Errorf("at the age of %s, %d are left to revoke: %v", step.age, len(left), err)
		}
	}
}

func TestACredentialThatItsCallDidNotUseIsRecorded(t *testing.T) {
	source, issuer := scriptedSource(t, config.Credential{})
	issuer.next = func(context.Context) (*Lease, error) { return &Lease{Fields: map[string]Secret{Token: "t"}}, nil }
	for _, id := range []string{"sent", "frozen"} {
		var own Own
		release, refusal := own.Ahead(source, call.Call{ID: id}, nil)(t.Context())
		if refusal != nil {
			t.Fatal(refusal)
		}
		if id == "sent" {
			own.Claimed(t.Context(), source, call.Call{ID: id}, nil)
		}
		release()
	}
	s := source.keeper.store
	s.Update(func(*store.Tx) error { return nil }) // which comes after what was put off
	lines, err := s.LatestRecords(10)
	log := string(bytes.Join(lines, nil))
	if err != nil || strings.Count(log, Issued) != 1 || !strings.Contains(log, `"for_call":"frozen"`) {
		t.Errorf("the record has %s: %v", log, err)
	}
}
