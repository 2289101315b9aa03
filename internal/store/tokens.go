package store

import (
	"fmt"
	"time"
)

// NoticeTokenReused is the alert that a change token was redeemed twice. Its
// subject is the token's id, so no later move of the call takes it back.
const NoticeTokenReused = "token.reused"

// A TokenKey signs change tokens, or did.
type TokenKey struct {
	ID       string
	Until    time.Time // when it stops being published; zero for the key that signs
	Material []byte
}

// Public keys are sealed too, or whoever can write to the database could publish one of their own.
func (k TokenKey) label() string { return fmt.Sprintf("token key %s %d", k.ID, micros(k.Until)) }

// TokenKeys returns the keys that are published at now, the one that signs first.
func (r Reader) TokenKeys(now time.Time) (keys []TokenKey, err error) {
	keys, err = list(r, func(k *TokenKey) []any { return []any{&k.ID, timeColumn{&k.Until}, &k.Material} },
		`SELECT id, until_at, sealed FROM token_keys WHERE until_at = 0 OR until_at > ? ORDER BY until_at`, micros(now))
	for i, k := range keys {
		material, err := r.Key.Open(k.label(), k.Material)
		if err != nil {
			return nil, fmt.Errorf("a stored key for change tokens was altered (%w); replace them all with `writehold token rotate --overlap 0s`", err)
		}
		keys[i].Material = material
	}
	return keys, err
}

// ReplaceTokenKeys makes these the only keys.
func (tx *Tx) ReplaceTokenKeys(keys []TokenKey) error {
	err := tx.exec(`DELETE FROM token_keys`)
	for _, k := range keys {
		if err == nil {
			err = tx.exec(`INSERT INTO token_keys (id, until_at, sealed) VALUES (?, ?, ?)`, k.ID, micros(k.Until), tx.Key.Seal(k.label(), k.Material))
		}
	}
	return err
}

// Redemption reports whether a token has been redeemed, and whether it has come again since.
func (r Reader) Redemption(id string) (spent, reused bool, err error) {
	n := -1
	err = r.scan([]any{&n}, `SELECT reused FROM redemptions WHERE id = ?`, id)
	return n >= 0, n > 0, err
}

// PutRedemption spends a token. The row outlives it by more than replicas' clocks differ.
func (tx *Tx) PutRedemption(id string, expires time.Time) error {
	if err := tx.exec(`DELETE FROM redemptions WHERE expires_at <= ?`, micros(tx.Now)); err != nil {
		return err
	}
	return tx.exec(`INSERT INTO redemptions (id, reused, expires_at) VALUES (?, 0, ?)`, id, micros(expires.Add(time.Hour)))
}

// PutReuse notes that a spent token has come again, and queues the alert.
func (tx *Tx) PutReuse(id string) error {
	if err := tx.exec(`UPDATE redemptions SET reused = 1 WHERE id = ?`, id); err != nil {
		return err
	}
	return tx.queueNotice(NoticeTokenReused, id)
}
