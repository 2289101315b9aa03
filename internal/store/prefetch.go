package store

import (
	"slices"
	"strings"
)

// On PostgreSQL every query is a round trip under the writers' lock. Every act
// asks whether it has a twin, and at its end whether its claim still stands. So a
// transaction fetches those answers once, for its whole batch.

// UpdateCall is Update for an f that looks for the latest call with this twin digest.
func (s *Store) UpdateCall(twin string, f func(*Tx) error) error {
	done := make(chan error, 1)
	s.writer.enqueue(write{run: f, done: done, twin: twin})
	return <-done
}

const twinsPerQuery = 32

var selectTwins = `SELECT twin FROM calls WHERE twin IN (?` + strings.Repeat(`, ?`, twinsPerQuery-1) + `) GROUP BY twin`

// prefetch finds which of a batch's calls have never been made before.
func (tx *Tx) prefetch(batch []write) error {
	tx.prefetchClaims = len(batch) > 4
	var twins []any
	for _, w := range batch {
		if w.twin != "" {
			twins = append(twins, w.twin)
		}
	}
	if len(twins) < 2 {
		return nil
	}
	tx.newTwins = map[string]bool{}
	for _, twin := range twins {
		tx.newTwins[twin.(string)] = true
	}
	for chunk := range slices.Chunk(twins, twinsPerQuery) {
		padded := slices.Concat(chunk, slices.Repeat(chunk[:1], twinsPerQuery-len(chunk)))
		known, err := list(tx.Reader, one[string], selectTwins, padded...)
		if err != nil {
			return err
		}
		for _, twin := range known {
			delete(tx.newTwins, twin)
		}
	}
	return nil
}

// stillSending reports whether the call at seq is known to be this process's
// claim at lastSeq, so that ending it need not ask. Any move makes it unknown.
func (tx *Tx) stillSending(seq, lastSeq int64) (bool, error) {
	if tx.claims == nil && tx.prefetchClaims {
		tx.claims = map[int64]int64{}
		if err := tx.each(func(row scanner) error {
			var seq, lastSeq int64
			err := row.Scan(&seq, &lastSeq)
			tx.claims[seq] = lastSeq
			return err
		}, `SELECT seq, last_seq FROM calls WHERE state = 'sending' AND owner = ?`, tx.store.self); err != nil {
			return false, err
		}
	}
	defer delete(tx.claims, seq)
	return tx.claims[seq] == lastSeq, nil
}
