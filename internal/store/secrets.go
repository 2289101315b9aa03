package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// A Secret is one that people have stored by name, for ${secret:NAME}.
type Secret struct {
	Name  string    `json:"name"`
	Value string    `json:"value,omitempty"`
	SetAt time.Time `json:"set_at"`
}

// They are few, and share one row of the vault.
const namedSecrets = "named secrets"

// Secrets returns them all, by name.
func (r Reader) Secrets() (secrets []Secret, err error) {
	plain, err := r.secret(namedSecrets)
	if err != nil || plain == nil {
		return nil, err
	}
	return secrets, json.Unmarshal(plain, &secrets)
}

// SecretValue returns the value of one.
func (r Reader) SecretValue(name string) (string, error) {
	secrets, err := r.Secrets()
	if err != nil {
		return "", err
	}
	if i, found := slices.BinarySearchFunc(secrets, name, secretNamed); found {
		return secrets[i].Value, nil
	}
	return "", fmt.Errorf("no secret is stored as %s; an admin stores one with `writehold secret set`", name)
}

// SetSecret stores a secret, or with an empty value removes it.
func (tx *Tx) SetSecret(name, value string) error {
	secrets, err := tx.Secrets()
	if err != nil {
		return err
	}
	i, found := slices.BinarySearchFunc(secrets, name, secretNamed)
	if found {
		secrets = slices.Delete(secrets, i, i+1)
	}
	if value != "" {
		secrets = slices.Insert(secrets, i, Secret{name, value, tx.Now})
	}
	plain, err := json.Marshal(secrets)
	if err != nil {
		return err
	}
	return tx.putSecret(namedSecrets, plain)
}

func secretNamed(s Secret, name string) int { return strings.Compare(s.Name, name) }

// A Vault keeps named secrets encrypted in the store.
type Vault struct{ store *Store }

// Vault returns the store's secrets.
func (s *Store) Vault() Vault { return Vault{s} }

// A secret's name may hold a URL, so only a keyed digest of it is stored.
func (r Reader) secretRow(name string) string { return r.Key.Tag("secret", []byte(name)) }

// Get returns the named secret, or nil.
func (v Vault) Get(_ context.Context, name string) ([]byte, error) { return v.store.secret(name) }

func (r Reader) secret(name string) ([]byte, error) {
	row := r.secretRow(name)
	return r.sealed("secret "+row, `SELECT sealed FROM secrets WHERE name = ?`, row)
}

// Put stores a secret, or with nil deletes it.
func (v Vault) Put(_ context.Context, name string, value []byte) error {
	return v.store.Update(func(tx *Tx) error { return tx.putSecret(name, value) })
}

func (tx *Tx) putSecret(name string, value []byte) error {
	row := tx.secretRow(name)
	if value == nil {
		return tx.exec(`DELETE FROM secrets WHERE name = ?`, row)
	}
	return tx.exec(`INSERT INTO secrets (name, sealed) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET sealed = excluded.sealed`,
		row, tx.Key.Seal("secret "+row, value))
}

// Lock excludes every other process from the named secret until unlock is called.
func (v Vault) Lock(ctx context.Context, name string) (unlock func(), err error) {
	return v.store.db.lock(ctx, v.store.secretRow(name))
}

// VaultEntry is Vault.Get for a reader or a transaction.
func (r Reader) VaultEntry(name string) ([]byte, error) { return r.secret(name) }

// PutVaultEntry is Vault.Put in a transaction.
func (tx *Tx) PutVaultEntry(name string, value []byte) error { return tx.putSecret(name, value) }
