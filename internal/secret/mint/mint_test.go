package mint

import (
	"context"
	"crypto/ed25519"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/writehold/writehold/changetoken"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, dir string) Mint {
	s, err := store.OpenOrCreate(context.Background(), dir)
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return Mint{s}
}

// claim returns the order for a call that is being sent.
func claim(t testing.TB, m Mint) Order {
	c := &call.Call{ID: call.NewID(), Server: "ledger", Tool: "post", Class: call.Act}
	must(t, m.Store.Update(func(tx *store.Tx) error { return tx.Move(c, call.Sending, "", "") }))
	return Order{Call: c, Arguments: wire.Value(`{}`), Audience: "ledger", Lifetime: changetoken.MaxLifetime}
}

func sign(t testing.TB, m Mint, o Order, round int) string {
	token, _, err := m.Sign(o, round)
	must(t, err)
	return token
}

func count(t *testing.T, m Mint, event string) (n int) {
	lines, err := m.Store.LatestRecords(1000)
	must(t, err)
	for _, line := range lines {
		n += strings.Count(string(line), `"event":"`+event+`"`)
	}
	return n
}

func TestReplicasShareOneKeyAndRedeemOnce(t *testing.T) {
	dir := t.TempDir()
	replicas := []Mint{open(t, dir), open(t, dir)}
	var all sync.WaitGroup
	for _, m := range replicas {
		all.Go(func() { m.Prepare() })
	}
	all.Wait()
	m := replicas[0]
	token := sign(t, m, claim(t, m), 1)
	var redeemed atomic.Int32
	for i := range 16 {
		all.Go(func() {
			if _, err := replicas[i%2].Redeem(t.Context(), token); err == nil {
				redeemed.Add(1)
			} else if err != changetoken.ErrSpent {
				t.Error(err)
			}
		})
	}
	all.Wait()
	if redeemed.Load() != 1 {
		t.Errorf("redeemed %d times", redeemed.Load())
	}
	for _, event := range []string{audit.TokenKeyMade, audit.TokenRedeemed, audit.TokenReused} {
		if n := count(t, m, event); n != 1 {
			t.Errorf("%d records of %s", n, event)
		}
	}
	_, err := m.Store.Verify(nil)
	must(t, err)
}

func TestRefusalsThatAnyoneCanCauseWriteNothing(t *testing.T) {
	m := open(t, t.TempDir())
	order, ended := claim(t, m), claim(t, m)
	spent, claims, err := m.Sign(order, 1)
	must(t, err)
	_, err = m.Redeem(t.Context(), spent)
	must(t, err)
	_, stranger, _ := ed25519.GenerateKey(nil)
	forged, _ := changetoken.Sign(stranger, claims)
	key, _ := m.signingKey()
	claims.IssuedAt, claims.ExpiresAt = claims.IssuedAt-300, claims.ExpiresAt-300
	old, _ := changetoken.Sign(key, claims)
	late := sign(t, m, ended, 1)
	must(t, m.Store.Update(func(tx *store.Tx) error {
		return tx.Finish(ended.Call, call.Outcome{State: call.Failed, Witness: call.FromSender}, store.Detail{})
	}))

	before, _ := m.Store.RecordCount()
	for token, want := range map[string]error{
		"": changetoken.ErrMissing, "a.b.c": changetoken.ErrInvalid, forged: changetoken.ErrInvalid,
		spent[:strings.LastIndexByte(spent, '.')] + forged[strings.LastIndexByte(forged, '.'):]: changetoken.ErrInvalid,
		old: changetoken.ErrExpired, late: changetoken.ErrExpired,
	} {
		if _, err := m.Redeem(t.Context(), token); !errors.Is(err, want) {
			t.Errorf("%v, want %v", err, want)
		}
	}
	after, _ := m.Store.RecordCount()
	if alert, _ := m.Store.NextNotice(""); after != before || !alert.IsZero() {
		t.Errorf("%d new records, and an alert at %v", after-before, alert)
	}
}

func TestRotationKeepsOnlyPublicKeysForTheOverlap(t *testing.T) {
	m := open(t, t.TempDir())
	order := claim(t, m)
	first, second := sign(t, m, order, 1), sign(t, m, order, 2)
	published := func(after time.Duration) []store.TokenKey {
		keys, err := m.Store.TokenKeys(call.Now().Add(after))
		must(t, err)
		return keys
	}
	id, err := m.Rotate(2*time.Hour, "dana")
	must(t, err)
	if keys := published(0); len(keys) != 2 || keys[0].ID != id || len(keys[1].Material) != ed25519.PublicKeySize || len(published(2*time.Hour)) != 1 {
		t.Errorf("%d keys after a rotation", len(keys))
	}
	_, err = m.Redeem(t.Context(), first)
	must(t, err)

	_, err = m.Rotate(time.Hour, "dana")
	must(t, err)
	if len(published(0)) != 3 || len(published(time.Hour)) != 1 {
		t.Error("a shorter overlap does not hold for every earlier key")
	}
	_, err = m.Rotate(0, "dana")
	must(t, err)
	if _, err := m.Redeem(t.Context(), second); err != changetoken.ErrInvalid || count(t, m, audit.TokenKeyMade) != 4 {
		t.Errorf("with a withdrawn key: %v", err)
	}
	_, err = m.Redeem(t.Context(), sign(t, m, order, 3))
	must(t, err)
}

func BenchmarkSign(b *testing.B) {
	m := open(b, b.TempDir())
	order := claim(b, m)
	for b.Loop() {
		sign(b, m, order, 1)
	}
}

func BenchmarkSignAndRedeem(b *testing.B) {
	m := open(b, b.TempDir())
	order := claim(b, m)
	for round := 1; b.Loop(); round++ {
		_, err := m.Redeem(b.Context(), sign(b, m, order, round))
		must(b, err)
	}
}
