package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store/statekey"
)

func (p Location) keySource() statekey.Source {
	if p.Key != (statekey.Source{}) {
		return p.Key
	}
	return statekey.Source{File: filepath.Join(p.Dir, keyFile)}
}

// Files returns what the store keeps on this machine: the state folder, and the key's file if that was named.
func (s *Store) Files() []string {
	if s.location.Key.File == "" {
		return []string{s.Dir}
	}
	return []string{s.Dir, s.location.Key.File}
}

// KeySource says where the store's key is kept.
func (s *Store) KeySource() statekey.Source { return s.location.keySource() }

// loadKey makes a key only for a store that is being made, and only in the state folder.
func (p Location) loadKey(newStore bool) (*statekey.Key, error) {
	source := p.keySource()
	if newStore && source != p.Key && !exists(source.File) {
		if err := os.MkdirAll(p.Dir, 0o700); err != nil {
			return nil, err
		}
		if err := statekey.Save(source.File, statekey.NewSecret()); err != nil {
			return nil, err
		}
	}
	key, err := source.Load()
	switch _, unreadable := errors.AsType[*fs.PathError](err); {
	case unreadable && newStore:
		return nil, fmt.Errorf("%w; put a secret from `writehold key new` there", err)
	case unreadable:
		return nil, fmt.Errorf("its key cannot be read, and a new one would not open it; restore the file, or give the store's key with --state-key or %s: %w", statekey.Variable, err)
	}
	return key, err
}

// takeKey loads the key of a store that exists, and refuses one that is plainly another's.
// A head that was altered is left for whoever verifies or writes to report.
func (s *Store) takeKey() (err error) {
	s.Key, err = s.location.loadKey(false)
	if err != nil {
		return err
	}
	if _, err := s.readHead(); !errors.Is(err, ErrHeadForged) {
		return err
	}
	var line []byte
	if err := s.scan([]any{&line}, `SELECT line FROM records WHERE seq = 1`); err != nil {
		return err
	}
	if first, err := audit.ParseEntry(line); err == nil && first.PublicKey != s.Key.Public() {
		return fmt.Errorf("the key in %s is not this store's; give the one that it was made with, by --state-key or %s", s.location.keySource(), statekey.Variable)
	}
	return nil
}

// RotateKey puts the key's next secret in force.
//
// Replicas must have that secret already. Only a store in the state folder,
// whose processes all read one file, makes it for itself.
func (s *Store) RotateKey() (next statekey.Generation, err error) {
	err = s.Update(func(tx *Tx) error {
		next, err = s.nextSecret(tx.head.rotations + 1)
		if err != nil {
			return err
		}
		return tx.handOver(next)
	})
	if err == nil {
		next.Adopt()
	}
	return next, err
}

func (tx *Tx) handOver(next statekey.Generation) error {
	before, err := tx.Key.Generation(tx.head.rotations)
	if err != nil {
		return err
	}
	tx.head.rotations = next.Number
	tx.Wake()
	return tx.Record(audit.HandOver(tx.Key.Public(), before, next))
}

// repeatRotations rotates until there have been so many, or the key has no newer secret.
// It keeps an earlier state from putting back in force a secret that has been retired, and may have leaked.
func (tx *Tx) repeatRotations(rotations int) error {
	for tx.head.rotations < rotations {
		next, missing := tx.Key.Generation(tx.head.rotations + 1)
		if missing != nil {
			break
		}
		if err := tx.handOver(next); err != nil {
			return err
		}
		next.Adopt()
	}
	return nil
}

func (s *Store) nextSecret(number int) (statekey.Generation, error) {
	if number > statekey.MaxRotations {
		return statekey.Generation{}, fmt.Errorf("the key has reached the limit of %d rotations; start a new store", statekey.MaxRotations)
	}
	next, err := s.Key.Generation(number)
	if err == nil {
		return next, nil
	}
	if source := s.location.keySource(); s.Shared() || source == s.location.Key {
		return next, fmt.Errorf("%s holds no secret after the one in force; add one from `writehold key new` at its end, for every process, and then rotate", source)
	}
	if err := s.Key.Extend(); err != nil {
		return next, err
	}
	return s.Key.Generation(number)
}
