// Package mint is the gateway's side of change tokens: it keeps the keys, signs
// tokens and redeems them. All its state is in the store, so any replica will do.
package mint

import (
	"context"
	"crypto/ed25519"
	"fmt"
	"time"

	"github.com/writehold/writehold/changetoken"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// A Mint signs and redeems the change tokens of one store.
type Mint struct{ Store *store.Store }

// issuer names the store by the key that signs its record.
func (m Mint) issuer() string { return "urn:writehold:" + m.Store.Key.Public() }

// Keys returns the published keys. It is a changetoken.KeySource.
func (m Mint) Keys(context.Context, string) (*changetoken.KeySet, error) {
	keys, err := m.Store.TokenKeys(call.Now())
	set := &changetoken.KeySet{Issuer: m.issuer()}
	for _, k := range keys {
		set.Public = append(set.Public, public(k))
	}
	return set, err
}

// public is the end of a key's material: a private key ends with it, and a retired one keeps nothing else.
func public(k store.TokenKey) ed25519.PublicKey {
	return k.Material[len(k.Material)-ed25519.PublicKeySize:]
}

// Prepare makes the first key, if there is none.
func (m Mint) Prepare() error {
	_, err := m.signingKey()
	return err
}

// signingKey is read for each token, so that a rotation holds on every replica at once.
func (m Mint) signingKey() (ed25519.PrivateKey, error) {
	key, err := signing(m.Store.Reader)
	if err != nil || key != nil {
		return key, err
	}
	err = m.Store.Update(func(tx *store.Tx) (err error) {
		key, err = signing(tx.Reader)
		if err == nil && key == nil {
			key, err = addKey(tx, nil, "it is the first")
		}
		return err
	})
	return key, err
}

func signing(r store.Reader) (ed25519.PrivateKey, error) {
	keys, err := r.TokenKeys(call.Now())
	if err != nil || len(keys) == 0 || !keys[0].Until.IsZero() {
		return nil, err
	}
	return keys[0].Material, nil
}

// Rotate has a new key sign from now on, and returns its id. No earlier key stays
// published for longer than the overlap.
func (m Mint) Rotate(overlap time.Duration, by string) (id string, err error) {
	err = m.Store.Update(func(tx *store.Tx) (err error) {
		var earlier []store.TokenKey
		if overlap > 0 {
			earlier, err = tx.TokenKeys(tx.Now)
			if err != nil {
				return err
			}
		}
		until := tx.Now.Add(overlap)
		for i, k := range earlier {
			if k.Until.IsZero() || k.Until.After(until) {
				earlier[i] = store.TokenKey{ID: k.ID, Until: until, Material: public(k)}
			}
		}
		key, err := addKey(tx, earlier, fmt.Sprintf("%s rotated, and earlier keys end by %s", by, until.Format(time.RFC3339)))
		id = idOf(key)
		return err
	})
	return id, err
}

func addKey(tx *store.Tx, earlier []store.TokenKey, why string) (ed25519.PrivateKey, error) {
	_, key, _ := ed25519.GenerateKey(nil) // the system's randomness does not fail
	if err := tx.ReplaceTokenKeys(append(earlier, store.TokenKey{ID: idOf(key), Material: key})); err != nil {
		return key, err
	}
	return key, tx.Record(&audit.Record{Event: audit.TokenKeyMade, Call: call.Call{Reason: "key " + idOf(key) + ": " + why}})
}

func idOf(key ed25519.PrivateKey) string {
	return changetoken.KeyID(key.Public().(ed25519.PublicKey))
}
